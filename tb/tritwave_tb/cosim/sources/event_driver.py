"""Drives events into a sensor port, or ternary frames into the host's registers."""

import random
from collections.abc import Coroutine
from functools import cached_property
from typing import Any, Protocol

from cocotb.triggers import ReadWrite

from tritwave_hw.driver import Mode
from tritwave_hw.target.scan import ScanTiming
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.builder import View

from ...bfm.dvs128 import Dvs128
from ...bfm.evt2 import Evt2Source
from ...bfm.fed_dvs128 import FedDvs128
from ...bfm.stream import StreamSource
from ...learning.operations import OperationPlayer
from ..monitors import monitor_rising_edges
from ..vector_run import VectorRun
from .events import read_stimulus
from .interface import SourceDriver


class Sensor(Protocol):
    async def send(self, events: Events) -> None: ...


class EventDriver(SourceDriver):
    """Omits idle time: a frame ends once its events are accepted, unless the timer ends it."""

    def __init__(self, run: VectorRun, settings: dict[str, Any]) -> None:
        super().__init__(run, settings)
        self._initial_event_count = int(run.dut.event_count.value)
        self._sent_event_count = 0
        self._expected_frame_count = 0
        self._player = OperationPlayer(
            run.driver, run.options.operations, lambda result: run.log_value("operation", result)
        )

    async def drive_stimulus(self) -> None:
        run = self.run
        mode = Mode(run.options.clock_hz, sensor=run.options.port != "host")
        await run.driver.start(run.header.encoder, View(**self.settings), mode)
        for item in read_stimulus(run.directory):
            if item is None:
                await self._end_frame()
            elif isinstance(item, Events):
                self._sent_event_count += len(item)
                await self._sensor.send(item)
            else:
                await run.driver.write_frame(item)
        await self._drain_events()
        await self._player.run_operations(self._expected_frame_count)

    @property
    def progress(self) -> tuple[int, int]:
        """Event and tick counts, capped so that a free-running timer alone is not progress."""
        return (
            min(self._accepted_event_count, self._sent_event_count),
            min(self.run.frame_count, self._expected_frame_count),
        )

    @property
    def stall_cycles(self) -> int:
        options = self.run.options
        cycles = (options.clock_hz or 0) // self.run.header.encoder.fps
        if options.port == "dvs132s":
            timing = ScanTiming(self.run.config)
            cycles += timing.period_cycles + timing.restart_cycles
        return cycles

    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        return [monitor_rising_edges(self.run.dut.frame_tick, self._handle_tick)]

    def get_counts(self) -> dict[str, int]:
        return {"sent": self._sent_event_count}

    @cached_property
    def _sensor(self) -> Sensor:
        dut, options = self.run.dut, self.run.options
        delays = None if options.stall_seed is None else random.Random(options.stall_seed)
        if options.port == "dvs128" and not delays:
            return FedDvs128(dut)
        if options.port == "dvs128":
            return Dvs128(dut.dvs128_req_n, dut.dvs128_ack_n, dut.dvs128_address, delays)
        if options.port == "dvs132s":
            from ...bfm.dvs132s import Dvs132s  # imports the RTL

            return Dvs132s(dut, self.run.config, delays)
        if options.port == "evt2":
            return Evt2Source(dut, delays)
        return StreamSource(dut, delays)

    @property
    def _accepted_event_count(self) -> int:
        return (int(self.run.dut.event_count.value) - self._initial_event_count) % 2**32

    async def _end_frame(self) -> None:
        run = self.run
        self._expected_frame_count += 1
        if run.options.uses_timer:
            while run.frame_count < self._expected_frame_count:
                await run.dut.frame_tick.falling_edge
            return
        await self._drain_events()
        await self._player.run_operations(self._expected_frame_count - 1)
        await run.prepare_frame_end()
        await run.driver.tick()

    async def _drain_events(self) -> None:
        while self._accepted_event_count != self._sent_event_count % 2**32:
            await self.run.dut.event_count.value_change
            await ReadWrite()

    def _handle_tick(self) -> None:
        self.run.log_value("tick", self._accepted_event_count)
        self.run.handle_frame_end()
