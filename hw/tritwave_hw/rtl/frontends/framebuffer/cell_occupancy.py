"""The record of which pixels of a window's frames are not empty, at a finer grain than tiles."""

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import count_tiles
from ....target.geometry import OPEN_WINDOWS, TILE
from ...lib.bits import add_wire, build_or_tree
from ...lib.layouts import get_occupancy_signature
from .ring import get_update_layout

_TILE_CELLS = TILE // 2  # the pitch of tiles in cells. A tile overlaps one more cell.


class CellOccupancy(wiring.Component):
    """Narrows the tiles' occupancy with a bitmap of 2 x 2 cells for each window in progress.

    Cell k holds the pixels 2k - 1 and 2k of each axis. The receptive field of a padded 3 x 3
    kernel with even pooling consists of whole cells, so for it the bitmap is exact. A bit is set
    when one of its pixels becomes non-zero, and stays set until the window has been read.

    The bitmaps are used in rotation. They have no effect if a window would need one that is still
    being read, which is from `frame_count = OPEN_WINDOWS * stride`, or with `disable`.

    frame_count  : In(8)           The number of frames in a window.
    stride       : In(8)           The number of frames from one window to the next.
    disable      : In(1)           `update.pixels` is not in use.
    update       : In(update)      A write to the open frame.
    close_frame  : In(1)           Closes the open frame, including this cycle's update.
    close_window : In(1)           With `close_frame`: it completes a window.
    tiles        : Out(occupancy)  The occupancy of the last complete window's tiles.
    occupancy    : In(occupancy)   That of its cells, without latency.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **dict.fromkeys(("frame_count", "stride"), In(8)),
                **dict.fromkeys(("disable", "close_frame", "close_window"), In(1)),
                "update": In(get_update_layout(config)),
                "tiles": Out(get_occupancy_signature(config)),
                "occupancy": In(get_occupancy_signature(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, band = Module(), self.occupancy.band
        is_open, clear, is_complete = self._add_rotation(m)
        rows = []
        for y, (written, cells) in enumerate(self._decode_update(m)):
            bitmaps = Signal(
                data.ArrayLayout(len(cells), OPEN_WINDOWS), name=f"row{y}", reset_less=True
            )
            next_row = Cat(
                Mux(clear[k], 0, bitmaps[k]) | Mux(written & is_open[k], cells, 0)
                for k in range(OPEN_WINDOWS)
            )
            with m.If(written | clear.any()):
                m.d.sync += bitmaps.eq(next_row)
            selected = [Mux(is_complete[k], bitmaps[k], 0) for k in range(OPEN_WINDOWS)]
            rows.append(add_wire(m, f"complete_row{y}", build_or_tree(selected)))

        band_cells = add_wire(m, "band_cells", _pixels_to_cells(band, len(rows)))
        columns = build_or_tree(
            [Mux(bit, row, 0) for bit, row in zip(band_cells, rows, strict=True)]
        )
        is_enabled = ~self.disable & (self.frame_count < OPEN_WINDOWS * self.stride)
        is_enabled = add_wire(m, "is_enabled", is_enabled)
        m.d.comb += self.tiles.band.eq(band)
        for name, mask in (("rows", Cat(row.any() for row in rows)), ("columns", columns)):
            pixels = Cat(bit.replicate(2) for bit in add_wire(m, f"occupied_{name}", mask))[1:]
            narrowed = getattr(self.tiles, name) & Mux(is_enabled, pixels, -1)
            m.d.comb += getattr(self.occupancy, name).eq(narrowed)
        return m

    def _add_rotation(self, m: Module) -> tuple[Value, Value, Value]:
        """Return the masks of the bitmaps that take updates, that are cleared, and that is read."""
        phase = Signal.like(self.stride)
        is_open, clear, newest, oldest = (
            Signal(OPEN_WINDOWS, name=name, init=1)
            for name in ("is_open", "clear", "newest", "oldest")
        )
        starts_window = add_wire(m, "starts_window", self.close_frame & (phase + 1 == self.stride))
        opened = add_wire(m, "opened", Mux(starts_window, newest.rotate_left(1), 0))
        m.d.sync += clear.eq(opened)
        with m.If(self.close_frame):
            m.d.sync += phase.eq(Mux(starts_window, 0, phase + 1))
            m.d.sync += is_open.eq(is_open & ~Mux(self.close_window, oldest, 0) | opened)
        with m.If(starts_window):
            m.d.sync += newest.eq(opened)
        with m.If(self.close_window):
            m.d.sync += oldest.eq(oldest.rotate_left(1))
        return is_open, clear, oldest.rotate_right(1)

    def _decode_update(self, m: Module) -> list[tuple[Value, Value]]:
        """Return, for each row of cells, whether `update` sets any of its bits, and which."""
        update, (tile_rows, tile_columns) = self.update, count_tiles(self._config)
        pixels = add_wire(m, "pixels", Mux(update.valid, update.pixels, 0))
        nonzero = add_wire(m, "nonzero", Cat(pixels[::2]) | Cat(pixels[1::2]))
        pixel_rows = [Const(0, TILE), *data.View(data.ArrayLayout(TILE, TILE), nonzero)]
        cell_rows = []  # the rows of cells that the tile overlaps
        for index in range(_TILE_CELLS + 1):
            cells = _pixels_to_cells(build_or_tree(pixel_rows[2 * index :][:2]), _TILE_CELLS + 1)
            cells = add_wire(m, f"tile_cells{index}", cells)
            shifted = (cells << update.x * _TILE_CELLS)[: _TILE_CELLS * tile_columns + 1]
            cell_rows.append((cells.any(), add_wire(m, f"new_cells{index}", shifted)))

        rows = []
        for y in range(_TILE_CELLS * tile_rows + 1):
            tile_y, index = divmod(y, _TILE_CELLS)
            is_set, cells = cell_rows[index]
            written = is_set & (update.y == tile_y)
            if index == 0 and y > 0:  # the row is also the last of the tile above
                is_above = add_wire(m, f"row{y}_above", update.y == tile_y - 1)
                written |= cell_rows[-1][0] & is_above
                cells = Mux(is_above, cell_rows[-1][1], cells)
            rows.append((add_wire(m, f"row{y}_written", written), cells))
        return rows


def _pixels_to_cells(mask: Value, cell_count: int) -> Value:
    """Return the mask of the cells that contain a pixel of `mask`."""
    return Cat(mask[max(2 * k - 1, 0) : 2 * k + 1].any() for k in range(cell_count))
