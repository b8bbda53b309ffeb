"""Incremental counting of each window's non-zero trits."""

from itertools import pairwise

from amaranth import Cat, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import count_tiles
from ....target.geometry import TILE
from ....target.polynomial import count_polynomial_channels
from ...cells.ram import Ram
from ...domains import MAIN
from ...lib.bits import add_register, add_wire, build_mux
from ..interface import get_activity_range
from .ring import get_update_layout


def get_delta_shape(config: Config) -> Shape:
    """Return the shape of the change in activity that one event, tile or row can cause."""
    return signed((TILE * max(TILE, count_polynomial_channels(config))).bit_length() + 1)


def count_nonzero_trits(m: Module, name: str, trits: Value) -> Signal:
    """Return the number of non-zero 2-bit codes in `trits`."""
    terms = list(add_wire(m, f"{name}_mask", Cat(trits[::2]) | Cat(trits[1::2])))
    while len(terms) > 1:
        terms = [*terms[2:], terms[0] + terms[1]]
    return add_wire(m, name, terms[0][: (len(trits) // 2).bit_length()])


class ActivityCounter(wiring.Component):
    """Accumulates the open frame's count, and a moving sum over the closed frames.

    delta        : In(signed)  This cycle's change in the open frame's count.
    frame_count  : In(range)   The number of frames in a window.
    close_frame  : In(1)       Closes the open frame, including this cycle's `delta`.
    close_window : In(1)       With `close_frame`: updates `activity`.
    all_open     : In(1)       The open count covers a whole window, as in `Ring`.
    activity     : Out(range)  The last window's count, from the cycle after `close_window`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "delta": In(get_delta_shape(config)),
                "frame_count": In(range(config.frames + 1)),
                **dict.fromkeys(("close_frame", "close_window", "all_open"), In(1)),
                "activity": Out(get_activity_range(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config = Module(), self._config
        pixel_count = config.height * config.width
        open_count = Signal(range(max(count_polynomial_channels(config), 1) * pixel_count + 1))
        counts = [
            Signal(range(pixel_count + 1), name=f"count{age}") for age in range(config.frames)
        ]
        total = Signal.like(self.activity)
        next_count = add_wire(m, "next_count", (open_count + self.delta)[: len(open_count)])
        oldest_count = add_wire(
            m, "oldest_count", build_mux(self.frame_count, [counts[0], *counts])
        )
        retained = add_wire(m, "retained", Mux(self.all_open, 0, total - oldest_count))
        next_total = add_wire(m, "next_total", (retained + next_count)[: len(total)])
        with m.If(self.close_frame):
            m.d.sync += [open_count.eq(0), total.eq(next_total), counts[0].eq(next_count)]
            m.d.sync += [older.eq(newer) for newer, older in pairwise(counts)]
        with m.Elif(self.delta.any()):
            m.d.sync += open_count.eq(next_count)
        with m.If(self.close_window):
            m.d.sync += self.activity.eq(next_total)
        return m


class TileCounter(wiring.Component):
    """Computes the change in activity that a tile from the host causes, one cycle later.

    It stores each tile's count, because a second write to a tile replaces its pixels.

    tile       : In(update)   The host's tile. Writes must be at least two cycles apart.
    tile_valid : In(1)        The open frame already has a tile at these coordinates.
    delta      : Out(signed)  The change in the number of non-zero trits; 0 unless `busy`.
    busy       : Out(1)       High in the cycle after a write.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        inputs = {"tile": In(get_update_layout(config)), "tile_valid": In(1)}
        super().__init__({**inputs, "delta": Out(get_delta_shape(config)), "busy": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m, tile = Module(), self.tile
        row_count, column_count = count_tiles(self._config)
        width = (TILE * TILE).bit_length()
        m.submodules.ram = ram = Ram(row_count * column_count, width, write=MAIN, read=MAIN)
        nonzero_count = count_nonzero_trits(m, "nonzero_count", tile.pixels)
        new_count = add_register(m, MAIN, "new_count", nonzero_count, tile.valid)
        replaces_tile = add_register(m, MAIN, "replaces_tile", self.tile_valid, tile.valid)
        old_count = add_wire(m, "old_count", Mux(replaces_tile, ram.read_data, 0))
        m.d.sync += self.busy.eq(tile.valid)
        m.d.comb += [
            ram.read_enable.eq(tile.valid & self.tile_valid),
            ram.read_address.eq(tile.y * column_count + tile.x),
            ram.write_enable.eq(self.busy),
            ram.write_address.eq(add_register(m, MAIN, "address", ram.read_address, tile.valid)),
            ram.write_data.eq(new_count),
            self.delta.eq(Mux(self.busy, new_count - old_count, 0)),
        ]
        return m
