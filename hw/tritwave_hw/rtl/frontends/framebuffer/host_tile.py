"""Tiles that the host writes in place of sensor events."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import get_settings_layout
from ....target.geometry import TILE
from ...domains import MAIN
from ...lib.bits import add_register, add_wire, build_mux, build_thermometer_code
from .addressing import get_row_layout
from .ring import ROW_BITS, get_update_layout
from .settings import get_frame_size

HOST_TILE = data.StructLayout({"y": 8, "x": 8, "pixels": 2 * TILE * TILE})


def get_host_row_layout(config: Config) -> data.StructLayout:
    """Return the layout of a write of `trits` to the tile row `position`."""
    trits = data.ArrayLayout(2, TILE)
    return data.StructLayout({"valid": 1, "position": get_row_layout(config), "trits": trits})


class HostTilePort(wiring.Component):
    """Validates a tile, and converts it to an update of the open frame with zero latency.

    settings : In(settings)   The frame size and the input mode.
    enable   : In(1)          The frame buffer can accept a tile.
    tile     : In(HOST_TILE)  Tile coordinates and pixels.
    write    : In(1)          Writes `tile`. It requires `allowed`.
    allowed  : Out(1)         `enable`, the sensor is off, the tile starts inside the frame, and
                              no pixel has the illegal code 3.
    update   : Out(update)    The tile, with zeros for the pixels outside the frame.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {
                "settings": In(get_settings_layout(config)),
                "enable": In(1),
                "tile": In(HOST_TILE),
                "write": In(1),
                "allowed": Out(1),
                "update": Out(get_update_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, tile, use_sensor = Module(), self.tile, self.settings.sensor
        height, width = get_frame_size(self.settings)
        height, width = add_wire(m, "frame_height", height), add_wire(m, "frame_width", width)
        outside = add_wire(m, "outside", (tile.y * TILE >= height) | (tile.x * TILE >= width))
        illegal_code = add_wire(m, "illegal_code", (tile.pixels[::2] & tile.pixels[1::2]).any())
        # A tile at the frame's edge may have pixels outside it, which must not count as activity.
        row_mask, column_mask = (
            add_wire(
                m, name, Mux(index == size >> 2, build_thermometer_code(size[:2], TILE), -1)[:TILE]
            )
            for name, index, size in (("row_mask", tile.y, height), ("column_mask", tile.x, width))
        )
        inside = Cat((row & column).replicate(2) for row in row_mask for column in column_mask)
        pixel_mask = add_wire(m, "pixel_mask", inside)
        m.d.comb += [
            self.allowed.eq(self.enable & ~use_sensor & ~outside & ~illegal_code),
            self.update.valid.eq(self.write),
            self.update.y.eq(tile.y),
            self.update.x.eq(tile.x),
            self.update.rows.eq(-1),
            self.update.columns.eq(-1),
            self.update.pixels.eq(Mux(use_sensor, 0, tile.pixels & pixel_mask)),
        ]
        return m


class TileSerialiser(wiring.Component):
    """Emits the four rows of a tile in the four cycles after it.

    A new tile replaces one in progress. That loses no row, because tiles with different coordinates
    are at least two bus transfers, or four cycles, apart.

    tile : In(update)     The host's tile.
    row  : Out(host_row)  Its rows.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(
            {"tile": In(get_update_layout(config)), "row": Out(get_host_row_layout(config))}
        )

    def elaborate(self, platform: object) -> Module:
        m, tile, position = Module(), self.tile, self.row.position
        pixels, y, x = (
            add_register(m, MAIN, f"held_{name}", tile[name], tile.valid)
            for name in ("pixels", "y", "x")
        )
        row_index, busy = Signal(range(TILE)), Signal()
        with m.If(tile.valid):
            m.d.sync += [row_index.eq(0), busy.eq(1)]
        with m.Elif(busy):
            m.d.sync += [row_index.eq(row_index + 1), busy.eq(row_index != TILE - 1)]
        rows = [pixels.word_select(index, ROW_BITS) for index in range(TILE)]
        m.d.comb += [
            self.row.valid.eq(busy),
            self.row.trits.eq(build_mux(row_index, rows)),
            position.row.eq(row_index),
            position.y.eq(y),
            position.x.eq(x),
        ]
        return m
