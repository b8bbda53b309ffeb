"""An AXI4-Stream event source, driven through the harness's feeder."""

import random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.events.stream import Events

from ..simulators.interface import GAP_SHIFT
from .feeder import FeederDriver


def encode_stream_words(events: Events) -> NDArray:
    x, y, on = (field.astype(np.uint32) for field in (events.x, events.y, events.on))
    return x | y << 12 | on << 24


class StreamSource:
    """Sends one event per cycle. `delays` inserts random idle cycles."""

    def __init__(self, dut: Any, delays: random.Random | None = None) -> None:
        self._feeder, self._delays = FeederDriver(dut, "event_words"), delays

    async def send(self, events: Events) -> None:
        await self.send_words(encode_stream_words(events))

    async def send_words(self, words: NDArray[np.uint32]) -> None:
        if self._delays:
            idle_cycles = self._delays.choices([0, 1, 2, 9], [12, 2, 1, 1], k=len(words))
            words = words | np.array(idle_cycles, np.uint32) << np.uint32(GAP_SHIFT)
        await self._feeder.send_words(words)
