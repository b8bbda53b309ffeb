"""Design for test: control of the clocks, the asynchronous resets and the power from two pins."""

from amaranth import Fragment, Instance, ResetSignal, Value
from amaranth.lib import wiring
from amaranth.lib.cdc import AsyncFFSynchronizer
from amaranth.lib.wiring import In

from ...config import Config
from ..cells.clock_gate import ClockGate, DftClockGate
from .insertion import get_component, insert_logic
from .power_controller import PowerController

TEST_PINS = wiring.Signature({"test_mode": In(1), "test_enable": In(1)})
_ASYNC_DOMAIN = "async_ff"  # the local domain of Amaranth's `AsyncFFSynchronizer`


def get_test_pins(config: Config) -> dict[str, wiring.Member]:
    """Return the core's test inputs, which are both low in normal operation.

    test_mode   : In(1)  Opens the root clock gates, whose enables are asynchronous. Makes the reset
                         synchronisers synchronous. Keeps the engine powered, without isolation.
    test_enable : In(1)  Opens every clock gate.
    """
    return dict(TEST_PINS.members) if config.dft else {}


def connect_test_pins(
    core: Fragment, platform: object, test_mode: Value, test_enable: Value
) -> None:
    """Connect the pins of `get_test_pins` to all the cells in `core` that they control."""

    def visit(parent: Fragment, child: Fragment, name: str) -> wiring.PureInterface | None:
        pins = TEST_PINS.create(path=(name,))
        if is_clock_gate(child):
            Fragment.get(DftClockGate(), platform)  # registers its module
            child.type = DftClockGate.module_name
            child.ports["test_enable"] = pins.test_enable, "i"
            if parent is core:
                _open_gate(child, pins.test_mode)
        elif any(isinstance(origin, AsyncFFSynchronizer) for origin in child.origins or ()):
            _bypass_asynchronous_set(child, pins.test_mode)
        elif isinstance(controller := get_component(child), PowerController):
            parent.add_statements("comb", controller.test_mode.eq(pins.test_mode))
        else:
            return None
        return pins

    for pins in insert_logic(core, platform, "dft", visit):
        core.add_statements("comb", pins.test_mode.eq(test_mode), pins.test_enable.eq(test_enable))


def open_clock_gates(fragment: Fragment, platform: object, request: Value) -> None:
    """Open every clock gate in `fragment` while `request` is high."""

    def visit(parent: Fragment, child: Fragment, name: str) -> wiring.PureInterface | None:
        if not is_clock_gate(child):
            return None
        port = wiring.Signature({"request": In(1)}).create(path=(name,))
        _open_gate(child, port.request)
        return port

    for port in insert_logic(fragment, platform, "clock", visit):
        fragment.add_statements("comb", port.request.eq(request))


def is_clock_gate(fragment: Fragment) -> bool:
    return isinstance(fragment, Instance) and fragment.type == ClockGate.module_name


def _open_gate(gate: Instance, request: Value) -> None:
    enable, direction = gate.ports["enable"]
    gate.ports["enable"] = enable | request, direction


def _bypass_asynchronous_set(synchroniser: Fragment, test_mode: Value) -> None:
    """In `test_mode`, route the input to the first stage's data pin instead of the set pins."""
    (request,) = (
        statement.rhs
        for statement in synchroniser.statements["comb"]
        if isinstance(statement.lhs, ResetSignal) and statement.lhs.domain == _ASYNC_DOMAIN
    )
    first_stage = synchroniser.statements[_ASYNC_DOMAIN][0].lhs
    synchroniser.add_statements("comb", ResetSignal(_ASYNC_DOMAIN).eq(request & ~test_mode))
    synchroniser.add_statements(_ASYNC_DOMAIN, first_stage.eq(request & test_mode))
