"""The enumeration of a layer's output pixels in a serial core."""

from amaranth import Module, Mux
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import descriptor_layout
from ..domains import ENGINE
from ..lib.bits import add_wire
from .layouts import get_block_layout


class RasterScanner(wiring.Component):
    """Emits every block of a layer in raster order, from the cycle after `start`.

    It is two counters, where `Scanner` has a bit for each row and column so that it can skip.

    Ports:
        layer  : In(descriptor)  The current layer. Stable while `busy`.
        start  : In(1)           Starts a scan. Allowed only while `busy` is low.
        blocks : Out(stream)     Block coordinates, with back-pressure.
        busy   : Out(1)          Some blocks remain.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "start": In(1),
                "blocks": Out(stream.Signature(get_block_layout(config))),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, blocks, block = Module(), self.blocks, self.blocks.payload
        next_y, next_x = add_wire(m, "next_y", block.y + 1), add_wire(m, "next_x", block.x + 1)
        is_last_row = add_wire(m, "is_last_row", next_y == self.layer.y.outputs)
        is_last_column = add_wire(m, "is_last_column", next_x == self.layer.x.outputs)
        with m.If(self.start):
            m.d[ENGINE] += self.busy.eq(1)
        with m.If(blocks.valid & blocks.ready):
            m.d[ENGINE] += block.x.eq(Mux(is_last_column, 0, next_x))
            with m.If(is_last_column):
                m.d[ENGINE] += block.y.eq(Mux(is_last_row, 0, next_y))
                m.d[ENGINE] += self.busy.eq(~is_last_row)
        m.d.comb += blocks.valid.eq(self.busy)
        return m
