"""The conversion of the engine's output stream to cells."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.detection import LOGIT_RANGE

from ....config import Config
from ...engine.engine import get_score_layout
from ...lib.bits import add_wire
from .layouts import RANGES, get_cell_layout


class CellCollector(wiring.Component):
    """Saturates each class's five values, and emits them as one cell in the next cycle.

    After a map it emits a flush: a row and one more cell of the lowest logit, which push the map's
    last row through the `PeakFinder`. Cells are at least two cycles apart. There is no
    back-pressure, and the next map must not start before `done`.

    score : In(score_layout)  The output map.
    cell  : Out(cell_layout)  The cells, in raster order and then in class order.
    done  : Out(1)            High with the last cell of the flush.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "score": In(get_score_layout(config)),
                "cell": Out(get_cell_layout(config)),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, score, cell = Module(), self.score, self.cell
        channel = Signal(range(len(RANGES)))
        is_last_channel = add_wire(m, "is_last_channel", channel == len(RANGES) - 1)
        last_class, last_x = Signal.like(cell.class_index), Signal.like(cell.x)
        flushing, past_flush_row = Signal(), Signal()
        m.d.sync += cell.valid.eq(score.valid & is_last_channel)
        with m.If(score.valid):
            m.d.sync += channel.eq(Mux(is_last_channel, 0, channel + 1))
            for index, (name, bounds) in enumerate(RANGES.items()):
                with m.If(channel == index):
                    m.d.sync += cell.values[name].eq(_saturate(score.value, *bounds))
            with m.If(channel == 0):
                next_class = Mux(score.index == 0, 0, cell.class_index + 1)
                m.d.sync += [cell.class_index.eq(next_class), cell.y.eq(score.y)]
                m.d.sync += cell.x.eq(score.x)
            with m.If(score.last):
                m.d.sync += [flushing.eq(1), last_class.eq(cell.class_index), last_x.eq(cell.x)]

        is_last_class = add_wire(m, "is_last_class", cell.class_index == last_class)
        m.d.comb += self.done.eq(cell.valid & past_flush_row & is_last_class)
        with m.If(self.done):
            m.d.sync += [flushing.eq(0), past_flush_row.eq(0)]
        with m.If(flushing & ~cell.valid):
            m.d.sync += [cell.valid.eq(1), cell.values.logit.eq(LOGIT_RANGE[0])]
            m.d.sync += cell.class_index.eq(Mux(is_last_class, 0, cell.class_index + 1))
            with m.If(is_last_class & (cell.x == last_x)):
                in_flush_row = Signal()
                m.d.sync += [cell.x.eq(0), cell.y.eq(cell.y + 1)]
                m.d.sync += [in_flush_row.eq(~in_flush_row), past_flush_row.eq(in_flush_row)]
            with m.Elif(is_last_class):
                m.d.sync += cell.x.eq(cell.x + 1)
        return m


def _saturate(value: Value, low: int, high: int) -> Value:
    return Mux(value < low, low, Mux(value > high, high, value))
