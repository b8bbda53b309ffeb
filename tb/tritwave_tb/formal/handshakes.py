"""Protocol proofs for the buses and sensor ports: each side complies if the other side does."""

from typing import Any

from amaranth import Cat, Const, EnableInserter, Mux, Signal, Value
from amaranth.lib import wiring

from tritwave_hw.config import Config
from tritwave_hw.core import BUSES
from tritwave_hw.host.crossing import Crossing
from tritwave_hw.host.register_file import RegisterFile
from tritwave_hw.host.register_map import ADDRESS_BITS, registers
from tritwave_hw.rtl.cells.shared import iterate_ports
from tritwave_hw.rtl.frontends.sensor.dvs128 import Dvs128Port
from tritwave_hw.rtl.frontends.sensor.ports import SensorPorts
from tritwave_hw.rtl.lib.layouts import EventKind

from .prover import Proof, implies

Rules = dict[str, Value]


def add_unconstrained(proof: Proof, component: wiring.Component, *domains: str) -> Any:
    proof.drive_freely(*(value for _, is_input, value in iterate_ports(component) if is_input))
    return proof.add_component(component, *domains)


def _build_hold_rule(proof: Proof, valid: Value, ready: Value, *payload: Value) -> Value:
    return implies(proof.get_previous(valid & ~ready), valid & proof.check_stable(*payload))


def _pack_request(access: Any) -> Value:
    written = Mux(access.write, Cat(access.partial, access.data), 0)
    return Cat(access.write, access.address, written)


def build_access_rules(proof: Proof, access: Any) -> tuple[Rules, Rules]:
    """Return the rules for the initiator of an internal transfer, and those for its target."""
    return (
        {
            "a request holds until it is done": _build_hold_rule(
                proof, access.valid, access.done, _pack_request(access)
            )
        },
        {"a response needs a request": implies(access.done, access.valid)},
    )


def _build_response_rules(proof: Proof, access: Any) -> Rules:
    idle = proof.track_interval(access.done, access.valid & ~access.done) & ~access.valid
    return {"a response holds": implies(idle, proof.check_stable(access.error, access.read_data))}


def _build_apb_rules(proof: Proof, bus: Any) -> tuple[Rules, Rules]:
    done = bus.penable & bus.pready
    request = Cat(bus.pwrite, bus.paddr, Mux(bus.pwrite, Cat(bus.pwdata, bus.pstrb), 0))
    manager = {
        "PENABLE follows PSEL by a cycle": bus.penable == proof.get_previous(bus.psel & ~done),
        "a transfer holds until PREADY": _build_hold_rule(proof, bus.psel, done, request),
    }
    return manager, {}


def _build_axi4lite_rules(proof: Proof, bus: Any) -> tuple[Rules, Rules]:
    payloads = {
        "aw": [bus.awaddr],
        "w": [bus.wdata, bus.wstrb],
        "ar": [bus.araddr],
        "b": [bus.bresp],
        "r": [bus.rdata, bus.rresp],
    }
    manager: Rules = {}
    subordinate: Rules = {}
    handshakes = {}
    for name, payload in payloads.items():
        valid, ready = getattr(bus, f"{name}valid"), getattr(bus, f"{name}ready")
        sender = subordinate if name in ("b", "r") else manager
        sender[f"{name.upper()} holds until ready"] = _build_hold_rule(
            proof, valid, ready, *payload
        )
        handshakes[name] = valid & ready
    for request_channel, response_channel, valid in (
        ("aw", "b", bus.bvalid),
        ("w", "b", bus.bvalid),
        ("ar", "r", bus.rvalid),
    ):
        outstanding = Signal(2)
        proof.m.d.sync += outstanding.eq(
            outstanding + handshakes[request_channel] - handshakes[response_channel]
        )
        subordinate[f"{response_channel.upper()} comes only after {request_channel.upper()}"] = (
            implies(valid, outstanding)
        )
        proof.assert_always(
            {f"at most one {request_channel.upper()} is outstanding": outstanding < 2}
        )
    return manager, subordinate


def _build_wishbone_rules(proof: Proof, bus: Any) -> tuple[Rules, Rules]:
    terminated = bus.ack | bus.err
    request = Cat(bus.we, bus.adr, bus.sel, Mux(bus.we, bus.dat_w, 0))
    manager = {
        "a request holds until ACK or ERR": _build_hold_rule(
            proof, bus.cyc & bus.stb, terminated, request
        )
    }
    return manager, {"ACK and ERR exclude each other": ~(bus.ack & bus.err)}


_RULES = {
    "apb": _build_apb_rules,
    "axi4lite": _build_axi4lite_rules,
    "wishbone": _build_wishbone_rules,
}
PARALLEL_BUSES = tuple(_RULES)


