"""Drives audio into a microphone port in real time, or into the PCM stream."""

import random
from collections.abc import Coroutine
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import Timer

from tritwave_hw.driver import AudioMode
from tritwave_hw.target.audio import (
    get_clock_step_hz,
    get_minimum_audio_clock_hz,
    round_up_clock_hz,
)
from tritwave_sw.ir.audio import SAMPLE_RATE
from tritwave_sw.ir.denoising import PROCESSING_SAMPLES

from ...bfm.feeder import FeederDriver
from ...bfm.microphone_words import STANDBY_CYCLES, Words
from ...simulators.interface import GAP_SHIFT
from ..heads.denoising_monitor import DenoisingMonitor
from ..monitors import monitor_rising_edges, monitor_valid_cycles
from ..vector_run import VectorRun
from .interface import SourceDriver

_FEEDER_NAMES = {"stream": "event_words", "i2s": "i2s_words", "pdm": "pdm_words"}
_TRANSFER_CYCLES = {"spi": 300}  # of the slowest clock, for one of the host's transfers
_DEFAULT_TRANSFER_CYCLES = 16
_FIXED_TRANSFER_COUNT = 12  # of a window's transfers, beyond scores and layer counters


class AudioDriver(SourceDriver):
    """A microphone never waits: every cycle of the core's clock is simulated.

    That clock is the slowest that the compiler allows and at which the host can read every result.
    The stream omits idle time, and waits for the host before each hop's last sample.
    """

    def __init__(self, run: VectorRun, settings: dict[str, Any]) -> None:
        super().__init__(run, settings)
        self._feeder = FeederDriver(run.dut, _FEEDER_NAMES[run.options.port])
        self._hop, self._frame_count = run.header.encoder.hop, settings["frame_count"]
        self._sample_count, self._clock_hz = self._hop * self._frame_count, self._choose_clock_hz()
        self._initial_sample_count = int(run.dut.event_count.value)
        self._lost_count = 0
        self._levels: list[tuple[int, int]] = []

    async def drive_stimulus(self) -> None:
        run, options, driver = self.run, self.run.options, self.run.driver
        words = np.memmap(run.directory / "stimulus", np.uint32, "r")
        initial_lost_count = (await driver.read("audio_lost"))["count"]
        mode = AudioMode(**self.settings["mode"] | {"clock_hz": self._clock_hz})
        if options.port == "stream":
            await driver.start_audio(mode)
            await self._send_hops(words)
        else:
            await Timer(2 * STANDBY_CYCLES * run.periods_ps["clk"], "ps")
            sender = cocotb.start_soon(self._feeder.send_words(words))
            await driver.start_audio(mode)
            for frame_count in range(1, self._frame_count + 1):
                await run.prepare_frame_end()
                await self._wait_for_frames(frame_count)
            await sender
        if isinstance(run.monitor, DenoisingMonitor):
            await run.monitor.finish_output()
        await driver.write("control", run=0)
        self._lost_count = (await driver.read("audio_lost"))["count"] - initial_lost_count

    @property
    def progress(self) -> int:
        return self._accepted_sample_count

    @property
    def stall_cycles(self) -> int:
        """A denoiser's output ends a hop and its processing time after the input."""
        return (2 * self._hop + PROCESSING_SAMPLES) * self._clock_hz // SAMPLE_RATE

    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        dut = self.run.dut
        monitors = [monitor_rising_edges(dut.frame_tick, self._handle_tick)]
        if self.run.config.trace:
            monitors.append(monitor_valid_cycles(dut.clk, dut.level_valid, self._sample_level))
        return monitors

    def get_counts(self) -> dict[str, int]:
        """Count only the clip. A microphone continues after it, until the core has stopped."""
        is_real_time = self.run.options.port != "stream" or self.run.options.speaker
        return {
            "sent": self._sample_count,
            "events": self._accepted_sample_count,
            "frames": self.run.frame_count,
            "lost": self._lost_count,
            "has_levels": self.run.config.trace,
            "clock_hz": self._clock_hz if is_real_time else 0,
        }

    @property
    def _accepted_sample_count(self) -> int:
        count = (int(self.run.dut.event_count.value) - self._initial_sample_count) % 2**32
        return min(count, self._sample_count)

    def _choose_clock_hz(self) -> int:
        run, header = self.run, self.run.header
        score_count = header.monitor_settings.get("class_count", 0)
        transfer_count = _FIXED_TRANSFER_COUNT + score_count + 2 * header.layer_count
        host_cycles = transfer_count * _TRANSFER_CYCLES.get(
            run.config.bus, _DEFAULT_TRANSFER_CYCLES
        )
        if run.config.separate_clocks:
            host_cycles *= -(-max(run.periods_ps.values()) // run.periods_ps["clk"]) * 2
        minimum_hz = get_minimum_audio_clock_hz(
            run.config, header.encoder, self.settings["delay"], header.worst_cycles
        )
        host_hz = (header.worst_cycles + host_cycles) * SAMPLE_RATE // self._hop
        step_hz = get_clock_step_hz(run.options.port, self.settings["mode"]["slow_pdm"])
        return round_up_clock_hz(max(minimum_hz, host_hz), step_hz)

    async def _send_hops(self, words: Words) -> None:
        """Send each hop while the previous one is processed."""
        seed = self.run.options.stall_seed
        delays = None if seed is None else random.Random(seed)
        for index, hop_words in enumerate(words.reshape(-1, self._hop)):
            if delays:
                idle_cycles = delays.choices([0, 1, 2, 40], [6, 2, 1, 1], k=self._hop)
                hop_words = hop_words | np.array(idle_cycles, np.uint32) << np.uint32(GAP_SHIFT)
            await self._feeder.send_words(hop_words[:-1])
            await self._wait_for_frames(index)
            await self.run.prepare_frame_end()
            await self._feeder.send_words(hop_words[-1:])
        await self._wait_for_frames(self._frame_count)

    async def _wait_for_frames(self, frame_count: int) -> None:
        while self.run.frame_count < frame_count:
            await self.run.dut.frame_tick.falling_edge

    def _sample_level(self) -> None:
        dut = self.run.dut
        self._levels.append((int(dut.level_band.value), dut.level_value.value.to_signed()))

    def _handle_tick(self) -> None:
        self.run.log_value("levels", self._levels)
        self._levels = []
        if self.run.frame_count < self._frame_count:
            self.run.handle_frame_end()
        else:
            self.run.stop_trace()
