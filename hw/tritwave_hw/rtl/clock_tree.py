"""The core's clock domains and the tree of clock gates between them.

    MAIN -- ROOT --+-- AWAKE --+-- ACTIVE --+-- ENGINE -- LOAD
                   |           |            +-- STORE
                   |           +-- the front end's own domains, such as TIMER and FRAMES
                   +-- PORT     (with separate clocks: SENSOR -- SENSOR_ROOT -- PORT)

In an idle core the clock stops at a root gate, which asynchronous pins can open. Behind that gate,
every gate and register, except the first stage of each pin's synchroniser, also has a synchronous
enable that holds the root gate open. A truncated first pulse therefore changes no other state.
"""

from collections.abc import Mapping

from amaranth import Cat, ClockDomain, Const, Elaboratable, Module, ResetSignal, Value
from amaranth.lib.cdc import ResetSynchronizer

from ..config import Config
from .cells.clock_gate import gate_clocks
from .domains import ACTIVE, AWAKE, ENGINE, LOAD, MAIN, SENSOR, SENSOR_ROOT, STORE

_PARENTS = {AWAKE: MAIN, ACTIVE: AWAKE, ENGINE: ACTIVE, STORE: ACTIVE, LOAD: ENGINE}


def add_external_domain(m: Module, name: str, clock: Value) -> None:
    """Add the domain `name` on the pin `clock`, with the main reset synchronised to it."""
    m.domains += (domain := ClockDomain(name, local=True))
    m.submodules[f"{name}_reset"] = ResetSynchronizer(ResetSignal(), domain=name)
    m.d.comb += domain.clk.eq(clock)


def add_root_gates(
    m: Module, platform: object, config: Config, enables: Mapping[str, Value]
) -> Elaboratable:
    """Return `m` with the domains in `enables`: `ROOT` and, if present, `SENSOR_ROOT`."""
    return gate_clocks(m, platform, enables, config.clock_gating, {SENSOR_ROOT: SENSOR})


def add_block_gates(
    m: Module, platform: object, config: Config, enables: Mapping[str, Value]
) -> Elaboratable:
    """Return `m` with the domains in `enables`, gated from its domain `sync`.

    A domain that the tree does not name belongs to the front end, and is a child of `AWAKE`.
    """
    parents = dict.fromkeys(enables, AWAKE) | _PARENTS
    return gate_clocks(m, platform, {AWAKE: Const(0), **enables}, config.clock_gating, parents)


def get_root_enable(wake: Value, enables: Mapping[str, Value]) -> Value:
    """Return the enable of the root gate above the domains in `enables`."""
    return Cat(wake, *enables.values()).any()
