"""The reset of a board's logic."""

from amaranth import ClockDomain, ClockSignal, Module, Mux, Signal, Value
from amaranth.lib.cdc import FFSynchronizer


def add_reset_domain(m: Module, name: str, request: Value) -> None:
    """Add the domain `name` on the clock of `sync`.

    Its reset lasts 16 cycles beyond power-up and beyond the asynchronous `request`.
    """
    requested, reset_counter = Signal(), Signal(5, reset_less=True)
    m.submodules.reset_synchroniser = FFSynchronizer(request, requested)
    m.d.sync += reset_counter.eq(Mux(requested, 0, reset_counter + ~reset_counter[-1]))
    m.domains += (domain := ClockDomain(name))
    m.d.comb += [domain.clk.eq(ClockSignal()), domain.rst.eq(~reset_counter[-1])]
