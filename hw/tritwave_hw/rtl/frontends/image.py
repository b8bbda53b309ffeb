"""The front end for frames of 8-bit pixels."""

from amaranth import Cat, DomainRenamer, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...host.register_file import RegisterFile
from ...target.image_input import PIXEL, PIXEL_BITS, PIXELS_PER_WORD
from ..lib.bits import add_wire
from .image_writer import ImageWriter, get_shape_layout, get_table_write_layout
from .interface import FrontEnd, NetworkInput
from .sensor.stream import StreamPort
from .tensor_buffer import TensorBuffer

PIXELS = "pixels"  # the clock domain of the whole front end


class PixelPort(wiring.Component):
    """One pixel per AXI4-Stream transfer, with zero latency.

    stream : Out(PINS)           `tdata` has a `PIXEL` in its low bits. The rest is ignored.
    events : Out(stream(PIXEL))  The pixels.
    wake   : Out(1)              Constant 0, because the port has no registers.
    """

    energy_block = "sensor port"

    def __init__(self) -> None:
        events = stream.Signature(PIXEL)
        super().__init__({"stream": Out(StreamPort.PINS), "events": Out(events), "wake": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.comb += [
            self.events.valid.eq(self.stream.tvalid),
            self.events.payload.eq(self.stream.tdata[: PIXEL.size]),
            self.stream.tready.eq(self.events.ready),
        ]
        return m


class ImageFrontEnd(FrontEnd):
    """Takes frames from the stream port or from the bus. Each frame is one tensor.

    It takes one pixel a cycle, except from the end of a frame until the engine has read that frame.
    Ports beyond those of `FrontEnd`:

    shape        : In(shape_layout)  The network's input shape.
    table_write  : In(table_write)   A row of the table from pixel levels to values.
    word_valid   : In(1)   The bus writes `word`. Only while `accepting`, and not while `unpacking`.
    word         : In(32)  Four pixels, low byte first. Those after a frame's last are ignored.
    accepting    : Out(1)  The frame buffer takes pixels.
    unpacking    : Out(1)  Pixels of the last `word` remain.
    frame_tick   : Out(1)  Pulse: the engine gets a frame.
    event_taken  : Out(1)  Pulse: a pixel is accepted.
    frame_lost   : Out(1)  Pulse: a pixel with `first` has discarded an incomplete frame.
    clock_enable : Out(1)  Clock enable of the domain `PIXELS`.
    """

    EVENT_LAYOUT = PIXEL

    def _get_members(self) -> dict[str, wiring.Member]:
        return {
            "shape": In(get_shape_layout(self._config)),
            "table_write": In(get_table_write_layout(self._config)),
            "word_valid": In(1),
            "word": In(PIXELS_PER_WORD * PIXEL_BITS),
            **dict.fromkeys(("accepting", "unpacking", "frame_lost", "clock_enable"), Out(1)),
        }

    @staticmethod
    def get_source_pins(config: Config) -> dict[str, wiring.Member]:
        return {"stream": Out(StreamPort.PINS)} if config.ports else {}

    @staticmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        return {"frame_tick": Out(1), "event_taken": Out(1)}

    @staticmethod
    def create_source(config: Config) -> wiring.Component | None:
        return PixelPort() if config.ports else None

    def get_clock_enables(self) -> dict[str, Value]:
        return {PIXELS: self.clock_enable}

    def bind_registers(self, m: Module, registers: RegisterFile, write_protect: Value) -> None:
        pixels, flags = registers.pixels, registers.pending.hw_write_data
        m.d.comb += [
            pixels.wait.eq(self.unpacking),
            pixels.write_protect.eq(~self.accepting),
            self.word_valid.eq(pixels.written),
            self.word.eq(pixels.sw_write_data.word),
            registers.status.hw_write_data.tick_waiting.eq(
                self.running & (self.unpacking | ~self.accepting)
            ),
            flags.window.eq(self.frame_tick),
            flags.lost_event.eq(self.frame_lost),
            registers.counters_events.hw_write_data.eq(self.event_taken),
            registers.counters_lost.hw_write_data.eq(self.frame_lost),
            registers.counters_frames.hw_write_data.eq(self.frame_tick),
        ]

    def bind_network(self, m: Module, registers: RegisterFile, network: NetworkInput) -> Value:
        for (name, _), size in zip(self.shape.shape(), network.shape, strict=True):
            m.d.comb += self.shape[name].eq(size)
        m.d.comb += [
            self.table_write.valid.eq(network.row_valid),
            self.table_write.level.eq(network.row_index),
            self.table_write.values.eq(network.row),
            self.settings_valid.eq(network.loaded),
        ]
        return network.loaded

    def elaborate(self, platform: object) -> Module:
        m, tensor = Module(), self.tensor
        writer, buffer = ImageWriter(self._config), TensorBuffer(self._config)
        m.submodules.writer = DomainRenamer(PIXELS)(ResetInserter(self.clear)(writer))
        m.submodules.buffer = DomainRenamer(PIXELS)(buffer)
        wiring.connect(m, wiring.flipped(tensor.frames), buffer.frames)
        self._connect_pixel_sources(m, writer)

        offering = add_wire(m, "offering", writer.complete & tensor.ready & self.running)
        m.d[PIXELS] += tensor.valid.eq(offering & ~tensor.valid)
        with m.If(tensor.valid | self.clear):
            m.d[PIXELS] += tensor.activity.eq(Mux(self.clear, 0, writer.activity))
        enables = [self.clear, self.table_write.valid, self.word_valid, self.unpacking]
        enables += [writer.valid, writer.write.valid, offering, tensor.valid, buffer.reading]
        m.d.comb += [
            writer.shape.eq(self.shape),
            writer.table_write.eq(self.table_write),
            writer.release.eq(tensor.valid),
            buffer.write.eq(writer.write),
            self.accepting.eq(self.running & ~writer.full & ~tensor.locked),
            self.frame_tick.eq(tensor.valid),
            self.event_taken.eq(writer.valid),
            self.frame_lost.eq(writer.discarded),
            self.clock_enable.eq(Cat(enables).any()),
            self.active_enable.eq(writer.valid if self._config.counters else 0),
        ]
        return m

    def _connect_pixel_sources(self, m: Module, writer: ImageWriter) -> None:
        """Select the pixels of a bus word, one a cycle, or else those of `events`."""
        held_word = Signal.like(self.word, reset_less=True)
        pixels_left = Signal(range(PIXELS_PER_WORD + 1))
        m.d.comb += self.unpacking.eq(pixels_left.any())
        with m.If(self.unpacking):
            m.d.comb += [writer.valid.eq(self.accepting), writer.pixel.value.eq(held_word)]
            m.d[PIXELS] += held_word.eq(held_word[PIXEL_BITS:])
            m.d[PIXELS] += pixels_left.eq(Mux(self.accepting, pixels_left - 1, 0))
        with m.Else():
            m.d.comb += [
                self.events.ready.eq(self.accepting),
                writer.valid.eq(self.events.valid & self.accepting),
                writer.pixel.eq(self.events.payload),
            ]
        with m.If(self.word_valid):
            m.d[PIXELS] += [held_word.eq(self.word), pixels_left.eq(PIXELS_PER_WORD)]
