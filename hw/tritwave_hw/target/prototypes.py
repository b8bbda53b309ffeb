"""The prototype head's widths, cycle counts and image rows. See docs/prototype-head.md."""

from enum import Enum
from typing import TYPE_CHECKING

from amaranth.lib import data

from tritwave_sw.errors import InputError
from tritwave_sw.ir.prototypes import FRACTION_BITS, MAX_OFFSET

if TYPE_CHECKING:
    from ..config import Config

MAX_CLASSES = 256  # built-in and learned
MAX_EXAMPLE_WINDOWS = 255
_MAX_ROWS = 65_000  # leaves room for the `rejection` registers in the same record


class RowKind(Enum):
    SETTINGS = 0  # also empties the table, and selects entry 0
    OFFSET = 1
    VALUE = 2  # the selected entry's next channel
    COUNT = 3  # completes the selected entry, and selects the next


ROW = data.StructLayout({"payload": 30, "kind": RowKind})
SETTINGS = data.StructLayout(
    {
        "has_embedding": 1,
        "layer": 6,  # the last hidden layer
        "last_channel": 10,  # of that layer
        "first_class": 8,  # the class index of entry 0
        "shift": 3,
    }
)


def get_prototype_bits(config: Config) -> int:
    return config.embedding_bits + FRACTION_BITS


def get_score_bits(config: Config) -> int:
    """Return the width of the head's scores.

    With learned classes, the lowest value marks an empty entry. It is below every learned score,
    and more than the largest `min_margin` below every built-in one.
    """
    if not config.learned_classes:
        return config.score_bits
    max_distance = (config.channels << get_prototype_bits(config)) - 1
    return 1 + max(config.score_bits, MAX_OFFSET.bit_length() + 1, max_distance.bit_length())


def get_max_prototype_rows(config: Config) -> int:
    """Return the row count of the settings, the offset and a full table."""
    return config.learned_classes and 2 + config.learned_classes * (config.channels + 1)


def count_scoring_cycles(config: Config, channel_count: int, used_count: int) -> int:
    """Return the cycles from the last built-in score to the last score, without host accesses."""
    return config.learned_classes + used_count * (channel_count + 2)


def count_merge_cycles(channel_count: int) -> int:
    return 2 * channel_count


def validate_prototype_config(config: Config) -> None:
    """Raise `InputError` if the head of `config` exceeds the registers or the image format."""
    subject = f"learned_classes = {config.learned_classes}"
    if not config.engine:
        raise InputError(f"{subject} needs engine = true")
    if config.total_classes > MAX_CLASSES:
        raise InputError(f"{subject} and classes = {config.classes} exceed {MAX_CLASSES} in total")
    if (row_count := get_max_prototype_rows(config)) > _MAX_ROWS:
        raise InputError(
            f"{subject} with channels = {config.channels} needs {row_count} image rows, and the "
            f"limit is {_MAX_ROWS}"
        )
    if (score_bits := get_score_bits(config)) > 32:
        raise InputError(
            f"{subject} with embedding_bits = {config.embedding_bits} and channels = "
            f"{config.channels} needs scores of {score_bits} bits, and the limit is 32"
        )
