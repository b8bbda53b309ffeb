"""The coordinates of pixels and tile rows in a frame, and their RAM addresses."""

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data

from ....config import Config
from ....target.frame_settings import count_tiles, uses_sweep
from ....target.geometry import TILE


def count_access_pixels(config: Config) -> int:
    """Return the adjacent pixels of a tile's row that an encoder reads and writes together.

    A single pixel takes the least energy. A core without clock gates is for an FPGA, where narrow
    words and write lanes would waste block RAM.
    """
    return 1 if config.clock_gating and not uses_sweep(config) else TILE


def get_row_layout(config: Config) -> data.StructLayout:
    """Return the layout of the coordinates of one `row` of tile (`y`, `x`)."""
    row_count, column_count = count_tiles(config)
    return data.StructLayout({"row": range(TILE), "x": range(column_count), "y": range(row_count)})


def get_request_layout(config: Config) -> data.StructLayout:
    """Return the layout of an access to the pixel in one `column` of the tile row `position`."""
    return data.StructLayout(
        {"valid": 1, "position": get_row_layout(config), "column": range(TILE)}
    )


def add_request(m: Module, config: Config, valid: Value, y: Value, x: Value) -> data.View:
    """Return a wire with the request for the pixel (`y`, `x`) of a frame."""
    request = Signal(get_request_layout(config), name="pixel_request")
    m.d.comb += [
        request.valid.eq(valid),
        Cat(request.position.row, request.position.y).eq(y),
        Cat(request.column, request.position.x).eq(x),
    ]
    return request


def count_tile_words(config: Config) -> int:
    """Return the depth of a RAM with one word for each tile."""
    row_count, column_count = count_tiles(config)
    return row_count * column_count


def get_tile_address(config: Config, position: data.View) -> Value:
    """Return the raster index of the tile (`position.y`, `position.x`)."""
    column_count = count_tiles(config)[1]
    return (position.y * column_count + position.x)[: (count_tile_words(config) - 1).bit_length()]


def get_row_address(config: Config, position: data.View) -> Value:
    """Return the address of `position` in a RAM with one word for each row of each tile."""
    return Cat(position.row, get_tile_address(config, position))
