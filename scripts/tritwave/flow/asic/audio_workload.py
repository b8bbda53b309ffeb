"""Driving audio through the mapped core, in real time."""

import asyncio
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.compiler import Program
from tritwave_hw.config import Config
from tritwave_hw.driver import AudioMode, get_audio_words
from tritwave_hw.target.audio import FRAME_CLOCKS, get_default_port, get_half_period
from tritwave_sw.audio.clip import AudioClip, open_audio_clip
from tritwave_sw.audio.stream import Audio
from tritwave_sw.clip import BaseClip
from tritwave_sw.errors import ToolError
from tritwave_sw.ir.audio import SAMPLE_RATE
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.network import Rejection
from tritwave_tb.bfm.microphone_words import I2S_WORD_BITS, PDM_WORD_BITS
from tritwave_tb.cosim.options import DriveOptions, adapt_clip_to_port
from tritwave_tb.cosim.sources.audio import encode_clip

from .circuit import Circuit
from .energy_meter import EnergyMeter
from .workload import HEAD_CYCLES, START_CYCLES, Inference, LoadedCore


def choose_audio_port(config: Config, clock_hz: int, port: str | None) -> str:
    """Return `port`, or the core's first microphone port. Raise `InputError` if it cannot run."""
    port = port or get_default_port(config)
    get_audio_words(config, AudioMode(port, clock_hz))
    return port


