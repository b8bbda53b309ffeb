"""The scanner's iteration over a pooling window, which omits the sums whose input is empty."""

from amaranth import Const, Value
from amaranth.lib import data

from ...config import Config

# Which sum of its pooling window a block is. It is zero unless the scanner iterates over them.
POOL_POSITION = data.StructLayout(
    {
        "y": 1,
        "x": 1,
        "continues": 1,  # it is not the first sum that is computed
        "incomplete": 1,  # it is not the last
        "includes_zero": 1,  # another sum is omitted, so that the maximum is at least 0
    }
)


def is_pool_scanned(config: Config, layer: data.View, axis: data.View) -> Value:
    """Return whether the scanner, and not the address generator, pools along `axis` of `layer`.

    It takes two sums that are one pixel apart, have one micro-op each, and read a feature map.
    """
    if not config.has_pool_scan:
        return Const(0)
    is_one_micro_op = ~layer.gather & ~layer.reload
    return layer.skip & layer.has_occupancy & is_one_micro_op & (axis.pool_last == 1)
