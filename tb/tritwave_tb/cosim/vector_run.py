"""The run of one test vector in the simulator: its source, its monitor, the trace and the log."""

import os
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TextIO

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.task import Task
from cocotb.triggers import Timer

from tritwave_hw.config import Config
from tritwave_hw.driver import Driver

from .heads.interface import Monitor
from .monitors import monitor_quantised_trace, monitor_rising_edges, monitor_trace
from .sources.interface import SourceDriver
from .transactions import write_transaction
from .vectors import read_header

# The watchdog's margin over the longest expected stall, in cycles of the slowest clock.
TIMEOUT_CYCLES = int(os.environ.get("TRITWAVE_TIMEOUT_CYCLES", 100_000))
WORD_TIMEOUT_CYCLES = 300  # for one word of the image, which takes about 230 cycles over SPI


class VectorRun:
    """Drives one test vector. The source's driver and the monitor use its public members."""

    def __init__(
        self,
        dut: Any,
        config: Config,
        driver: Driver,
        directory: Path,
        periods_ps: dict[str, int],
        log: TextIO,
        progress_pipe: TextIO,
    ) -> None:
        self.dut, self.config, self.driver, self.directory = dut, config, driver, directory
        self.periods_ps, self._log_file, self._progress_pipe = periods_ps, log, progress_pipe
        self.header = header = read_header(directory)
        self.options = header.options
        self.frame_count = 0  # that the core has ended
        self._prepared_frame_count = 0
        self._window_time_ps = 0.0
        self._unread_window: int | None = None  # the last window, until its registers are read
        self._trace_task: Task[None] | None = None
        driver_class = resolve_name(f"{__package__}.sources.{header.driver_name}")
        monitor_class = resolve_name(f"{__package__}.heads.{header.monitor_name}")
        self.source: SourceDriver = driver_class(self, header.driver_settings)
        self.monitor: Monitor = monitor_class(self, header.monitor_settings)

    async def drive_vector(self) -> None:
        driver = self.driver
        monitors = [
            *self.source.get_monitors(),
            monitor_rising_edges(self.dut.irq, self._handle_interrupt),
            *self.monitor.get_monitors(),
        ]
        tasks = [cocotb.start_soon(monitor) for monitor in monitors]
        initial_counters = await driver.counters()
        await driver.acknowledge()
        await driver.write("mask", result=1)
        await self.source.drive_stimulus()
        await self.read_last_window()
        await driver.stop()
        await self._log_final_state(initial_counters)
        for task in tasks:
            task.cancel()
        self.stop_trace()

    async def run_watchdog(self, image_word_count: int) -> None:
        """Fail the test if the source makes no progress within the timeout."""
        slowest_period_ps = max(self.periods_ps.values())
        timeout_cycles = TIMEOUT_CYCLES + 2 * (self.header.worst_cycles + self.source.stall_cycles)
        await Timer(WORD_TIMEOUT_CYCLES * image_word_count * slowest_period_ps, "ps")
        while True:
            previous = self.source.progress
            await Timer(timeout_cycles * slowest_period_ps, "ps")
            assert self.source.progress != previous, f"the core stalled for {timeout_cycles} cycles"

    async def prepare_frame_end(self) -> None:
        """If the next frame completes a window, let the monitor read the previous window first."""
        self._prepared_frame_count += 1
        if (window := self._get_completed_window(self._prepared_frame_count)) is not None:
            await self.read_last_window()
            self._unread_window = window

    def handle_frame_end(self) -> None:
        """Count a frame. If it completes a window, start that window's trace and latency."""
        self.frame_count += 1
        print("frame", file=self._progress_pipe)
        if (window := self._get_completed_window(self.frame_count)) is None:
            return
        self._window_time_ps = get_sim_time("ps")
        self.monitor.handle_window_start(window)
        self.stop_trace()
        if window in range(*self.options.trace_range):
            self.log_value("window", window)
            log_sample = partial(self.log_value, "output")
            self._trace_task = cocotb.start_soon(
                monitor_quantised_trace(self.dut, self.config.units, log_sample)
                if self.header.is_quantised
                else monitor_trace(self.dut, log_sample)
            )

    def stop_trace(self) -> None:
        if self._trace_task:
            self._trace_task.cancel()

    async def log_layer_counters(self) -> None:
        """Log the last inference's counters, which become an entry of `Outcome.layers`."""
        indices = range(self.header.layer_count)
        self.log_value("layers", [await self.driver.counters(f"layer_{i}") for i in indices])

    def log_value(self, kind: str, value: object) -> None:
        write_transaction(self._log_file, kind, value)

    def _get_completed_window(self, frame_count: int) -> int | None:
        """Return the index of the window that ends after `frame_count` frames, if one does."""
        encoder = self.header.encoder
        window, remainder = divmod(frame_count - encoder.frames, encoder.stride)
        return None if remainder or window < 0 else window

    async def read_last_window(self) -> None:
        """Let the monitor read the last window, unless it belongs to the warm-up."""
        window, self._unread_window = self._unread_window, None
        if window is not None and window + 1 >= self.header.step_count:
            await self.monitor.read_window(window)

    async def _log_final_state(self, initial_counters: dict[str, int]) -> None:
        """Log the counters' increments, the pending flags and the monitor's final values."""
        counters = await self.driver.counters()
        state: dict[str, Any] = {
            name: (value - initial_counters[name]) % 2**32 for name, value in counters.items()
        }
        state["flags"] = sorted(await self.driver.acknowledge())
        state |= self.source.get_counts() | await self.monitor.read_final_state()
        self.log_value("end", state)

    def _handle_interrupt(self) -> None:
        latency_ps = get_sim_time("ps") - self._window_time_ps
        self.log_value("cycles", round(latency_ps / self.periods_ps["clk"]))
