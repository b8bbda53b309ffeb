"""A pin-level model of the DVS128."""

import random
from typing import Any

from cocotb.triggers import Timer
from numpy.typing import NDArray

from tritwave_sw.events.stream import Events

MAX_COORDINATE = 127
ADDRESS_MASK = 0x7FFF  # the parallel bus has 15 bits
MAX_SKEW_PS = 45_000  # the address may be invalid for this long after REQ falls


def encode_addresses(events: Events) -> NDArray:
    """Return each event's bus word: both axes mirrored, and bit 0 low for ON."""
    return (MAX_COORDINATE - events.y) << 8 | (MAX_COORDINATE - events.x) << 1 | ~events.on


class Dvs128:
    """Sends events by four-phase handshake. `delays` adds random latency and address skew."""

    def __init__(
        self, req_n: Any, ack_n: Any, address: Any, delays: random.Random | None = None
    ) -> None:
        self._req_n, self._ack_n, self._address, self._delays = req_n, ack_n, address, delays

    async def send(self, events: Events) -> None:
        for address in encode_addresses(events).tolist():
            await self.assert_request(address)
            await self.release_request()

    async def assert_request(self, address: int) -> None:
        """Drive `address`, pull REQ low, and wait for ACK to fall."""
        if self._delays:
            await Timer(self._delays.randint(1, 200_000), "ps")
            self._address.value, self._req_n.value = address ^ ADDRESS_MASK, 0
            await Timer(self._delays.randint(1, MAX_SKEW_PS), "ps")
        self._address.value, self._req_n.value = address, 0
        await self._ack_n.falling_edge

    async def release_request(self) -> None:
        """Raise REQ, and wait for ACK to rise."""
        if self._delays:
            self._address.value = self._delays.randint(0, ADDRESS_MASK)
            await Timer(self._delays.randint(1, 200_000), "ps")
        self._req_n.value = 1
        await self._ack_n.rising_edge
