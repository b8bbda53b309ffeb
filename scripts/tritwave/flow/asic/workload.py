"""Driving recordings through the mapped core."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Literal, NamedTuple

from tritwave_hw.compiler import Program
from tritwave_hw.compiler.clock import check_clock
from tritwave_hw.core import signature
from tritwave_hw.driver import Driver, Mode
from tritwave_hw.rtl.blocks import get_head_class
from tritwave_hw.rtl.cells.shared import iterate_ports
from tritwave_hw.rtl.engine.sequencer import Sequencer
from tritwave_hw.target.geometry import ceil_div
from tritwave_sw.clip import BaseClip, Clip
from tritwave_sw.errors import InputError, ToolError
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.builder import View, split_frames
from tritwave_sw.network import Rejection
from tritwave_tb.bfm.stream import encode_stream_words
from tritwave_tb.simulators.clocks import RESET_CYCLES

from .bus import create_bus, get_result_cycles
from .circuit import Circuit
from .energy_meter import IDLE_CYCLES, EnergyMeter
from .gates import Activity, Simulator
from .timing import analyse_timing

EVENT_CYCLES = 8  # from one event to the next, in which every gated clock has stopped again
MAX_EVENT_CYCLES = 64  # the same with back-pressure, as a mean over a frame
FRONT_END_CYCLES = 8192  # the most from a frame's tick to the engine's start
HEAD_CYCLES = 8192  # the most from the engine's end to the result
START_CYCLES = 8192  # the most from a start until the core is idle
GLITCH_SAMPLES = 64  # cycles of the longest inference
RTC_HZ = 32_768

Ticks = Literal["rtc", "clk", "host"]  # what the core's timer counts, or that it is unused


class Inference(NamedTuple):
    """One period: the frames since the previous result, the inference, and reading its result."""

    scores: list[int] | None  # or a denoiser's samples; None if the window was skipped as idle
    engine_cycles: int
    event_count: int
    phase_fj: dict[str, float]
    glitch_fj: float  # an estimate, which `phase_fj` excludes
    activity: Activity


def check_clocks(program: Program, clock_hz: int, ticks: Ticks) -> None:
    """Raise `InputError` if `clock_hz` is too slow for the network or for the pin `rtc`."""
    check_clock(program, clock_hz, "raise --mhz")
    if ticks == "rtc" and clock_hz < 8 * RTC_HZ:
        raise InputError(
            f"--ticks rtc needs a clock of {8 * RTC_HZ} Hz or more, not {clock_hz} Hz: "
            "use --ticks clk"
        )


class LoadedCore:
    """A mapped core with a network loaded. A subclass drives its input, and creates `meter`."""

    meter: EnergyMeter

    def __init__(self, circuit: Circuit, program: Program) -> None:
        self._program = program
        sequencer = circuit.find_component(Sequencer)
        self._busy, self._layer_index = f"{sequencer}.busy", f"{sequencer}.layer_index"
        self._head = circuit.find_component(get_head_class(program.config))
        self._result_count = f"{self._head}.sequence"
        clocks = [name for name in circuit.scopes[0].module.inputs if name.endswith("clk")]
        self.simulator = simulator = Simulator(circuit, clocks)
        self.timing = analyse_timing(circuit, simulator.depths)
        for name, is_input, pin in iterate_ports(signature(program.config).create()):
            if is_input:
                simulator[name] = pin.init
        self._driver = Driver(create_bus(simulator, program.config), program.config)
        for level in (1, 0):
            simulator["rst"] = level
            simulator.run(2 * RESET_CYCLES)
        asyncio.run(self._driver.load(program.image.tolist()))

    def iterate_expected(self, clip: BaseClip) -> Iterator[list[int] | None]:
        """Yield the golden model's value of each period's `Inference.scores`."""
        return (None if d.scores is None else d.scores.tolist() for d in clip.golden_decisions())

    @contextmanager
    def _override_idle_settings(self, rejection: Rejection) -> Iterator[None]:
        def apply_settings(settings: Rejection) -> None:
            min_activity, skip_idle = settings.min_activity, settings.skip_idle
            asyncio.run(self._driver.set_rejection(min_activity=min_activity, skip_idle=skip_idle))

        apply_settings(rejection)
        yield
        apply_settings(self._program.network.rejection)

    def _wait_for_change(self, signal: str, value: int, timeout_cycles: int) -> bool:
        """Run until `signal` differs from `value`, and return whether it did before the timeout."""
        if self.simulator[signal] == value:
            self.simulator.run(timeout_cycles, self.simulator.get_nodes(signal))
        return self.simulator[signal] != value

    def _run_engine(self, sample_glitches: bool) -> int:
        """Run until the engine is idle, with a phase for each layer, and return the cycle count."""
        simulator, busy, index = self.simulator, self._busy, self._layer_index
        start_cycle, worst_cycles = simulator.cycles, self._program.worst_cycles
        interval = max(worst_cycles // GLITCH_SAMPLES, 2) | 1
        while simulator[busy]:
            layer = simulator[index]
            while simulator[busy] and simulator[index] == layer:
                if simulator.cycles - start_cycle > worst_cycles:
                    raise ToolError(
                        f"the mapped netlist exceeded the worst case of {worst_cycles} cycles"
                    )
                if sample_glitches and not simulator.cycles % interval:
                    self.meter.sample_glitches(interval)
                else:
                    cycles = interval - simulator.cycles % interval
                    simulator.run(cycles, simulator.get_nodes(busy, index))
            self.meter.end_phase(f"layer {layer + 1}")
        engine_cycles = simulator.cycles - start_cycle
        simulator.run(EVENT_CYCLES)
        return engine_cycles


class Workload(LoadedCore):
    """Drives events. Frames last only as long as their work needs."""

    def __init__(self, circuit: Circuit, program: Program, clock_hz: int, ticks: Ticks) -> None:
        super().__init__(circuit, program)
        self._ticks, simulator, front_end = ticks, self.simulator, program.network.input
        self._cycles_per_count = 1  # of the core's timer
        if ticks == "rtc":
            self._cycles_per_count = 2 * round(clock_hz / RTC_HZ / 2)
            simulator.start_slow_clock("rtc", self._cycles_per_count // 2)
        self._start_core(View(1, 1), max(clock_hz // front_end.fps, START_CYCLES + 2 * IDLE_CYCLES))
        simulator.run(START_CYCLES)
        period_cycles = clock_hz * front_end.stride / front_end.fps
        self.meter = EnergyMeter(simulator, self.timing, period_cycles)

    def run_clip(
        self, clip: Clip, max_inferences: int, on_window: Callable[[], object] = int
    ) -> Iterator[Inference]:
        return self.run_frames(clip.view, read_frames(clip, max_inferences), on_window)

    def run_frames(
        self, view: View, frames: Sequence[Events], on_window: Callable[[], object] = int
    ) -> Iterator[Inference]:
        """Send each frame's events, and call `on_window` after each window."""
        simulator, meter, network = self.simulator, self.meter, self._program.network
        stride, max_event_count = network.input.stride, max(map(len, frames))
        event_cycles = MAX_EVENT_CYCLES * max_event_count
        overhead_cycles = FRONT_END_CYCLES + HEAD_CYCLES + get_result_cycles(self._program.config)
        frame_cycles = self._program.worst_cycles + overhead_cycles + event_cycles
        head_cycles = HEAD_CYCLES + self._program.count_head_cycles(len(network.learned_classes))
        self._start_core(view, frame_cycles)
        meter.start_period()
        for frame_count, events in enumerate(frames, 1):
            result_count = simulator[self._result_count]
            self._send_events(events, event_cycles)
            self._end_frame(frame_cycles)
            self._wait_for_change(self._busy, 0, FRONT_END_CYCLES)
            meter.end_phase("events")
            engine_cycles = self._run_engine(sample_glitches=frame_count >= network.span)
            if (frame_count - network.span) % stride:
                continue
            if frame_count >= network.span:
                scores = None
                if self._wait_for_change(self._result_count, result_count, head_cycles):
                    scores = self._read_result()
                meter.end_phase("result")
                event_count = sum(map(len, frames[max(frame_count - stride, 0) : frame_count]))
                yield Inference(scores, engine_cycles, event_count, *meter.end_period())
            on_window()
            meter.start_period()

    def run_empty_scene(self, rejection: Rejection) -> Inference:
        """Run one period without events, under the idle settings of `rejection`."""
        with self._override_idle_settings(rejection):
            (inference,) = self.run_frames(
                View(1, 1), [Events.join([])] * self._program.network.span
            )
        return inference

    def _read_result(self) -> list[int] | None:
        return asyncio.run(self._driver.result(len(self._program.network.classes))).scores

    def _start_core(self, view: View, frame_cycles: int) -> None:
        front_end = self._program.network.input
        timer_hz = (ceil_div(frame_cycles, self._cycles_per_count) + 1) * front_end.fps
        mode = Mode(None if self._ticks == "host" else timer_hz, rtc=self._ticks == "rtc")
        asyncio.run(self._driver.start(front_end, view, mode))

    def _send_events(self, events: Events, timeout_cycles: int) -> None:
        simulator = self.simulator
        end_cycle = simulator.cycles + timeout_cycles
        for word in encode_stream_words(events).tolist():
            simulator["stream_tdata"], simulator["stream_tvalid"] = word, 1
            if not self._wait_for_change("stream_tready", 0, max(end_cycle - simulator.cycles, 0)):
                raise ToolError(
                    f"the mapped netlist did not accept {len(events)} events "
                    f"in {timeout_cycles} cycles"
                )
            simulator.run()
            simulator["stream_tvalid"] = 0
            simulator.run(EVENT_CYCLES - 1)

    def _end_frame(self, frame_cycles: int) -> None:
        if self._ticks == "host":
            asyncio.run(self._driver.tick())
        else:
            timeout_cycles = frame_cycles + 2 * self._cycles_per_count
            self.simulator.run(timeout_cycles, self.simulator.get_nodes("frame_tick"))


def read_frames(clip: Clip, inference_count: int) -> list[Events]:
    """Return the events of each frame that the first `inference_count` inferences need."""
    front_end = clip.network.input
    frame_count = clip.network.span + (min(inference_count, clip.inferences) - 1) * front_end.stride

    def iterate_frames() -> Iterator[Events]:
        chunks: list[Events] = []
        for events, ended_frame_count in split_frames(clip.recording, front_end.fps):
            for _ in range(ended_frame_count):
                yield Events.join(chunks)
                chunks = []
            chunks.append(events)

    return list(islice(iterate_frames(), frame_count))
