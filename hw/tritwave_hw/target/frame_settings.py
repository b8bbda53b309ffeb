"""The frame buffer's run-time settings: their layout and limits."""

from fractions import Fraction

from amaranth.lib import data

from tritwave_sw.errors import InputError
from tritwave_sw.frames.builder import View

from ..config import Config
from .geometry import TILE, ceil_div

SENSOR_BITS = 12  # of an event's coordinate
MIN_PERIOD = 2  # timer cycles per frame


def count_grid_bits(config: Config) -> int:
    """Return the width of the grid's sizes and offsets: 10 by default, and enough for any grid."""
    return max(config.sensor_bits - 2, (2 * max(config.width, config.height)).bit_length())


def get_settings_layout(config: Config) -> data.StructLayout:
    grid_fields = "offset_x", "offset_y", "grid_width", "grid_height"
    return data.StructLayout(
        {
            **dict.fromkeys(("left", "top"), config.sensor_bits),
            **dict.fromkeys(("width", "height"), config.sensor_bits + 1),
            **dict.fromkeys(("flip_x", "flip_y", "downsample", "sensor"), 1),
            **dict.fromkeys(grid_fields, count_grid_bits(config)),
            **dict.fromkeys(("shift", "on_sum", "off_sum"), 3),
            **dict.fromkeys(("frames", "stride"), 8),
        }
    )


def check_settings(config: Config, view: View, period: Fraction, uses_sensor: bool) -> None:
    """Raise `InputError` if `config` is too small for `view`, or for `period` cycles a frame."""
    if not (uses_sensor or config.host_tiles):
        raise InputError("the host cannot write frames to a core with host_tiles = false")
    last_x, last_y = view.left + view.width - 1, view.top + view.height - 1
    requirements = {
        "sensor_bits": (max(last_x, last_y), f"a crop that ends at x = {last_x} and y = {last_y}"),
        "period_bits": (int(period), f"a frame period of {int(period):,} cycles"),
        "fraction_bits": (period.denominator, f"a frame period of {period} cycles"),
    }
    for name, (value, subject) in requirements.items():
        if (bit_count := value.bit_length()) > (actual := getattr(config, name)):
            raise InputError(f"{subject} needs {name} = {bit_count}, and the core has {actual}")


def count_tiles(config: Config) -> tuple[int, int]:
    """Return the row and column count of tiles in the largest frame."""
    return ceil_div(config.height, TILE), ceil_div(config.width, TILE)


def uses_sweep(config: Config) -> bool:
    """Return whether frames are encoded by a sweep at each tick, instead of at each event."""
    return config.ram_ports == 1 or config.is_serial


def count_sweep_cycles(config: Config) -> int:
    """Return the cycles by which a sweep delays each tick: two for each row of each tile."""
    row_count, column_count = count_tiles(config)
    return 2 * TILE * row_count * column_count if uses_sweep(config) else 0
