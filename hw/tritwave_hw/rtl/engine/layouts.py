"""The data structures that the engine's components exchange.

Terms of this package:

window        The frames of one inference. A "pooling window" is always named in full.
patch         The rectangle of input pixels that the multipliers take in one cycle.
group         As many consecutive channels as one memory word holds, `Config.lanes`.
plane         The memory words of one group of one feature map.
grain         `Config.write_granularity` channels, which share one write enable.
channel tile  The output channels that the units compute at the same time.
weight tile   The weights that the units hold in registers at the same time.
block         The output pixels that are written together: one, or two with dual output.
micro-op      One cycle of the array, which gives one partial sum in each unit.
"""

from amaranth import Shape
from amaranth.lib import data

from ...config import Config
from ...target.descriptor import descriptor_layout
from ..lib.bits import get_trit_layout
from ..lib.layouts import get_coordinate_shape


def get_group_shape(config: Config) -> Shape:
    return Shape.cast(descriptor_layout(config)["last_group"].shape)


def get_block_layout(config: Config) -> data.StructLayout:
    return data.StructLayout({"y": range(config.extent + 1), "x": range(config.extent + 1)})


def get_sum_step_layout(config: Config) -> data.StructLayout:
    """Return the layout of what a micro-op contributes to its block's sums."""
    return data.StructLayout(
        {
            "valid": 1,
            "accumulator_index": range(config.accumulator_count),
            # In a serial core, a sum ends with a micro-op for `lo` (1) and one for `hi` (2).
            # A quantised sum ends with one for its residual, if any, and one for its result.
            "threshold": range(3 if config.is_serial else 1),
            # Whether the accumulator starts at 0. With average pooling, it adds up all the sums.
            "first_partial": 1,
            "last_partial": 1,  # the last micro-op of a convolution output
            "last_interleaved": 1,  # no later sum shares its weights
            # Whether that output starts a new maximum, and is the last of its pooling window.
            "first_pool": 1,
            "last_pool": 1,
            "includes_zero": int(config.has_pool_scan),  # as in `POOL_POSITION`
            # The first micro-op of a digit of the weights, other than the highest.
            "next_weight_digit": int(config.is_quantised and config.weight_digits > 1),
        }
    )


def get_micro_op_layout(config: Config) -> data.StructLayout:
    return data.StructLayout(
        {
            "valid": 1,  # a patch is read; low for a threshold
            # The patch's top left pixel and its channel group.
            "y": get_coordinate_shape(config),
            "x": get_coordinate_shape(config),
            "group": get_group_shape(config),
            "tap_mask": config.patch_taps,  # the multipliers of each slice that get operands
            "age": range(config.history if config.is_quantised else 1),  # of the map, in windows
        }
    )


def get_channel_tile_layout(config: Config) -> data.StructLayout:
    layer = descriptor_layout(config)
    return data.StructLayout(
        {
            "first_channel": layer["output"].shape["channels"].shape,
            "channel_count": range(config.units + 1),
            # Channel `first_channel + k` is computed by unit `(first_unit + k) % units`.
            "first_unit": layer["first_unit"].shape,
            # The position of `first_channel` in the output feature map.
            "group": get_group_shape(config),
            "first_grain": range(config.lanes // config.write_granularity + 1),
        }
    )


def get_write_layout(config: Config) -> data.StructLayout:
    """Return the layout of a write to the feature-map memory or the feature FIFO."""
    return data.StructLayout(
        {
            "valid": 1,
            "y": range(config.extent + 1),
            "x": range(config.extent + 1),
            "group": get_group_shape(config),
            "grain_mask": config.lanes // config.write_granularity,
            "word": get_trit_layout(config.lanes),
            "nonzero": 2,  # bit k: pixel (y, x + k) has a non-zero trit in this write
        }
    )
