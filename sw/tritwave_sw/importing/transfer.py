"""A layer's transfer function on its integer sums, and the equivalent thresholds."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..network import Shape, Sums, Trits
from .graph import Node

Curve = Callable[[NDArray], NDArray]  # monotone in each channel; of arrays (channels, any)
TERNARY = "with bit_width=2 and narrow_range=True"


@dataclass(frozen=True)
class TransferFunction:
    """The model's value for each sum from -`bound` to `bound`, by channel."""

    gain: NDArray
    offset: NDArray
    bound: int
    curves: tuple[Curve, ...] = ()
    is_affine: bool = True

    def __call__(self, sums: NDArray | list[int]) -> NDArray:
        values = self.gain[:, None] * np.clip(sums, -self.bound, self.bound) + self.offset[:, None]
        for curve in self.curves:
            values = curve(values)
        return values

    @property
    def direction(self) -> NDArray:
        first, last = self([-self.bound, self.bound]).T
        return np.where(last < first, -1, 1)

    def find_thresholds(self) -> tuple[Sums, Sums, NDArray]:
        """Return `lo`, `hi` and each channel's scale, which is negative if it is decreasing.

        Bisection needs no special case for a zero or negative gamma.
        """
        direction = self.direction[:, None]
        start = np.full((len(direction), 2), -self.bound)
        low = bisect(lambda sums: np.sign(self(sums) * direction) >= [0, 1], start, 1 - start)
        edges = abs(self(np.hstack([low - [1, 0], 0 * low + [-self.bound, self.bound]])))
        scale = edges.max(1, keepdims=True)
        if not _is_close(edges, scale * (edges > 0)).all():
            raise InputError(f"its input is not ternary: put a QuantIdentity {TERNARY} before it")
        lo, hi = low.T.astype(np.int32)
        return lo, hi, (scale * direction)[:, 0]


def bisect(is_reached: Callable[[NDArray], NDArray], low: NDArray, high: NDArray) -> NDArray:
    """Return the first integer from `low` at which `is_reached` is true, but at most `high`."""
    while (low < high).any():
        middle = (low + high) // 2
        reached = is_reached(middle)
        low = np.where(reached, low, np.minimum(middle + 1, high))
        high = np.where(reached, middle, high)
    return low


def create_curve(node: Node, indices: NDArray, shape: Shape) -> tuple[Curve, dict[str, NDArray]]:
    """Return a pointwise `node` as a curve, and those of its constants that vary by channel."""
    if node.op_type == "Div" and node.get_constant(0) is not None:
        raise InputError("the core cannot divide by a value: remove it")
    overrides, used = {}, indices > 0
    channels = (indices[used] - 1) // prod(shape[2:]) % shape[1]
    is_norm = node.op_type == "BatchNormalization"
    for name, value in node.inputs.items():
        if value is not None and (value.size > 1 or is_norm):
            value = value.reshape(-1, *[1] * (used.ndim - 2)) if is_norm else value
            values, channel_values = np.broadcast_to(value, used.shape)[used], np.ones(shape[1])
            channel_values[channels] = values
            if not np.array_equal(channel_values[channels], values):
                raise InputError("its constants must be numbers, one for each channel")
            overrides[name] = channel_values if is_norm else channel_values[:, None]
    return lambda values: node(values[None], overrides).reshape(values.shape), overrides


def split_weights(weights: NDArray) -> tuple[Trits, NDArray]:
    """Return the trits, and the gain of each output channel."""
    magnitudes = abs(weights).reshape(len(weights), -1)
    gain = magnitudes.max(1, keepdims=True)
    if not _is_close(magnitudes, gain * (magnitudes > 0)).all():
        raise InputError(
            "its weights are not ternary: use weight_bit_width=2 with a narrow range, "
            "and one scale for all channels of its input"
        )
    return np.sign(weights).astype(np.int8), gain[:, 0]


def _is_close(a: NDArray, b: NDArray) -> NDArray:
    return np.isclose(a, b, rtol=1e-6, atol=0) & np.isfinite(a)
