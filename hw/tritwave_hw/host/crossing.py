"""A clock domain crossing for bus transfers."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ..rtl.lib.bits import add_register, add_wire
from ..rtl.lib.layouts import get_access_signature


class Crossing(wiring.Component):
    """A toggle handshake in each direction, with one transfer outstanding.

    Only the toggles are synchronised. The data is stable while a toggle crosses, and it passes from
    register to register, so each side's outputs are on its own clock.

    source      : In(access)   Transfers from the initiator, in `source_domain`.
    destination : Out(access)  Transfers to the target, in `destination_domain`.
    """

    def __init__(self, address_bits: int, source_domain: str, destination_domain: str) -> None:
        self._domains = source_domain, destination_domain
        super().__init__(
            {
                "source": In(get_access_signature(address_bits)),
                "destination": Out(get_access_signature(address_bits)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, source, destination = Module(), self.source, self.destination
        source_domain, destination_domain = self._domains
        outstanding = Signal()
        request_valid = _add_toggle_handshake(
            m,
            "request",
            add_wire(m, "request_send", source.valid & ~outstanding),
            (source_domain, _pack_request(source)),
            (destination_domain, _pack_request(destination)),
        )
        response_valid = _add_toggle_handshake(
            m,
            "response",
            destination.done,
            (destination_domain, _pack_response(destination)),
            (source_domain, _pack_response(source)),
        )
        m.d[destination_domain] += destination.valid.eq(
            request_valid | destination.valid & ~destination.done
        )
        m.d[source_domain] += [
            outstanding.eq((outstanding | source.valid) & ~source.done),
            source.done.eq(response_valid),
        ]
        return m


def _pack_request(port: wiring.PureInterface) -> Value:
    return Cat(port.write, port.partial, port.address, port.data)


def _pack_response(port: wiring.PureInterface) -> Value:
    return Cat(port.error, port.read_data)


def _add_toggle_handshake(
    m: Module, name: str, send: Value, sender: tuple[str, Value], receiver: tuple[str, Value]
) -> Value:
    """On `send`, copy a value from `sender` to `receiver`, each a domain and a value.

    Return a pulse in the receiver's domain, in the cycle at whose end the copy is stored.
    """
    (sender_domain, sender_data), (receiver_domain, receiver_data) = sender, receiver
    toggle = Signal(name=f"{name}_toggle")
    synchronised = Signal(name=f"{name}_toggle_synchronised")
    previous = Signal(name=f"{name}_toggle_previous")
    m.submodules[f"{name}_synchroniser"] = FFSynchronizer(
        toggle, synchronised, o_domain=receiver_domain
    )
    stable_data = add_register(m, sender_domain, f"{name}_data", sender_data, send)
    m.d[sender_domain] += toggle.eq(toggle ^ send)
    m.d[receiver_domain] += previous.eq(synchronised)
    received = add_wire(m, f"{name}_received", synchronised != previous)
    with m.If(received):
        m.d[receiver_domain] += receiver_data.eq(stable_data)
    return received
