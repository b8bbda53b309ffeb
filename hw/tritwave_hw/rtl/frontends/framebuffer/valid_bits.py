"""A valid bit for each tile, so that a RAM never has to be cleared."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import count_tiles
from ...lib.bits import add_wire, build_mux


class TileValidBits(wiring.Component):
    """One flip-flop per tile of the open frame.

    y, x       : In(range)  Tile coordinates.
    set_bit    : In(1)      Sets the bit of tile (y, x).
    clear      : In(1)      Clears all bits. It has priority over `set_bit`.
    is_valid   : Out(1)     The bit of tile (y, x), before this cycle's `set_bit`.
    next_bits  : Out(tiles) All bits in raster order, including this cycle's `set_bit`.
    """

    def __init__(self, config: Config) -> None:
        self._row_count, self._column_count = count_tiles(config)
        self._clock_gating = config.clock_gating
        super().__init__(
            {
                "y": In(range(self._row_count + 1)),
                "x": In(range(self._column_count + 1)),
                "set_bit": In(1),
                "clear": In(1),
                "is_valid": Out(1),
                "next_bits": Out(self._row_count * self._column_count),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, column_count = Module(), self._column_count
        column_select = add_wire(m, "column_select", (1 << self.x)[:column_count])
        set_new_bit = add_wire(m, "set_new_bit", self.set_bit & ~self.is_valid)
        # Zero unless a bit is set, so that the logic of all rows does not toggle with `x`.
        set_column = add_wire(m, "set_column", Mux(set_new_bit, column_select, 0))
        rows = [Signal(column_count, name=f"row{y}") for y in range(self._row_count)]
        next_rows = []
        for y, row in enumerate(rows):
            enable = add_wire(m, f"row{y}_enable", set_new_bit & (self.y == y))
            # Synthesis turns an OR into an enable for each bit, which is free on an FPGA but
            # prevents clock gating. The bit is known to be 0, so an XOR has the same result.
            row_data = row ^ set_column if self._clock_gating else row | column_select
            row_data = add_wire(m, f"row{y}_data", row_data)
            next_row = row | column_select & enable.replicate(column_count)
            next_rows.append(add_wire(m, f"row{y}_next", next_row))
            with m.If(self.clear):
                m.d.sync += row.eq(0)
            with m.Elif(enable):
                m.d.sync += row.eq(row_data)
        selected_row = add_wire(m, "selected_row", build_mux(self.y, rows))
        m.d.comb += [
            self.is_valid.eq((selected_row & column_select).any()),
            self.next_bits.eq(Cat(next_rows)),
        ]
        return m