class AudioWorkload(LoadedCore):
    """Simulates every cycle of every hop. Samples keep arriving on `port` in all phases."""

    def __init__(self, circuit: Circuit, program: Program, clock_hz: int, port: str) -> None:
        super().__init__(circuit, program)
        self._mode, self._hop = AudioMode(port, clock_hz), program.network.input.hop
        self._is_denoiser = isinstance(program.network.task, Denoising)
        self._half_period = 0 if port == "stream" else get_half_period(clock_hz)
        self._sample_cycles = 2 * FRAME_CLOCKS * self._half_period or clock_hz // SAMPLE_RATE
        self.simulator.run(HEAD_CYCLES)
        self.meter = EnergyMeter(self.simulator, self.timing, self._hop * self._sample_cycles)

    def run_clip(
        self, clip: AudioClip, max_inferences: int, on_window: Callable[[], object] = int
    ) -> Iterator[Inference]:
        """Yield a period for each hop, from the arrival of its last sample."""
        simulator, meter = self.simulator, self.meter
        hop_count = min(max_inferences, clip.inferences)
        period_cycles = self._hop * self._sample_cycles
        simulator.set_stimulus(None)
        asyncio.run(self._driver.start_audio(self._mode))
        simulator.set_stimulus(self._drive_port(self._encode_hops(clip, hop_count + 1)))
        for _ in range(self._hop):
            self._wait_for_pin("event_taken", START_CYCLES + 2 * self._sample_cycles)
            simulator.run()
        end_cycle = simulator.cycles
        for _ in range(hop_count):
            meter.start_period()
            end_cycle += period_cycles
            result_count = simulator[self._result_count]
            self._wait_for_pin("frame_tick", period_cycles)
            meter.end_phase("analysis")
            self._wait_for_change(self._busy, 0, START_CYCLES)
            engine_cycles = self._run_engine(sample_glitches=True)
            outputs = self._receive_hop() if self._is_denoiser else self._read_scores(result_count)
            meter.end_phase("synthesis" if self._is_denoiser else "result")
            simulator.run(max(end_cycle - simulator.cycles, 0))
            meter.end_phase("waiting")
            yield Inference(outputs, engine_cycles, self._hop, *meter.end_period())
            on_window()

    def iterate_expected(self, clip: BaseClip) -> Iterator[list[int] | None]:
        """Yield each hop's scores, or a denoiser's output samples."""
        clip = self._adapt_clip(clip)
        if not self._is_denoiser:
            yield from super().iterate_expected(clip)
            return
        from tritwave_sw.reference.synthesis import synthesise_chunks

        for samples in synthesise_chunks(clip.network, clip.chunks()):
            yield from samples.reshape(-1, self._hop).tolist()

    def run_empty_scene(self, rejection: Rejection) -> Inference:
        """Run the second hop of digital silence, under the idle settings of `rejection`."""
        silence = Audio.from_samples(np.zeros(2 * self._hop, np.int16))
        with self._override_idle_settings(rejection):
            *_, inference = self.run_clip(open_audio_clip(silence, self._program.network, 0), 2)
        return inference

    def _adapt_clip(self, clip: BaseClip) -> AudioClip:
        clip = adapt_clip_to_port(clip, self._program.config, self._mode.port)
        assert isinstance(clip, AudioClip)
        return clip

    def _encode_hops(self, clip: AudioClip, hop_count: int) -> NDArray:
        """Return the port's words for the first `hop_count` hops, and zeros after the clip."""
        clip = self._adapt_clip(replace(clip, frame_count=max(clip.frame_count, hop_count)))
        words = (word for each in encode_clip(clip, DriveOptions(self._mode.port)) for word in each)
        word_count = 2 * FRAME_CLOCKS // PDM_WORD_BITS if self._mode.port == "pdm" else 1
        return np.fromiter(islice(words, hop_count * self._hop * word_count), np.uint32)

    def _drive_port(self, words: NDArray) -> Iterator[int]:
        """Set the port's input pins, and yield the cycles until the next change."""
        if self._mode.port == "stream":
            return self._drive_stream(words)
        if self._mode.port == "pdm":  # a left microphone drives from the rising edge on
            bits = words[:, None] >> np.arange(PDM_WORD_BITS) & 1
            return self._drive_bits("pdm_clk", "pdm_data", bits.ravel(), 0, self._half_period)
        # The most significant bit follows the first falling edge of a frame. No frame has a word
        # before the first falling edge of WS.
        bits = words[:, None] >> np.arange(I2S_WORD_BITS)[::-1] & 1
        frames = np.pad(bits, [(1, 0), (0, FRAME_CLOCKS - I2S_WORD_BITS)])
        level_cycles = self._half_period
        return self._drive_bits("i2s_sck", "i2s_sd", frames.ravel(), level_cycles, 2 * level_cycles)

    def _drive_bits(
        self, clock: str, pin: str, bits: NDArray, delay_cycles: int, period_cycles: int
    ) -> Iterator[int]:
        """Drive each bit from `delay_cycles` after a rising edge of `clock` on."""
        simulator = self.simulator
        while not simulator[clock]:
            yield 1
        yield delay_cycles
        starts = np.flatnonzero(np.diff(bits, prepend=2))
        lengths = np.diff(starts, append=len(bits)) * period_cycles
        for level, cycles in zip(bits[starts].tolist(), lengths.tolist(), strict=True):
            simulator[pin] = level
            yield cycles

    def _drive_stream(self, words: NDArray) -> Iterator[int]:
        simulator = self.simulator
        for word in words.tolist():
            while not simulator["stream_tready"]:
                yield 1
            simulator["stream_tdata"], simulator["stream_tvalid"] = word, 1
            yield 1
            simulator["stream_tvalid"] = 0
            yield self._sample_cycles - 1

    def _read_scores(self, result_count: int) -> list[int] | None:
        if self.simulator[self._result_count] == result_count:  # the window was skipped
            return None
        return asyncio.run(self._driver.result(len(self._program.network.classes))).scores

    def _receive_hop(self) -> list[int]:
        simulator, samples = self.simulator, []
        simulator["pcm_tready"] = 1
        for _ in range(self._hop):
            self._wait_for_pin("pcm_tvalid", self._hop * self._sample_cycles)
            samples.append(simulator["pcm_tdata"])
            simulator.run()
        simulator["pcm_tready"] = 0
        return np.array(samples, np.uint16).view(np.int16).tolist()

    def _wait_for_pin(self, pin: str, timeout_cycles: int) -> None:
        if not self._wait_for_change(pin, 0, timeout_cycles):
            raise ToolError(f"the mapped netlist held {pin} low for {timeout_cycles} cycles")
