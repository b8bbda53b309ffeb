"""A source of Prophesee EVT 2.0 words, driven through the harness's feeder."""

import random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.events.stream import Events

from .feeder import FeederDriver

TYPE_SHIFT = 28
TIME_HIGH = 0b1000
NON_EVENT_TYPES = range(2, 16)  # TIME_HIGH, EXT_TRIGGER, OTHERS, CONTINUED and the reserved types


def encode_evt2_words(events: Events) -> NDArray[np.uint32]:
    """Return a CD_OFF or CD_ON word for each event, after each TIME_HIGH word that it needs."""
    t, x, y, on = (field.astype(np.int64) for field in (events.t, events.x, events.y, events.on))
    words = on << TYPE_SHIFT | t % 64 << 22 | x << 11 | y
    time_high = (t >> 6) % (1 << TYPE_SHIFT)
    changes = np.flatnonzero(np.diff(time_high, prepend=-1))
    return np.insert(words, changes, TIME_HIGH << TYPE_SHIFT | time_high[changes]).astype(np.uint32)


class Evt2Source:
    """Sends one word per cycle. `delays` inserts random words of the types that are no events."""

    def __init__(self, dut: Any, delays: random.Random | None = None) -> None:
        self._feeder, self._delays = FeederDriver(dut, "evt2_words"), delays

    async def send(self, events: Events) -> None:
        words = encode_evt2_words(events)
        if self._delays:
            rng, count = np.random.default_rng(self._delays.getrandbits(32)), len(words) // 3
            types, payloads = rng.choice(NON_EVENT_TYPES, count), rng.integers(1 << 28, size=count)
            indices = rng.integers(len(words) + 1, size=count)
            words = np.insert(words, indices, types << TYPE_SHIFT | payloads)
        await self.send_words(words)

    async def send_words(self, words: NDArray[np.uint32]) -> None:
        await self._feeder.send_words(words)
