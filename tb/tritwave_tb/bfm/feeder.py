"""The testbench's side of a `Feeder` in the harness."""

from typing import Any

import numpy as np
from cocotb.triggers import ReadWrite
from numpy.typing import NDArray

from ..simulators.interface import BLOCK_WORDS


class FeederDriver:
    """Drives the `FEEDER_SIGNATURE` interface whose pin names start with `prefix`."""

    def __init__(self, dut: Any, prefix: str) -> None:
        self._block, self._count, self._go, self._done = (
            dut[f"{prefix}_{pin}"] for pin in ("block", "count", "go", "done")
        )

    async def send_words(self, words: NDArray[np.uint32]) -> None:
        for start in range(0, len(words), BLOCK_WORDS):
            await self.send_block(words[start : start + BLOCK_WORDS])

    async def send_block(self, words: NDArray[np.uint32]) -> None:
        """Send at most `BLOCK_WORDS` words, and return when the last one has been accepted."""
        self._block.value = int.from_bytes(words.astype("<u4").tobytes(), "little")
        await self.resend_block(len(words))

    async def resend_block(self, word_count: int) -> None:
        """Send the first `word_count` words of the previous block."""
        self._count.value = word_count
        self._go.value = ~self._done.value
        await self._done.value_change
        await ReadWrite()  # until the other signals that this clock edge changes have settled
