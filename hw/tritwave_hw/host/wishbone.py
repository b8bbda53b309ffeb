"""Wishbone B4 with classic cycles: a 32-bit port with 8-bit granularity, and ERR without RTY."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..rtl.lib.bits import add_wire
from ..rtl.lib.layouts import get_access_signature

_BYTE_INDEX_BITS = 2  # ADR is a word address, and SEL selects the bytes


def signature(address_bits: int) -> wiring.Signature:
    """Return the bus signals for byte addresses of `address_bits`, as the manager sees them."""
    return wiring.Signature(
        {
            "cyc": Out(1),
            "stb": Out(1),
            "we": Out(1),
            "adr": Out(address_bits - _BYTE_INDEX_BITS),
            "sel": Out(4),
            "dat_w": Out(32),
            "dat_r": In(32),
            "ack": In(1),
            "err": In(1),
        }
    )


class Subordinate(wiring.Component):
    """A combinational bridge from Wishbone. A transfer has at least one wait state.

    bus    : In(Wishbone)  Transfers from the host, which holds STB until ACK or ERR.
    access : Out(access)   The same transfers.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"bus": In(signature(address_bits)), "access": Out(get_access_signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, transfer = Module(), self.bus, self.access
        terminated = add_wire(m, "terminated", transfer.valid & transfer.done)  # rule 3.35
        m.d.comb += [
            transfer.valid.eq(bus.cyc & bus.stb),
            transfer.write.eq(bus.we),
            transfer.partial.eq(~bus.sel.all()),
            transfer.address.eq(bus.adr << _BYTE_INDEX_BITS),
            transfer.data.eq(bus.dat_w),
            bus.ack.eq(terminated & ~transfer.error),
            bus.err.eq(terminated & transfer.error),
            bus.dat_r.eq(transfer.read_data),
        ]
        return m


class Manager(wiring.Component):
    """A bridge to Wishbone. Each transfer is a single cycle, after one clock cycle with CYC low.

    access : In(access)     Transfers from the initiator, at multiples of 4.
    bus    : Out(Wishbone)  The same transfers, with all bytes selected.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"access": In(get_access_signature(address_bits)), "bus": Out(signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, transfer = Module(), self.bus, self.access
        m.d.sync += bus.cyc.eq(transfer.valid & ~transfer.done)
        m.d.comb += [
            bus.stb.eq(bus.cyc),
            bus.we.eq(transfer.write),
            bus.sel.eq(0b1111),
            bus.adr.eq(transfer.address[_BYTE_INDEX_BITS:]),
            bus.dat_w.eq(transfer.data),
            # A subordinate may hold ACK high at all times (permission 3.35).
            transfer.done.eq(bus.cyc & (bus.ack | bus.err)),
            transfer.read_data.eq(bus.dat_r),
            transfer.error.eq(bus.err),
        ]
        return m
