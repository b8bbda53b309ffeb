"""The state machine that switches a power domain."""

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ..cells.power import PowerSwitch
from ..lib.bits import add_wire


class PowerController(wiring.Component):
    """Isolates a domain before it is switched off, and resets it before isolation ends.

    Each transition completes, even if `request` changes during it. Reset switches the domain on.

    Ports:
        request   : In(1)   The domain is needed.
        test_mode : In(1)   Keeps the domain powered and `isolate` low, whatever the state.
        ready     : Out(1)  The domain is on, out of reset and not isolated.
        isolate   : Out(1)  The control of the isolation cells.
        reset     : Out(1)  The domain's synchronous reset.
        resetting : Out(1)  The supply has settled, and the domain's clocks must run for `reset`.
        switching : Out(1)  The domain `sync` must run.
    """

    def __init__(self) -> None:
        outputs = dict.fromkeys(("ready", "isolate", "reset", "resetting", "switching"), Out(1))
        super().__init__({"request": In(1), "test_mode": In(1), **outputs})

    def elaborate(self, platform: object) -> Module:
        m, acknowledge = Module(), Signal()
        m.submodules.power_switch = switch = PowerSwitch()
        m.submodules.synchroniser = FFSynchronizer(switch.acknowledge, acknowledge)
        request = add_wire(m, "is_needed", self.request | self.test_mode)
        # These are registers, and not decoded from the state, so that they cannot glitch.
        supply_on, isolated = Signal(init=1), Signal(init=1)
        with m.FSM() as fsm:
            with m.State("POWER_UP"), m.If(acknowledge):
                m.next = "RESET"
            with m.State("RESET"):
                m.d.sync += isolated.eq(0)
                m.next = "ON"
            with m.State("ON"), m.If(~request):
                m.d.sync += isolated.eq(1)
                m.next = "ISOLATE"
            with m.State("ISOLATE"):
                m.d.sync += supply_on.eq(0)
                m.next = "POWER_DOWN"
            with m.State("POWER_DOWN"), m.If(~acknowledge):
                m.next = "OFF"
            with m.State("OFF"), m.If(request):
                m.d.sync += supply_on.eq(1)
                m.next = "POWER_UP"
        is_stable = fsm.ongoing("ON") & request | fsm.ongoing("OFF") & ~request
        m.d.comb += [
            switch.request.eq(supply_on | self.test_mode),
            self.ready.eq(~isolated),
            self.isolate.eq(isolated & ~self.test_mode),
            self.reset.eq(isolated),
            self.resetting.eq(fsm.ongoing("RESET")),
            self.switching.eq(~is_stable),
        ]
        return m
