"""Clock gating.

Every register behind a gate also has its own enable, so the core behaves identically without the
gates, as on an FPGA and in Amaranth's simulator.
"""

from collections.abc import Mapping

from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    Elaboratable,
    Instance,
    Module,
    ResetSignal,
    Signal,
    Value,
)
from amaranth.lib.wiring import In, Out

from .shared import DeduplicatedComponent, ModuleRegistry


class ClockGate(DeduplicatedComponent):
    """An integrated clock gate: a latch that is transparent while the clock is low, and an AND.

    Ports:
        enable    : In(1)   Sampled at the rising edge of the clock of `domain`.
        gated_clk : Out(1)  The clock pulses for which `enable` was high.
    """

    module_name = "tritwave_clock_gate"
    ENABLE_PORTS: tuple[str, ...] = ("enable",)

    def __init__(self, domain: str = "sync") -> None:
        self.clocks = {"clk": domain}
        super().__init__({**dict.fromkeys(self.ENABLE_PORTS, In(1)), "gated_clk": Out(1)})

    def build(self) -> Elaboratable:
        m = Module()
        latched_enable = Signal()
        m.submodules.latch = Instance(
            "$dlatch",
            p_WIDTH=1,
            p_EN_POLARITY=0,
            i_EN=ClockSignal(),
            i_D=Cat(getattr(self, name) for name in self.ENABLE_PORTS).any(),
            o_Q=latched_enable,
        )
        m.d.comb += self.gated_clk.eq(ClockSignal() & latched_enable)
        return m


class DftClockGate(ClockGate):
    """A `ClockGate` with a second enable, `test_enable`. With `Config.dft`, every gate is one."""

    module_name = "tritwave_dft_clock_gate"
    ENABLE_PORTS = ("enable", "test_enable")


def gate_clocks(
    m: Module,
    platform: object,
    enables: Mapping[str, Value],
    gate: bool,
    parents: Mapping[str, str] = {},
) -> Elaboratable:
    """Add to `m` a clock domain for each of `enables`, which runs while enabled or in reset.

    A gate uses energy on every input pulse, so gates may be cascaded: `parents` maps a domain to
    the domain that clocks its gate, by default `sync`. A parent runs whenever a child does, and a
    parent that is not in `enables` is a free-running clock. If `gate` is false, each domain is an
    alias of its free-running clock.
    """

    def get_root_domain(name: str) -> str:
        return get_root_domain(parents.get(name, "sync")) if name in enables else name

    if not (gate and isinstance(platform, ModuleRegistry)):
        return DomainRenamer({name: get_root_domain(name) for name in enables})(m)

    def build_enable(name: str) -> Value:
        child_enables = (build_enable(child) for child in enables if parents.get(child) == name)
        return Cat(enables[name], *child_enables).any()

    for name in enables:
        m.domains += (domain := ClockDomain(name))
        m.submodules[f"{name}_gate"] = cell = ClockGate(parents.get(name, "sync"))
        m.d.comb += [
            cell.enable.eq(build_enable(name) | ResetSignal(get_root_domain(name))),
            domain.clk.eq(cell.gated_clk),
            domain.rst.eq(ResetSignal(get_root_domain(name))),
        ]
    return m
