"""The AXI4-Stream event port."""

from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import SENSOR_BITS
from ...lib.layouts import get_sensor_port_members


class StreamPort(wiring.Component):
    """One event per transfer, with zero latency.

    pins.tvalid : In(1)               Transfer request.
    pins.tready : Out(1)              Equals `events.ready`.
    pins.tdata  : In(32)              x in bits 11:0, y in 23:12, ON in 24. The rest is ignored.
    events      : Out(stream(EVENT))  The decoded events.
    busy, wake  : Out(1)              Constant 0, because the port has no registers.
    """

    PINS = wiring.Signature({"tvalid": In(1), "tready": Out(1), "tdata": In(32)})

    def __init__(self, config: Config) -> None:
        super().__init__(get_sensor_port_members(self.PINS))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += [
            self.events.valid.eq(self.pins.tvalid),
            self.events.payload.eq(self.pins.tdata[: 2 * SENSOR_BITS + 1]),
            self.pins.tready.eq(self.events.ready),
        ]
        return m
