"""Runs clips through the RTL in a simulator, and returns an `Outcome` for each."""

import json
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tritwave_hw.compiler import Program, compile_network
from tritwave_hw.config import Config
from tritwave_hw.config_file import format_config
from tritwave_sw.clip import BaseClip
from tritwave_sw.errors import InputError, ToolError
from tritwave_sw.reference.golden import limit_blas_threads

from ..build import Simulator, build_harness, get_idle_values
from ..simulators.launch import run_cocotb_tests
from .options import DriveOptions, adapt_clip_to_port, get_trace_range
from .outcome import Outcome, evaluate_log
from .scoreboard import Difference
from .tables import create_scoreboard
from .vectors import write_vector


@dataclass(frozen=True)
class Case:
    clip: BaseClip
    options: DriveOptions = field(default_factory=DriveOptions)
    program: Program | None = None  # loaded in place of the compiled `clip.network`


@dataclass(frozen=True)
class Bench:
    """A core configuration with its simulation settings."""

    config: Config
    seed: int = 1  # of the random initial state of registers and RAMs
    periods_ps: Mapping[str, int] | None = None  # by clock pin; the default is `PERIODS_PS`
    waves: Path | None = None
    simulator: Simulator | None = None  # a prebuilt harness; by default Verilator builds one
    keep_outputs: bool = False

    def __post_init__(self) -> None:
        # The checks and reports read the counters, which affect nothing else.
        object.__setattr__(self, "config", replace(self.config, counters=True))

    def run(
        self, cases: Sequence[Case], on_frame: Callable[[], object] | None = None
    ) -> Iterator[Outcome]:
        """Simulate `cases` in order, without a reset between them.

        An untraced case with a wrong score is simulated again to find the first wrong layer.
        """
        for case, outcome in zip(cases, self._simulate_cases(cases, on_frame), strict=True):
            difference = outcome.difference
            can_retrace = self.config.trace and not case.options.is_traced
            if isinstance(difference, Difference) and can_retrace:
                outcome = replace(outcome, difference=self._locate_difference(case, difference))
            yield outcome

    def _locate_difference(self, case: Case, difference: Difference) -> Difference | str:
        """Return the first mismatch with tracing on in the windows that feed `difference`."""
        stop = difference.window + 1
        options = replace(case.options, trace_range=(max(stop - case.clip.network.steps, 0), stop))
        (outcome,) = replace(self, waves=None)._simulate_cases([replace(case, options=options)])
        return outcome.difference or difference

    def _simulate_cases(
        self, cases: Sequence[Case], on_frame: Callable[[], object] | None = None
    ) -> Iterator[Outcome]:
        pending_cases = deque(cases)
        expected: Any = None

        def handle_frame() -> None:
            """Run the golden model beside the simulator, unless the core decides the frames."""
            nonlocal expected
            if expected is None and not pending_cases[0].options.uses_timer:
                clip = pending_cases[0].clip
                with limit_blas_threads():
                    expected = create_scoreboard(clip.network).compute_expected(clip)
            if on_frame:
                on_frame()

        for path, program in self.simulate_logs(cases, handle_frame):
            case = pending_cases.popleft()
            with limit_blas_threads():
                outcome = evaluate_log(
                    path, case.clip, case.options, program, expected, keep_outputs=self.keep_outputs
                )
            expected = None
            yield outcome

    def simulate_logs(
        self, cases: Sequence[Case], on_frame: Callable[[], object] | None = None
    ) -> Iterator[tuple[Path, Program]]:
        """Yield each case's program and transaction log, which exists until the iteration ends."""
        config, finished_count = self.config, 0
        get_program = cache(lambda network: compile_network(network, config))
        programs = [case.program or get_program(case.clip.network) for case in cases]
        with TemporaryDirectory() as name:
            directory = Path(name)
            (directory / "config.toml").write_text(format_config(config))
            pins = {"periods_ps": self.periods_ps, "idle_values": get_idle_values(config)}
            (directory / "pins.json").write_text(json.dumps(pins))
            for index, (case, program) in enumerate(zip(cases, programs, strict=True)):
                if (case.options.uses_timer or case.options.is_traced) and not config.trace:
                    raise InputError(
                        "tracing layers or using the frame timer requires trace = true"
                    )
                write_vector(directory / str(index), case.clip, program, case.options)
            simulator = self.simulator or build_harness(config, waves=bool(self.waves))
            module = f"{__package__}.testbench"
            for line in run_cocotb_tests(
                simulator, module, directory, seed=self.seed, waves=self.waves
            ):
                if line == "done":
                    yield directory / str(finished_count) / "log", programs[finished_count]
                    finished_count += 1
                elif on_frame:
                    on_frame()
        if finished_count < len(cases):
            raise ToolError(f"the simulator completed only {finished_count} of {len(cases)} clips")


def build_case(clip: BaseClip, bench: Bench, port: str) -> Case:
    """Return a test case. If `bench` keeps outputs, it traces the HTML report's windows."""
    options = DriveOptions(port)
    if bench.keep_outputs:
        options = replace(options, trace_range=get_trace_range(clip.network, bench.config))
    return Case(adapt_clip_to_port(clip, bench.config, port), options)
