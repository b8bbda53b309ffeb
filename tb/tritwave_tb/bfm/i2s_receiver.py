"""An I2S target that receives the pins `speaker`."""

from collections.abc import Callable
from typing import Any

SLOT_BITS = 32


async def monitor_i2s_slots(sck: Any, ws: Any, sd: Any, callback: Callable[[int], object]) -> None:
    """Call `callback` with each slot's signed word. A slot ends one bit after WS has changed."""
    word = bit_count = previous_ws = 0
    while True:
        await sck.rising_edge
        word, bit_count = word << 1 | int(sd.value), bit_count + 1
        if int(ws.value) != previous_ws:
            if bit_count == SLOT_BITS:
                callback(word - (word >> SLOT_BITS - 1 << SLOT_BITS))
            word, bit_count, previous_ws = 0, 0, int(ws.value)
