"""Amaranth properties, proved without a bound by the property-directed reachability of ABC."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from amaranth import Cat, ClockDomain, DomainRenamer, Module, Mux, Signal, Value
from amaranth.back import rtlil

from tritwave_hw.verilog.yosys import run_yosys
from tritwave_sw.support.tools import run_tool

RESET_CYCLES = 3
TIMEOUT_SECONDS = 900  # for one goal

GoalKind = Literal["always", "recurs", "can"]  # safety, liveness, cover


@dataclass(frozen=True)
class ProofResult:
    kind: GoalKind
    goal: str
    holds: bool | None  # `None` if the prover timed out


class Proof:
    """Goals on components that share one clock, and are reset from an arbitrary initial state."""

    def __init__(self) -> None:
        self.m = m = Module()
        m.domains.sync = domain = ClockDomain()
        reset_age = Signal(RESET_CYCLES, name="reset_age", reset_less=True)
        m.d.sync += reset_age.eq(reset_age << 1 | 1)
        m.d.comb += domain.rst.eq(~reset_age[-1])
        self.reset, self._inputs = domain.rst, [domain.clk]
        self._assumptions: list[Value] = []
        self._goals: list[tuple[GoalKind, str, Value]] = []

    def add_component(self, component: Any, *domains: str) -> Any:
        """Add and return `component`, with its `domains` renamed to `sync`."""
        self.m.submodules += DomainRenamer(dict.fromkeys(domains, "sync"))(component)
        return component

    def drive_freely(self, *signals: Any) -> None:
        """Drive `signals` with unconstrained values in every cycle."""
        for signal in map(Value.cast, signals):
            self.m.d.comb += signal.eq(self.add_input(len(signal)))

    def add_input(self, shape: Any) -> Signal:
        """Return an input that is unconstrained in every cycle."""
        self._inputs.append(Value.cast(signal := Signal(shape, name=f"any{len(self._inputs)}")))
        return signal

    def add_constant(self, shape: Any) -> Signal:
        """Return an unconstrained value that is constant after reset."""
        signal = Signal(shape, reset_less=True)
        with self.m.If(self.reset):
            self.m.d.sync += signal.eq(self.add_input(shape))
        return signal

    def get_previous(self, value: Any) -> Signal:
        signal = Signal(Value.cast(value).shape())
        self.m.d.sync += signal.eq(value)
        return signal

    def check_stable(self, *values: Any) -> Value:
        return self.get_previous(Cat(values)) == Cat(values)

    def track_interval(self, start: Value, end: Value) -> Signal:
        """Return a flag that `start` sets and `end` clears. `end` has priority."""
        signal = Signal()
        self.m.d.sync += signal.eq((signal | start) & ~end)
        return signal

    def assume(self, conditions: Iterable[Value]) -> None:
        self._assumptions += conditions

    def assert_always(self, assertions: Mapping[str, Value]) -> None:
        self._goals += [("always", goal, value) for goal, value in assertions.items()]

    def assert_recurs(self, goal: str, value: Value) -> None:
        """Assert that `value` is high infinitely often."""
        self._goals.append(("recurs", goal, value))

    def assert_increasing(self, goal: str, step: Value, restart: Value, *digits: Any) -> None:
        """Assert that `Cat(digits)` increases with each `step`, which bounds the steps."""
        rank, previous_rank = Cat(digits), Signal(len(Cat(digits)))
        with self.m.If(step):
            self.m.d.sync += previous_rank.eq(rank)
        self.assert_always(
            {goal: implies(step & self.track_interval(step, restart), rank > previous_rank)}
        )

    def assert_within(self, goal: str, cycles: int, waiting: Value, end: Value) -> None:
        """Assert that `waiting` is high for at most `cycles` cycles between two of `end`."""
        wait_count = Signal(range(cycles + 2))
        self.m.d.sync += wait_count.eq(Mux(end, 0, wait_count + waiting))
        self.assert_always({goal: wait_count <= cycles})

    def add_cover(self, goal: str, value: Value) -> None:
        """Cover `value`: it must be reachable, which shows that the proof is not vacuous."""
        self._goals.append(("can", goal, value))

    def check_goals(self) -> Iterator[ProofResult]:
        m, assumption_violated, trace_valid = self.m, Signal(), Signal()
        assumptions_hold = Cat(condition.bool() for condition in self._assumptions).all()
        m.d.sync += assumption_violated.eq(assumption_violated | ~assumptions_hold)
        m.d.comb += trace_valid.eq(~self.reset & ~assumption_violated & assumptions_hold)
        outputs = []
        for index, (kind, _, value) in enumerate(self._goals):
            # ABC searches for a trace in which an output rises or `assert_fair` stays low.
            outputs.append(Signal(name=f"{'assert_fair' if kind == 'recurs' else 'goal'}{index}"))
            output_by_kind = {
                "always": trace_valid & ~value,
                "can": trace_valid & value,
                "recurs": ~trace_valid | value,
            }
            m.d.comb += outputs[-1].eq(output_by_kind[kind])
        with TemporaryDirectory() as name:
            directory = Path(name)
            (directory / "proof.il").write_text(rtlil.convert(m, ports=[*self._inputs, *outputs]))
            run_yosys(
                directory,
                *_GATE_LEVEL_COMMANDS,
                *(step for o in outputs for step in _get_aiger_commands(o.name)),
            )
            for (kind, goal, _), output in zip(self._goals, outputs, strict=True):
                reachable = _check_reachable(directory, output.name, kind)
                yield ProofResult(
                    kind, goal, None if reachable is None else reachable == (kind == "can")
                )


def implies(condition: Value, consequence: Value) -> Value:
    return ~condition.bool() | consequence.bool()


_GATE_LEVEL_COMMANDS = (
    *("read_rtlil proof.il", "hierarchy -top top", "proc -norom", "flatten"),
    *("delete t:$meminit_v2", "memory_collect", "memory_map -keepdc"),
    *("setattr -unset init w:* w:reset_age %d", "opt_clean", "techmap", "dffunmap", "aigmap"),
    *("setundef -undriven -anyseq", "opt_clean", "design -save gates"),
)


def _get_aiger_commands(output: str) -> tuple[str, ...]:
    isolate_output = "design -load gates", f"delete -output o:* o:{output} %d", "opt_clean -purge"
    return *isolate_output, f"write_aiger -zinit -symbols {output}.aig"


def run_abc(directory: Path, *commands: str) -> str:
    """Run ABC's `commands` in `directory`, and return its output."""
    spec = find_spec("pyosys")
    assert spec and spec.origin
    return run_tool(
        [Path(spec.origin).with_name("yosys-abc"), "-c", "; ".join(commands)], directory
    )


def _check_reachable(directory: Path, output: str, kind: GoalKind) -> bool | None:
    steps = [f"read {output}.aig", "scorr"]
    if kind == "recurs":
        steps.append("l2s")  # converts liveness to safety
    log = run_abc(directory, *steps, "dc2", f"pdr -T {TIMEOUT_SECONDS}")
    if "All outputs solved" in log:  # the output became a constant, which `pdr` does not check
        log = run_abc(directory, *steps, "iprove")
    if re.search("Property proved|UNSATISFIABLE", log):
        return False
    return True if "was asserted" in log else None
