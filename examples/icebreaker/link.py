"""The host's side of the serial protocol."""

import struct
from collections.abc import Sequence
from itertools import batched
from typing import Protocol

import numpy as np
from protocol import COORDINATE_BITS, OVERFLOW, REFUSED, TRANSFER_FLAG, WRITE_FLAG

from tritwave_hw.driver import BusError
from tritwave_sw.events import Events

_READ_REPLY, _WRITE_REPLY = struct.Struct(">BI"), struct.Struct(">B")
_BURST_WORDS = 1024  # their replies fit in the operating system's receive buffer


class SerialPort(Protocol):
    def send(self, data: bytes) -> None: ...

    async def receive(self, count: int) -> bytes:
        """Return the next `count` bytes."""


class Link:
    """The driver's `Bus`, and commands whose replies are collected later, to hide USB latency."""

    def __init__(self, port: SerialPort) -> None:
        self._port = port
        self._pending: list[tuple[struct.Struct, int]] = []  # each reply's format and address

    async def read(self, address: int) -> int:
        self.request_read(address)
        return (await self.collect_replies())[-1]

    async def write(self, address: int, words: Sequence[int]) -> None:
        for burst in batched(words, _BURST_WORDS, strict=False):
            self.request_writes(address, burst)
            await self.collect_replies()

    def request_read(self, address: int) -> None:
        self._port.send(struct.pack(">H", TRANSFER_FLAG | address // 4))
        self._pending.append((_READ_REPLY, address))

    def request_writes(self, address: int, words: Sequence[int]) -> None:
        header = TRANSFER_FLAG | WRITE_FLAG | address // 4
        self._port.send(b"".join(struct.pack(">HI", header, word) for word in words))
        self._pending += [(_WRITE_REPLY, address)] * len(words)

    def send_events(self, events: Events) -> None:
        """Send those of `events` whose coordinates fit in `COORDINATE_BITS`."""
        events = events[np.maximum(events.x, events.y) >> COORDINATE_BITS == 0]
        self._port.send((events.y << 8 | events.x << 1 | events.on).astype(">u2").tobytes())

    async def collect_replies(self) -> list[int]:
        """Wait for all pending replies, and return the words of the reads among them."""
        pending, self._pending, words, offset = self._pending, [], [], 0
        data = await self._port.receive(sum(reply.size for reply, _ in pending))
        for reply, address in pending:
            status, *word = reply.unpack_from(data, offset)
            if status & OVERFLOW:
                raise BusError("the board's receive FIFO overflowed, so events were lost")
            if status & REFUSED:
                raise BusError(f"the core refused a transfer at {address:#x}")
            words, offset = words + word, offset + reply.size
        return words