def build_subordinate_proof(name: str) -> Proof:
    proof = Proof()
    component = add_unconstrained(proof, BUSES[name].Subordinate(ADDRESS_BITS))
    bus, internal = component.bus, component.access
    (assumptions, guarantees), (initiator, target) = (
        _RULES[name](proof, bus),
        build_access_rules(proof, internal),
    )
    proof.assume((assumptions | target | _build_response_rules(proof, internal)).values())
    if name == "apb":
        requested = bus.psel
        accepted = responded = bus.penable & bus.pready
        request = Cat(bus.pwrite, bus.paddr, Mux(bus.pwrite, Cat(bus.pstrb != 15, bus.pwdata), 0))
        response = (bus.pslverr == internal.error) & (bus.prdata == internal.read_data)
    elif name == "wishbone":
        requested = bus.cyc & bus.stb
        accepted = responded = bus.ack | bus.err
        written = Mux(bus.we, Cat(bus.sel != 15, bus.dat_w), 0)
        request = Cat(bus.we, Const(0, 2), bus.adr, written)
        response = (bus.err == internal.error) & (bus.dat_r == internal.read_data)
        guarantees["ACK and ERR need CYC and STB"] = implies(responded, requested)
    else:
        write, read = bus.awvalid & bus.awready, bus.arvalid & bus.arready
        requested, accepted = bus.awvalid & bus.wvalid | bus.arvalid, write | read
        responded = bus.bvalid | bus.rvalid
        written = Mux(write, Cat(bus.wstrb != 15, bus.wdata), 0)
        request = Cat(write, Mux(write, bus.awaddr, bus.araddr), written)
        response = Mux(bus.bvalid, bus.bresp, bus.rresp) == 2 * internal.error
        response &= bus.rdata == internal.read_data
        guarantees["AW and W are accepted together"] = write == bus.wvalid & bus.wready
        waiting = Cat(
            bus.bvalid & ~bus.bready, bus.rvalid & ~bus.rready, internal.valid & ~internal.done
        )
        proof.assert_recurs("no read starves", ~bus.arvalid | read | waiting.any())
        proof.assert_recurs("no write starves", ~(bus.awvalid & bus.wvalid) | write | waiting.any())
        guarantees["the response comes in the next cycle"] = implies(
            proof.get_previous(accepted), responded
        )
    proof.assert_always(guarantees | initiator)
    proof.assert_always(
        {
            "one internal transfer for each bus transfer": accepted == internal.done,
            "the internal request equals the bus request": implies(
                accepted, request == _pack_request(internal)
            ),
            "the bus response equals the internal response": implies(responded, response),
        }
    )
    proof.assert_recurs("a bus request is forwarded", ~requested | internal.valid | responded)
    proof.add_cover("a rejected write", accepted & internal.write & internal.error)
    proof.add_cover(
        "a read after a write",
        proof.track_interval(accepted & internal.write, 0) & accepted & ~internal.write,
    )
    return proof


def build_manager_proof(name: str) -> Proof:
    proof = Proof()
    component = add_unconstrained(proof, BUSES[name].Manager(32))
    bus, internal = component.bus, component.access
    (guarantees, assumptions), (initiator, target) = (
        _RULES[name](proof, bus),
        build_access_rules(proof, internal),
    )
    proof.assume((assumptions | initiator).values())
    if name == "apb":
        responded, error = bus.penable & bus.pready, bus.pslverr
        request_matches = implies(
            bus.psel, Cat(bus.paddr, bus.pwdata) == Cat(internal.address, internal.data)
        )
    elif name == "wishbone":
        responded, error = bus.cyc & bus.stb & (bus.ack | bus.err), bus.err
        expected = Cat(internal.write, internal.address[2:], internal.data)
        request_matches = implies(bus.stb, Cat(bus.we, bus.adr, bus.dat_w) == expected)
    else:
        responded = bus.bvalid & bus.bready | bus.rvalid & bus.rready
        error = Mux(bus.bvalid, bus.bresp, bus.rresp) >= 2
        request_matches = implies(bus.awvalid, internal.write & (bus.awaddr == internal.address))
        request_matches &= implies(bus.wvalid, internal.write & (bus.wdata == internal.data))
    proof.assert_always(guarantees | target)
    proof.assert_always(
        {
            "the bus has the request": request_matches,
            "each response ends one request": responded == internal.done,
            "an error is forwarded": implies(responded, error == internal.error),
        }
    )
    proof.add_cover(
        "a second write", proof.track_interval(internal.done, 0) & internal.done & internal.write
    )
    return proof


