"""Words of binary values, and their conversions."""

from amaranth import Cat, Value
from amaranth.lib import data

from ....config import Config
from ....target.quantised import get_value_shape


def get_word_layout(config: Config) -> data.ArrayLayout:
    """Return the layout of a word of the feature-map RAM. Its sign is a property of the map."""
    return data.ArrayLayout(config.activation_bits, config.units)


def get_values_layout(config: Config) -> data.ArrayLayout:
    """Return the layout of a word after sign extension."""
    return data.ArrayLayout(get_value_shape(config), config.units)


def extend_sign(bits: Value, is_unsigned: Value) -> Value:
    """Return the signed value of `bits`, which are in two's complement unless `is_unsigned`."""
    return Cat(bits, bits[-1] & ~is_unsigned).as_signed()


def convert_trit(plus: Value, minus: Value) -> Value:
    """Return a trit as a signed value."""
    return Cat(plus | minus, minus).as_signed()
