"""The Python driver's `Bus` for a core with an SPI host port."""

import struct
from collections.abc import Awaitable, Callable, Sequence
from itertools import batched

from ..driver import BusError
from .spi_frame import ACCEPTED, REFUSED, RESPONSE_BITS, WRITE_FLAG

MAX_BURST_WORDS = 512  # keeps a frame within the 4,096 bytes that Linux's spidev allows
_HEADER, _WRITE_SLOT, _READ_SLOT = map(struct.Struct, (">H", ">IB", ">BI"))


class SpiBus:
    """`exchange` sends its argument as one frame, with CS low, and returns the received bytes."""

    def __init__(self, exchange: Callable[[bytes], Awaitable[bytes]]) -> None:
        self._exchange = exchange

    async def read(self, address: int) -> int:
        frame = await self._exchange(_HEADER.pack(address) + bytes(_READ_SLOT.size))
        status, word = _READ_SLOT.unpack(frame[_HEADER.size :])
        _check_status(status, f"a read at {address:#x}")
        return word

    async def write(self, address: int, words: Sequence[int]) -> None:
        for burst in batched(words, MAX_BURST_WORDS, strict=False):
            slots = b"".join(_WRITE_SLOT.pack(word, 0) for word in burst)
            frame = await self._exchange(_HEADER.pack(WRITE_FLAG | address) + slots)
            for _, status in _WRITE_SLOT.iter_unpack(frame[_HEADER.size :]):
                _check_status(status, f"a write at {address:#x}")


def _check_status(status: int, transfer: str) -> None:
    response = status % (1 << RESPONSE_BITS)
    if response == REFUSED:
        raise BusError(f"the core refused {transfer}")
    if response != ACCEPTED:
        raise BusError(
            f"no response to {transfer} (status {status:#04x}): check the wiring, or slow SCK down"
        )