def build_crossing_proof() -> Proof:
    """The clocks are unrelated: in each step, each side may have an edge or not."""
    proof = Proof()
    component = Crossing(ADDRESS_BITS, "source", "destination")
    source, destination, clock_edges = (
        component.source,
        component.destination,
        proof.add_input(2) | proof.reset.replicate(2),
    )
    proof.drive_freely(*(value for _, is_input, value in iterate_ports(component) if is_input))
    proof.add_component(
        EnableInserter({"source": clock_edges[0], "destination": clock_edges[1]})(component),
        "source",
        "destination",
    )
    source_done, destination_done = source.done & clock_edges[0], destination.done & clock_edges[1]
    crossed, response = proof.track_interval(destination_done, source_done), Signal(33)
    with proof.m.If(destination_done):
        proof.m.d.sync += response.eq(Cat(destination.error, destination.read_data))
    proof.assume(
        [
            _build_hold_rule(proof, source.valid, source_done, _pack_request(source)),
            implies(destination.done, destination.valid),
        ]
    )
    proof.assume(
        [implies(proof.get_previous(proof.reset) | ~proof.track_interval(1, 0), ~source.valid)]
    )
    response_matches = crossed & (Cat(source.error, source.read_data) == response)
    proof.assert_always(
        {
            "the destination's request equals the source's": implies(
                destination.valid,
                source.valid & (_pack_request(destination) == _pack_request(source)),
            ),
            "the destination's request holds until it is done": _build_hold_rule(
                proof, destination.valid, destination_done, _pack_request(destination)
            ),
            "a request is forwarded only once": ~(crossed & destination.valid),
            "the source's response equals the destination's": implies(
                source.done, response_matches
            ),
        }
    )
    proof.add_cover("a second transfer", proof.track_interval(source_done, 0) & source_done)
    return proof


def build_register_file_proof(config: Config) -> Proof:
    proof = Proof()
    component = add_unconstrained(proof, RegisterFile(config))
    bus, (initiator, target) = component.access, build_access_rules(proof, component.access)
    proof.assume(initiator.values())
    written = Cat(getattr(component, name).written for name in registers(config))
    accepted = bus.done & bus.write & ~bus.error
    waiting = Cat(
        getattr(component, name).wait & (bus.address == register.address)
        for name, register in registers(config).items()
    ).any()
    proof.assert_always(target | _build_response_rules(proof, bus))
    proof.assert_always(
        {
            "a request is done one cycle after its register is ready": bus.done
            == proof.get_previous(bus.valid & ~bus.done & ~waiting),
            "a write acts once, and only if it is not rejected": proof.get_previous(written.any())
            == accepted,
            "a write acts on one register": ~(written & (written - 1)).any(),
        }
    )
    proof.add_cover("a write", accepted)
    return proof


def build_dvs128_proof(config: Config) -> Proof:
    proof = Proof()
    port = add_unconstrained(proof, Dvs128Port(config), "port")
    pins, events = port.pins, port.events
    req, ack, event = ~pins.req_n, ~pins.ack_n, events.payload
    proof.m.d.comb += pins.req_n.eq(proof.add_input(1) | proof.reset)
    previous_req, previous_ack = proof.get_previous(req), proof.get_previous(ack)
    proof.assume(
        [
            implies(req != previous_req, previous_req == ack),
            implies(previous_req & ~ack, proof.check_stable(pins.address)),
        ]
    )
    forwarded = events.valid & events.ready & (event.kind != EventKind.LOST)
    decoded = Cat(event.on, event.x[:7], event.y[:7])
    proof.assert_always(
        {
            "ACK falls when an event has been forwarded": proof.get_previous(forwarded)
            == ack & ~previous_ack,
            "an event is forwarded only while REQ is pending": implies(forwarded, req & ~ack),
            "the event equals the address pins": implies(forwarded, decoded == ~pins.address),
            "ACK rises only after REQ": implies(previous_ack & ~ack, ~previous_req),
            "an event holds until it is accepted": _build_hold_rule(
                proof, events.valid, events.ready, event
            ),
        }
    )
    proof.assert_recurs("a request becomes a valid event", ~req | ack | events.valid)
    proof.add_cover("a second event", proof.track_interval(forwarded, 0) & forwarded)
    return proof


def build_merged_ports_proof(config: Config) -> Proof:
    proof = Proof()
    component = add_unconstrained(proof, SensorPorts(config))
    stream, events, ack = component.stream, component.events, ~component.dvs128.ack_n
    accepted, from_stream = events.valid & events.ready, stream.tvalid & stream.tready
    from_dvs = accepted & ~from_stream & (events.payload.kind != EventKind.LOST)
    matches_stream = accepted & (events.payload.as_value() == stream.tdata[:25])
    proof.assert_always(
        {
            "a stream transfer is one event, unchanged": implies(from_stream, matches_stream),
            "any other event is one DVS128 handshake": proof.get_previous(from_dvs)
            == ack & ~proof.get_previous(ack),
        }
    )
    proof.add_cover("both ports at once", from_dvs & stream.tvalid)
    return proof
