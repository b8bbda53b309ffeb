"""The FIFO of output samples, and the I2S transmitter that can drain it."""

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.audio import SAMPLE_BITS
from tritwave_sw.ir.denoising import PROCESSING_SAMPLES

from ....config import Config
from ...cells.ram import Ram
from ...frontends.audio.clock import BIT_CLOCK
from ...lib.bits import add_wire
from .mixer import OUTPUT_SAMPLE

SAMPLE_STREAM = stream.Signature(signed(SAMPLE_BITS))


class OutputFifo(wiring.Component):
    """Holds a hop and the samples that precede it in real time. A write delays a read.

    input    : In(OUTPUT_SAMPLE)  Without back-pressure.
    has_room : Out(1)  `config.hop` more samples fit.
    output   : Out(stream)  At most one sample in three cycles.
    active   : Out(1)  The domain `sync` must run.
    """

    energy_block = "synthesis"

    def __init__(self, config: Config) -> None:
        self._config = config
        flags = dict.fromkeys(("has_room", "active"), Out(1))
        super().__init__({"input": In(OUTPUT_SAMPLE), "output": Out(SAMPLE_STREAM), **flags})

    def elaborate(self, platform: object) -> Module:
        m, config, output = Module(), self._config, self.output
        depth = config.hop + PROCESSING_SAMPLES + 2
        ram = Ram(depth, SAMPLE_BITS, write="sync", read="sync", ports=config.ram_ports)
        m.submodules.ram = ram
        level, data_valid = Signal(range(depth + 1)), Signal()
        transfer = add_wire(m, "transfer", output.valid & output.ready)
        m.d.comb += [
            ram.write_enable.eq(self.input.valid),
            ram.write_data.eq(self.input.value),
            ram.read_enable.eq(level.any() & ~(self.input.valid | data_valid | output.valid)),
            self.has_room.eq(level <= depth - config.hop),
            self.active.eq(self.input.valid | ram.read_enable | data_valid | transfer),
        ]
        ports = (ram.write_enable, ram.write_address, 1), (ram.read_enable, ram.read_address, -1)
        for enable, address, increment in ports:
            with m.If(enable):
                m.d.sync += address.eq(Mux(address == depth - 1, 0, address + 1))
                m.d.sync += level.eq(level + increment)
        m.d.sync += data_valid.eq(ram.read_enable)
        with m.If(data_valid):
            m.d.sync += [output.valid.eq(1), output.payload.eq(ram.read_data)]
        with m.Elif(transfer):
            m.d.sync += output.valid.eq(0)
        return m


class I2sTransmitter(wiring.Component):
    """A Philips I2S controller that sends each 16-bit sample in both 32-bit slots of a frame.

    It sends zeros until `PROCESSING_SAMPLES` whole frames have passed since `start`, so that the
    latency does not depend on the time that an inference takes.

    pins.sck, pins.ws, pins.sd : Out(1)  WS and SD change at the falling edges of SCK.
    clock    : In(BIT_CLOCK)  Zero unless this output is selected.
    start    : In(1)   Pulse: the first hop, or any later one, is complete.
    samples  : In(stream)
    underrun : Out(1)  Pulse: a frame is sent as zeros, because its sample was late.
    """

    energy_block = "synthesis"
    PINS = wiring.Signature(dict.fromkeys(("sck", "ws", "sd"), Out(1)))

    def __init__(self) -> None:
        super().__init__(
            {
                "pins": Out(self.PINS),
                "clock": In(BIT_CLOCK),
                "start": In(1),
                "samples": In(SAMPLE_STREAM),
                "underrun": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, pins, clock, samples = Module(), self.pins, self.clock, self.samples
        word, has_started = Signal(SAMPLE_BITS), Signal()
        frame_count = Signal(range(PROCESSING_SAMPLES + 1))
        frame_end = add_wire(m, "frame_end", clock.fall & clock.index.all())
        m.d.comb += [
            pins.sck.eq(clock.level),
            pins.ws.eq(clock.index[-1]),
            samples.ready.eq(frame_end & (frame_count == PROCESSING_SAMPLES)),
            self.underrun.eq(samples.ready & ~samples.valid),
        ]
        with m.If(self.start):
            m.d.sync += has_started.eq(1)
        with m.If(samples.ready):
            m.d.sync += word.eq(Mux(samples.valid, samples.payload, 0))
        with m.Elif(frame_end & has_started):
            m.d.sync += frame_count.eq(frame_count + 1)
        with m.If(clock.fall):
            bit_index = clock.index[:-1]
            m.d.sync += pins.sd.eq(word[::-1].bit_select(bit_index, 1))
        return m
