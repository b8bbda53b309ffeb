"""The descriptor fields, rows and widths that the quantised operators add. See docs/image.md."""

from enum import IntEnum

from amaranth import Const, Shape, Value, signed
from amaranth.hdl import ShapeLike
from amaranth.lib import data

from tritwave_sw.ir.quantised import MAX_DECAY, MAX_SHIFT
from tritwave_sw.ir.tensors import count_digits

from ..config import Config


class ChannelTable(IntEnum):
    """The tables with one row for each channel. The value is the `unit` of the table's record."""

    SCALES = 0
    STATE_WEIGHTS = 1


def get_value_shape(config: Config) -> Shape:
    """Return the shape that holds any value of a layer's input, signed or not."""
    return signed(max(config.activation_bits, 0 if config.runs_ternary else config.input_bits) + 1)


def count_value_digits(config: Config) -> int:
    return count_digits(0, (1 << get_value_shape(config).width - 1) - 1)


def get_limit_shape(config: Config) -> Shape:
    """Return the shape of any layer's output value, and so of its `low` and `high`."""
    return signed(max(config.output_bits, config.activation_bits + 1))


def get_scale_layout(config: Config) -> data.StructLayout:
    fields = {"multiplier": config.multiplier_bits, "bias": signed(config.bias_bits)}
    return data.StructLayout(fields)


def get_state_weight_layout(config: Config) -> data.ArrayLayout:
    return data.ArrayLayout(signed(config.state_weight_bits), config.states)


def get_table_depths(config: Config) -> dict[ChannelTable, int]:
    return {
        ChannelTable.SCALES: config.scale_words,
        ChannelTable.STATE_WEIGHTS: config.state_channels if config.states else 0,
    }


def get_quantised_fields(config: Config) -> dict[str, ShapeLike]:
    """Return the additional fields of a descriptor. All are zero in a ternary layer's."""
    age, has_residual = range(config.history), int(config.residual_bits > 0)
    residual = {
        "enabled": has_residual,
        "unsigned": has_residual,
        "base": range(config.map_depth if has_residual else 1),
        "max_age": age if has_residual else 0,
        "multiplier": config.residual_bits,
    }
    return {
        "quantised": int(config.runs_ternary),
        "input_unsigned": 1,
        # A map also holds its values of up to `max_age` windows ago.
        "input_max_age": age,
        "output_max_age": age,
        "age_gap": age,  # the windows between two taps of a streaming convolution
        "last_age": age,  # of its oldest tap
        "last_digit": range(count_value_digits(config)),
        "last_weight_digit": range(config.weight_digits),
        "depthwise": int(config.depthwise),
        # With `depthwise`, the trits that a channel has in addition to `words_per_channel`.
        "extra_trits": range(config.units if config.depthwise else 1),
        "upsample": int(config.upsampling),
        "average": int(config.pooling),  # pooling adds, and otherwise takes the maximum
        "has_state": int(config.states > 0),
        "decays": data.ArrayLayout(range(MAX_DECAY + 1), config.states),
        "residual": data.StructLayout(residual),
        "shift": range(MAX_SHIFT + 1),
        "low": get_limit_shape(config),
        "high": get_limit_shape(config),
    }


def is_quantised_layer(config: Config, layer: data.View) -> Value:
    """Return whether the descriptor `layer` is of a quantised operator, in a core that has them."""
    return layer.quantised if config.runs_ternary else Const(1)
