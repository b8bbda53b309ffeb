"""The driver's `Bus` protocol, implemented with the bus manager in the harness."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cocotb.triggers import Timer

from tritwave_hw.driver import BusError

from ..simulators.interface import BLOCK_WORDS
from .feeder import FeederDriver

MAX_POLL_INTERVAL_CYCLES = 256


class HarnessBus:
    def __init__(self, dut: Any) -> None:
        self._dut, self._feeder = dut, FeederDriver(dut, "host_words")

    async def read(self, address: int) -> int:
        self._dut.host_address.value, self._dut.host_write.value = address, False
        await self._feeder.resend_block(1)
        self._check_response("read", address)
        return int(self._dut.host_data.value)

    async def write(self, address: int, words: Sequence[int]) -> None:
        self._dut.host_address.value, self._dut.host_write.value = address, True
        for start in range(0, len(words), BLOCK_WORDS):
            await self._feeder.send_block(np.array(words[start : start + BLOCK_WORDS], np.uint32))
            self._check_response("write", address)

    def _check_response(self, kind: str, address: int) -> None:
        if self._dut.host_error.value:
            raise BusError(f"bus error on a {kind} at {address:#x}")


class BackoffBus(HarnessBus):
    """Doubles the interval between consecutive reads of one address, so that polling is cheap."""

    def __init__(self, dut: Any, period_ps: int) -> None:
        super().__init__(dut)
        self._period_ps, self._interval_cycles = period_ps, 1
        self._polled_address: int | None = None

    async def read(self, address: int) -> int:
        if address == self._polled_address:
            await Timer(self._interval_cycles * self._period_ps, "ps")
            self._interval_cycles = min(2 * self._interval_cycles, MAX_POLL_INTERVAL_CYCLES)
        else:
            self._polled_address, self._interval_cycles = address, 1
        return await super().read(address)

    async def write(self, address: int, words: Sequence[int]) -> None:
        self._polled_address = None
        await super().write(address, words)
