"""The exporter, which writes each window to system memory."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import count_tiles, get_settings_layout
from ....target.geometry import TILE
from ...domains import ENGINE
from ...lib.bits import add_wire, build_mux
from ...lib.layouts import get_frame_port_signature
from ...memory_port import WORD_ADDRESS_BITS, MemoryPortSignature
from .settings import get_frame_size


class Exporter(wiring.Component):
    """Writes one word per tile, ordered by frame (oldest first), tile row and tile column.

    A word takes two cycles plus the latency of `memory`, or 32 with a read port for single pixels.
    All registers are in the domain `ENGINE`.

    settings     : In(settings)  The frame size and the window length.
    base_address : In(30)  Word address of the first tile, sampled on `start`.
    start        : In(1)   Starts an export. Ignored while `busy`.
    grant        : In(1)   The exporter owns `frames`.
    frames       : Out(frame_port)           The frame buffer's read port.
    memory       : Out(MemoryPortSignature)  The writes.
    busy         : Out(1)  An export is in progress.
    done         : Out(1)  Pulse: the last word has been written.
    error        : Out(1)  Pulse: a write failed, which aborts the export.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "settings": In(get_settings_layout(config)),
                "base_address": In(WORD_ADDRESS_BITS),
                "start": In(1),
                "grant": In(1),
                "frames": Out(get_frame_port_signature(config)),
                "memory": Out(MemoryPortSignature()),
                **dict.fromkeys(("busy", "done", "error"), Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, request, memory = Module(), self.frames.request, self.memory
        row_count, column_count = count_tiles(self._config)
        height, width = get_frame_size(self.settings)
        tile_x, tile_y = Signal(range(column_count + 1)), Signal(range(row_count + 1))
        frame_index = Signal(range(self._config.frames + 1))
        is_last = Cat(
            add_wire(m, "last_column", (tile_x + 1) * TILE >= width),
            add_wire(m, "last_row", (tile_y + 1) * TILE >= height),
            add_wire(m, "last_frame", frame_index + 1 == self.settings.frames),
        )
        words = [Cat(row.as_value()[: 2 * TILE] for row in pixels) for pixels in self.frames.pixels]
        tile_word = add_wire(m, "tile_word", build_mux(frame_index, words))
        pixel_index = Signal(range(TILE * TILE if self._config.is_serial else 1))

        with m.FSM(domain=ENGINE) as fsm:
            with m.State("IDLE"), m.If(self.start):
                m.d[ENGINE] += Cat(pixel_index, tile_x, tile_y, frame_index).eq(0)
                m.d[ENGINE] += memory.address.eq(self.base_address)
                m.next = "READ"
            with m.State("READ"), m.If(self.grant):
                m.d.comb += request.rows.eq(-1)
                m.next = "CAPTURE"
            with m.State("CAPTURE"):
                m.d[ENGINE] += memory.data.eq(Cat(memory.data[len(tile_word) :], tile_word))
                m.d[ENGINE] += pixel_index.eq(pixel_index + 1)
                with m.If(pixel_index.all()):
                    m.next = "WRITE"
                with m.Else():
                    m.next = "READ"
            with m.State("WRITE"):
                m.d.comb += memory.valid.eq(1)
                with m.If(memory.done & (memory.error | is_last.all())):
                    m.d.comb += [self.error.eq(memory.error), self.done.eq(~memory.error)]
                    m.next = "IDLE"
                with m.Elif(memory.done):
                    m.d[ENGINE] += memory.address.eq(memory.address + 1)
                    for level, counter in enumerate((tile_x, tile_y, frame_index)):
                        with m.If(is_last[:level].all()):
                            m.d[ENGINE] += counter.eq(Mux(is_last[level], 0, counter + 1))
                    m.next = "READ"
        m.d.comb += [
            request.y.eq(tile_y * TILE | pixel_index[2:]),
            request.x.eq(tile_x * TILE | pixel_index[:2]),
            request.columns.eq((1 << TILE) - 1),
            self.busy.eq(~fsm.ongoing("IDLE")),
        ]
        return m
