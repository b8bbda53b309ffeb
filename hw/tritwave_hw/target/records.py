"""The records of a memory image: their types, headers and row layouts."""

from enum import Enum

from amaranth import signed
from amaranth.lib import data

from tritwave_sw.ir.image import PIXEL_LEVELS

from ..config import Config
from .audio import count_audio_rows
from .descriptor import descriptor_layout
from .geometry import ceil_div
from .polynomial import polynomial_layout
from .prototypes import get_max_prototype_rows
from .quantised import get_scale_layout, get_state_weight_layout, get_table_depths
from .weight_packing import word_bits

WORD_BITS = 32  # of an image word and of a register


class Record(Enum):
    DESCRIPTORS = 0
    WEIGHTS = 1
    THRESHOLDS = 2  # with the quantised operators, a `ChannelTable`
    POLYNOMIAL = 3  # or the rows of the image or audio front end, of one word each
    REJECTION = 4  # a row for each `rejection` register, then the prototype head's rows
    END = 5


HEADER = data.StructLayout({"record": Record, "unit": 13, "rows": 16})


def thresholds_layout(config: Config) -> data.StructLayout:
    return data.StructLayout({"lo": signed(config.sum_bits), "hi": signed(config.sum_bits)})


def count_channel_row_bits(config: Config) -> int:
    """Return the width of a row of a `THRESHOLDS` record."""
    if config.is_quantised:
        return max(get_scale_layout(config).size, get_state_weight_layout(config).size)
    return thresholds_layout(config).size


def weight_row_bits(config: Config) -> int:
    """Return the width of a weight RAM. In a serial core, a row can also be one threshold."""
    has_thresholds = config.is_serial and config.runs_ternary
    return max(word_bits(config), config.sum_bits if has_thresholds else 0)


def row_bits(config: Config) -> list[int]:
    """Return the width of a row, indexed by record code."""
    widths = {
        Record.DESCRIPTORS: descriptor_layout(config).size,
        Record.WEIGHTS: weight_row_bits(config),
        Record.THRESHOLDS: count_channel_row_bits(config),
        Record.POLYNOMIAL: polynomial_layout(config).size if config.runs_ternary else WORD_BITS,
        Record.REJECTION: WORD_BITS,
    }
    return _index_by_code(widths)


def get_max_row_counts(config: Config) -> list[int]:
    """Return the maximum row count of a record, indexed by record code."""
    wake_word_count = ceil_div(config.total_classes, WORD_BITS)
    frontend_row_counts = {
        "events": 1 if config.bins else 0,
        "image": PIXEL_LEVELS,
        "audio": count_audio_rows(config),
    }
    table_depth = max(get_table_depths(config).values())
    row_counts = {
        Record.DESCRIPTORS: config.layers,
        Record.WEIGHTS: config.weight_depth,
        Record.THRESHOLDS: table_depth if config.is_quantised else config.threshold_depth,
        Record.POLYNOMIAL: frontend_row_counts[config.frontend],
        Record.REJECTION: 2 + wake_word_count + get_max_prototype_rows(config),
    }
    return _index_by_code(row_counts)


def _index_by_code(values: dict[Record, int]) -> list[int]:
    return [values[Record(code)] for code in range(Record.END.value)]
