"""The DVS128's address-event port."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.geometry import ceil_div
from ...domains import PORT
from ...lib.layouts import EventKind, get_sensor_port_members
from ...lib.synchroniser import WakeUpSynchroniser

SENSOR_SIZE = 128, 128  # width and height
# The parallel bus has these 15 bits. Both coordinates are mirrored.
ADDRESS = data.StructLayout({"off": 1, "x": 7, "y": 7})
SETTLE_NS = 50  # from the fall of REQ until the address may be sampled, as iniVation advises
REQUEST_TIMEOUT_CYCLES = 4096


class Dvs128Port(wiring.Component):
    """A four-phase handshake with bundled data. ACK falls after the event's transfer on `events`.

    A REQ that stays low for `REQUEST_TIMEOUT_CYCLES` after ACK falls produces one `LOST` event.

    pins.req_n   : In(1)               Asynchronous request, active low.
    pins.ack_n   : Out(1)              Acknowledge, active low.
    pins.address : In(15)              `ADDRESS`, stable from `SETTLE_NS` after REQ until ACK.
    events       : Out(stream(EVENT))  One event per handshake. Back-pressure delays ACK.
    busy         : Out(1)              Clock enable of the domain `PORT`.
    wake         : Out(1)              Asynchronous clock enable of the REQ synchroniser.
    """

    PINS = wiring.Signature(
        {"req_n": In(1, init=1), "ack_n": Out(1, init=1), "address": In(ADDRESS.size)}
    )

    def __init__(self, config: Config) -> None:
        self._settle_cycles = ceil_div(SETTLE_NS * config.sensor_hz, 10**9)
        super().__init__(get_sensor_port_members(self.PINS))

    def elaborate(self, platform: object) -> Module:
        m, pins, event = Module(), self.pins, self.events.payload
        m.submodules.synchroniser = synchroniser = WakeUpSynchroniser(init=1)
        req_n, cycle_count = synchroniser.level, Signal(range(REQUEST_TIMEOUT_CYCLES))
        address = Signal(ADDRESS, reset_less=True)
        m.d.comb += [synchroniser.pin.eq(pins.req_n), self.wake.eq(synchroniser.wake)]

        with m.FSM(domain=PORT) as fsm:
            with m.State("IDLE"), m.If(~req_n):
                # Two cycles have elapsed already: at least one in the synchroniser, and this one.
                m.d[PORT] += cycle_count.eq(cycle_count + 1)
                with m.If(cycle_count + 2 >= self._settle_cycles):
                    m.d[PORT] += [address.eq(pins.address), cycle_count.eq(0)]
                    m.next = "SEND_EVENT"
            with m.State("SEND_EVENT"), m.If(self.events.ready):
                m.d[PORT] += pins.ack_n.eq(0)
                m.next = "ACKNOWLEDGE"
            with m.State("ACKNOWLEDGE"):
                m.d[PORT] += cycle_count.eq(cycle_count + 1)
                with m.If(req_n):
                    m.d[PORT] += [pins.ack_n.eq(1), cycle_count.eq(0)]
                    m.next = "IDLE"
                with m.Elif(cycle_count == REQUEST_TIMEOUT_CYCLES - 1):
                    m.next = "SEND_ERROR"
            with m.State("SEND_ERROR"), m.If(self.events.ready):
                m.next = "TIMED_OUT"
            with m.State("TIMED_OUT"), m.If(req_n):
                m.next = "ACKNOWLEDGE"

        m.d.comb += [
            self.events.valid.eq(fsm.ongoing("SEND_EVENT") | fsm.ongoing("SEND_ERROR")),
            event.x.eq(~address.x),
            event.y.eq(~address.y),
            event.on.eq(~address.off),
            event.kind.eq(Mux(fsm.ongoing("SEND_ERROR"), EventKind.LOST, EventKind.PIXEL)),
            self.busy.eq(~req_n | ~fsm.ongoing("IDLE")),
        ]
        return m
