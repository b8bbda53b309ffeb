"""The AXI4-Stream PCM port."""

from amaranth import Module, signed
from amaranth.lib import data, wiring
from amaranth.lib.stream import Signature as StreamSignature
from amaranth.lib.wiring import Out

from tritwave_sw.ir.audio import SAMPLE_BITS

from ..sensor.stream import StreamPort

SAMPLE = data.StructLayout({"value": signed(SAMPLE_BITS)})


class PcmPort(wiring.Component):
    """One sample per transfer, with zero latency. It has the pins of the event port `stream`.

    stream : Out(PINS)            A signed sample in bits 15:0 of `tdata`. The rest is ignored.
    events : Out(stream(SAMPLE))
    wake   : Out(1)               Constant 0, because the port has no registers.
    """

    energy_block = "sensor port"

    def __init__(self) -> None:
        super().__init__(
            {
                "stream": Out(StreamPort.PINS),
                "events": Out(StreamSignature(SAMPLE)),
                "wake": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += [
            self.events.valid.eq(self.stream.tvalid),
            self.events.payload.eq(self.stream.tdata[:SAMPLE_BITS]),
            self.stream.tready.eq(self.events.ready),
        ]
        return m
