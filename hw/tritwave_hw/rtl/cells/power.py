"""The cells at the boundary of a power domain."""

from collections.abc import Sequence

from amaranth import Cat, Elaboratable, Module, Mux, Value
from amaranth.hdl._ast import Assign
from amaranth.lib.wiring import In, Out

from .shared import DeduplicatedComponent


class PowerSwitch(DeduplicatedComponent):
    """The control pins of a chain of power switches. This model acknowledges without delay.

    Ports:
        request     : In(1)   Connects the supply.
        acknowledge : Out(1)  Asynchronous. Follows `request` once the supply has settled.
    """

    module_name = "tritwave_power_switch"

    def __init__(self) -> None:
        self.clocks = {}
        super().__init__({"request": In(1), "acknowledge": Out(1)})

    def build(self) -> Elaboratable:
        m = Module()
        m.d.comb += self.acknowledge.eq(self.request)
        return m


class Isolation(DeduplicatedComponent):
    """One isolation cell for each bit of a vector that leaves a switched power domain.

    Ports:
        isolate  : In(1)       Clamps `isolated` to zero.
        source   : In(width)   Undefined while the domain is off.
        isolated : Out(width)  `source`, or zero.
    """

    file_name = "tritwave_isolation.v"
    always_on = True

    def __init__(self, width: int) -> None:
        self.module_name, self.clocks = f"tritwave_isolation_{width}", {}
        super().__init__({"isolate": In(1), "source": In(width), "isolated": Out(width)})

    @classmethod
    def create_between(
        cls, isolate: Value, sources: Sequence[Value], sinks: Sequence[Value]
    ) -> tuple[Isolation, list[Assign]]:
        """Return a cell, and the combinational statements that connect it."""
        cell = cls(len(Cat(sources)))
        inputs = cell.isolate.eq(isolate), cell.source.eq(Cat(sources))
        return cell, [*inputs, Cat(sinks).eq(cell.isolated)]

    def build(self) -> Elaboratable:
        m = Module()
        m.d.comb += self.isolated.eq(Mux(self.isolate, 0, self.source))
        return m
