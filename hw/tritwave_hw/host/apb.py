"""APB4, without PPROT."""

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..rtl.lib.layouts import get_access_signature


def signature(address_bits: int) -> wiring.Signature:
    """Return the bus signals, with directions as the manager sees them."""
    return wiring.Signature(
        {
            "psel": Out(1),
            "penable": Out(1),
            "pwrite": Out(1),
            "paddr": Out(address_bits),
            "pwdata": Out(32),
            "pstrb": Out(4),
            "pready": In(1),
            "prdata": In(32),
            "pslverr": In(1),
        }
    )


class Subordinate(wiring.Component):
    """A combinational bridge from APB. A transfer has at least one wait state.

    bus    : In(APB)      Transfers from the host.
    access : Out(access)  The same transfers, valid in the access phase.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"bus": In(signature(address_bits)), "access": Out(get_access_signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, transfer = Module(), self.bus, self.access
        m.d.comb += [
            transfer.valid.eq(bus.psel & bus.penable),
            transfer.write.eq(bus.pwrite),
            transfer.partial.eq(~bus.pstrb.all()),
            transfer.address.eq(bus.paddr),
            transfer.data.eq(bus.pwdata),
            bus.pready.eq(transfer.done),
            bus.prdata.eq(transfer.read_data),
            bus.pslverr.eq(transfer.done & transfer.error),
        ]
        return m


class Manager(wiring.Component):
    """A bridge to APB. A transfer takes two cycles plus the subordinate's wait states.

    access : In(access)  Transfers from the initiator.
    bus    : Out(APB)    The same transfers. A write has all byte strobes.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"access": In(get_access_signature(address_bits)), "bus": Out(signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, transfer = Module(), self.bus, self.access
        m.d.sync += bus.penable.eq(transfer.valid & ~transfer.done)
        m.d.comb += [
            bus.psel.eq(transfer.valid),
            bus.pwrite.eq(transfer.write),
            bus.pstrb.eq(Mux(transfer.write, 0b1111, 0)),
            bus.paddr.eq(transfer.address),
            bus.pwdata.eq(transfer.data),
            transfer.done.eq(bus.penable & bus.pready),
            transfer.read_data.eq(bus.prdata),
            transfer.error.eq(bus.pslverr),
        ]
        return m
