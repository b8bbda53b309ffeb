"""The layer descriptor, which configures the engine for one layer. See docs/image.md."""

from enum import Enum

from amaranth.hdl import ShapeLike
from amaranth.lib import data

from ..config import Config
from .geometry import BANKS, ceil_div
from .quantised import get_quantised_fields

MAX_FIELD = 6  # the largest receptive field, in rows or columns, of a skippable block
MAX_SKIP_PITCH = 4
PART_BITS = 16  # a serial core stores and fetches a descriptor in parts of this width

# The fields that have no bits in a serial core, at any level of the descriptor.
_PARALLEL_FIELDS = frozenset(
    {
        *("packing", "row_words", "field", "has_occupancy", "skip"),
        *("rows", "columns", "slices", "taps", "gather", "by_tap", "max_levels", "dual_output"),
        *("tile_word_mask", "reload", "first_unit", "last_split", "split_rows"),
    }
)


class Source(Enum):
    FRAMES = 0
    MAP = 1
    FEATURE_FIFO = 2


class Sink(Enum):
    MAP = 0
    FEATURE_FIFO = 1
    SCORES = 2


def count_patch_rows(config: Config) -> int:
    return 1 if config.is_serial else BANKS


def count_patch_columns(config: Config) -> int:
    """Return the widest patch: that of eight parallel pixels' kernels, one tile, or one pixel."""
    if config.is_serial:
        return 1
    return 6 if config.spread and config.slices == 8 else 4


def descriptor_layout(config: Config) -> data.StructLayout:
    def create_layout(fields: dict[str, ShapeLike]) -> data.StructLayout:
        omitted = _PARALLEL_FIELDS if config.is_serial else ()
        return data.StructLayout({k: 0 if k in omitted else shape for k, shape in fields.items()})

    size = range(config.extent + 1)
    offset = range(config.max_offset + 1) if config.max_offset else size
    words = range(config.map_depth + 1)
    max_ring_planes = config.planes if config.taps > 1 else 0
    channels = range(max(config.channels, config.classes, config.frames) + 1)
    input_channels = range(config.frames + 1) if config.is_serial else channels  # of layer 1 only
    addresses = {"packing": range(4), "base": words, "row_words": words, "plane_words": words}
    # All distances are in input pixels. A block is the outputs that one micro-op sequence gives.
    axis = create_layout(
        {
            "inputs": size,
            "outputs": size,
            "pad": offset,
            "pitch": offset,  # from block to block
            "pool_step": offset,  # between micro-ops within a pooling window
            "pool_last": offset,
            "tap_step": offset,  # between micro-ops within a gathered kernel
            "tap_last": offset if config.max_offset else range(2 * config.extent),
            "field": range(MAX_FIELD + 1),  # a block's receptive field, if `skip`
        }
    )
    return create_layout(
        {
            "source": Source,
            "sink": Sink,
            "input": create_layout({"channels": input_channels, **addresses}),
            "output": create_layout({"channels": channels, **addresses}),
            "y": axis,
            "x": axis,
            "last_group": range(config.planes + 1),
            # A persistent output advances by `ring_step` planes per window, in a ring buffer.
            "ring_step": range(max_ring_planes + 1),
            "ring_planes": range(max_ring_planes + 1),
            "warm_up_count": range(
                config.past_windows + 1
            ),  # warm-up windows before the input is valid
            "has_occupancy": 1,  # the input has an occupancy bitmap; empty pixels may be unwritten
            "skip": 1,
            # Operand routing.
            "rows": BANKS,
            "columns": count_patch_columns(config),
            "slices": config.slices,
            "taps": config.patch_taps,
            "gather": 1,  # each micro-op loads one pixel, into the next of `taps`
            "by_tap": 1,  # a slice takes all channels of one tap, not some channels of all taps
            # Accumulation and pooling.
            "max_levels": 3,
            "max_pool": 1,
            "dual_output": 1,  # the two halves of a unit compute two adjacent outputs
            # Weights. A set is the weight tile that the units hold at one time.
            "tile_word_mask": config.slices,  # a mask of the words in a set
            "reload": 1,  # a sum takes several sets
            "pool_first": int(config.has_partial_sums),  # a set serves a pooling window
            "words_per_channel": range(config.weight_depth + 1),
            "first_unit": range(config.units + 1),
            # A classifier too large for one unit is split along an axis, `pitch` inputs per unit.
            "last_split": range(max(config.units, 2)),
            "split_rows": 1,
            **({"quiet": 1} if config.is_serial else {}),  # a sum of 0 gives the trit 0
            **(get_quantised_fields(config) if config.is_quantised else {}),
        }
    )


def count_descriptor_parts(config: Config) -> int:
    return ceil_div(descriptor_layout(config).size, PART_BITS)
