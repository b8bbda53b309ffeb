"""A DVS128 without latency, whose handshake runs in the harness."""

from typing import Any

import numpy as np

from tritwave_sw.events.stream import Events

from .dvs128 import encode_addresses
from .feeder import FeederDriver


class FedDvs128:
    """Drives the pins as `Dvs128` does without delays, but runs Python only once per block."""

    def __init__(self, dut: Any) -> None:
        self._feeder, self._ack_n = FeederDriver(dut, "dvs128_words"), dut.dvs128_ack_n

    async def send(self, events: Events) -> None:
        await self._feeder.send_words(encode_addresses(events).astype(np.uint32))
        if not self._ack_n.value:
            await self._ack_n.rising_edge
