"""The formats of the image front end's pixels and of its table."""

from amaranth.lib import data

from tritwave_sw.ir.image import MAX_TABLES

from ..config import Config

PIXEL_BITS = 8
PIXELS_PER_WORD = 4  # in a write of the register `pixels`
# The low bits of a transfer on the stream port. `first` marks the start of a frame.
PIXEL = data.StructLayout({"value": PIXEL_BITS, "first": 1})


def get_table_layout(config: Config) -> data.ArrayLayout:
    """Return the layout of the table's row for one pixel level: the value for each channel.

    A channel beyond the entries uses any of them.
    """
    return data.ArrayLayout(config.input_bits, min(config.frames, MAX_TABLES))
