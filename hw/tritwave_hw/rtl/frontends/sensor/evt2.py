"""The port for Prophesee's EVT 2.0 words."""

from amaranth import Module
from amaranth.lib import data, wiring

from ....config import Config
from ...lib.bits import add_wire
from ...lib.layouts import get_sensor_port_members
from .stream import StreamPort

COORDINATE_BITS = 11
ADDRESS_LIMIT = 1 << COORDINATE_BITS, 1 << COORDINATE_BITS
CD_OFF, CD_ON = 0b0000, 0b0001  # the word types that are events
CD_WORD = data.StructLayout({"y": COORDINATE_BITS, "x": COORDINATE_BITS, "time_low": 6, "type": 4})


class Evt2Port(wiring.Component):
    """One word per transfer, with zero latency. Only CD_OFF and CD_ON words become events.

    Timestamps are ignored, because an event belongs to the frame that is open when it arrives.

    pins.tvalid : In(1)               Transfer request.
    pins.tready : Out(1)              Equals `events.ready`.
    pins.tdata  : In(32)              An EVT 2.0 word, with its type in bits 31:28.
    events      : Out(stream(EVENT))  The decoded events.
    busy, wake  : Out(1)              Constant 0, because the port has no registers.
    """

    PINS = StreamPort.PINS

    def __init__(self, config: Config) -> None:
        super().__init__(get_sensor_port_members(self.PINS))

    def elaborate(self, platform: object) -> Module:
        m, word, event = Module(), CD_WORD(self.pins.tdata), self.events.payload
        is_event = add_wire(m, "is_event", word.type.matches(CD_OFF, CD_ON))
        m.d.comb += [
            self.events.valid.eq(self.pins.tvalid & is_event),
            event.x.eq(word.x),
            event.y.eq(word.y),
            event.on.eq(word.type[0]),
            self.pins.tready.eq(self.events.ready),
        ]
        return m
