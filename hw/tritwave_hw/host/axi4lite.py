"""AXI4-Lite, without AWPROT and ARPROT. One transfer is outstanding at a time."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..rtl.lib.bits import add_wire
from ..rtl.lib.layouts import get_access_signature

OKAY, SLVERR = 0b00, 0b10


def signature(address_bits: int) -> wiring.Signature:
    """Return the bus signals, with directions as the manager sees them."""
    channels = {
        "aw": (Out, In, {"addr": address_bits}),
        "w": (Out, In, {"data": 32, "strb": 4}),
        "b": (In, Out, {"resp": 2}),
        "ar": (Out, In, {"addr": address_bits}),
        "r": (In, Out, {"data": 32, "resp": 2}),
    }
    members: dict[str, wiring.Member] = {}
    for channel, (forward_flow, reverse_flow, payload) in channels.items():
        for name, width in {"valid": 1, **payload}.items():
            members[channel + name] = forward_flow(width)
        members[f"{channel}ready"] = reverse_flow(1)
    return wiring.Signature(members)


class Subordinate(wiring.Component):
    """A bridge from AXI4-Lite. A write starts when both AWVALID and WVALID are high.

    Reads and writes alternate when both are pending.

    bus    : In(AXI4-Lite)  Transfers from the host.
    access : Out(access)    The same transfers. The response must hold until the next request.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"bus": In(signature(address_bits)), "access": Out(get_access_signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, transfer = Module(), self.bus, self.access
        responding = Signal()
        write_pending = add_wire(m, "write_pending", bus.awvalid & bus.wvalid)
        response = add_wire(m, "response", Mux(transfer.error, SLVERR, OKAY))
        with m.If(responding):
            m.d.sync += responding.eq(~Mux(transfer.write, bus.bready, bus.rready))
        with m.Elif(transfer.valid):
            m.d.sync += [transfer.valid.eq(~transfer.done), responding.eq(transfer.done)]
        with m.Elif(write_pending | bus.arvalid):
            m.d.sync += transfer.valid.eq(1)
            m.d.sync += transfer.write.eq(write_pending & ~(bus.arvalid & transfer.write))
        m.d.comb += [
            transfer.address.eq(Mux(transfer.write, bus.awaddr, bus.araddr)),
            transfer.data.eq(bus.wdata),
            transfer.partial.eq(~bus.wstrb.all()),
            bus.awready.eq(transfer.done & transfer.write),
            bus.wready.eq(transfer.done & transfer.write),
            bus.arready.eq(transfer.done & ~transfer.write),
            bus.bvalid.eq(responding & transfer.write),
            bus.rvalid.eq(responding & ~transfer.write),
            bus.bresp.eq(response),
            bus.rresp.eq(response),
            bus.rdata.eq(transfer.read_data),
        ]
        return m


class Manager(wiring.Component):
    """A bridge to AXI4-Lite. It accepts each response at once.

    access : In(access)      Transfers from the initiator.
    bus    : Out(AXI4-Lite)  The same transfers. A write has all byte strobes.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"access": In(get_access_signature(address_bits)), "bus": Out(signature(address_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m, bus, transfer = Module(), self.bus, self.access
        for channel, selected in (
            ("aw", transfer.write),
            ("w", transfer.write),
            ("ar", ~transfer.write),
        ):
            valid, ready = getattr(bus, f"{channel}valid"), getattr(bus, f"{channel}ready")
            sent = Signal(name=f"{channel}_sent")
            m.d.comb += valid.eq(transfer.valid & selected & ~sent)
            m.d.sync += sent.eq(~transfer.done & (sent | valid & ready))
        m.d.comb += [
            bus.awaddr.eq(transfer.address),
            bus.araddr.eq(transfer.address),
            bus.wdata.eq(transfer.data),
            bus.wstrb.eq(0b1111),
            bus.bready.eq(1),
            bus.rready.eq(1),
            transfer.done.eq(bus.bvalid | bus.rvalid),
            transfer.error.eq(Mux(transfer.write, bus.bresp, bus.rresp)[1]),
            transfer.read_data.eq(bus.rdata),
        ]
        return m
