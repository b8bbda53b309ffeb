"""A tensor of the model, expressed in the integers of the network."""

from dataclasses import dataclass, replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...ir.quantised import Quantised
from ...network import Shape
from ..transfer import Curve


@dataclass(frozen=True, eq=False)
class Value:
    """`curves` applied to `gain * z + offset + residual_gain * r`, in each channel.

    z is the sums of the unfinished `layer` on the tensor `source`, or without a layer that tensor
    itself. r is the tensor `residual`. A tensor's number is that of its layer, or `GRAPH_INPUT`.
    """

    source: int
    layer: Quantised | None
    shape: Shape  # of z: (windows, channels, rows, columns)
    indices: NDArray  # see `geometry`
    gain: NDArray
    offset: NDArray
    curves: tuple[Curve, ...] = ()
    residual: int | None = None
    residual_gain: NDArray | float = 0
    is_exclusive: bool = True  # no other node of the model reads `source`

    @property
    def is_tensor(self) -> bool:
        """Whether the value is an affine function of `source` alone."""
        return self.layer is None and not self.curves and self.residual is None

    @property
    def window_size(self) -> int:
        return prod(self.shape[1:])

    def evaluate(self, sums: NDArray, residuals: NDArray | int = 0) -> NDArray:
        """Return the model's values for `sums`, which broadcast to (channels, any)."""
        values = self.gain[:, None] * sums + self.offset[:, None]
        values = values + np.reshape(self.residual_gain, (-1, 1)) * residuals
        for curve in self.curves:
            values = curve(values)
        return values

    def limit_unused_gains(self) -> Value:
        """Give each channel without weights the largest gain of the others.

        Its sum is zero, so its gain is arbitrary, and a large one would limit the layer's shift.
        """
        if self.layer is None:
            return self
        has_weights = self.layer.weights.reshape(len(self.gain), -1).any(1)
        largest_gain = abs(self.gain[has_weights]).max(initial=0) or 1
        return replace(self, gain=np.where(has_weights, self.gain, largest_gain))

    def apply_affine(self, curve: Curve) -> Value:
        zero, one = curve(np.tile([0.0, 1.0], (len(self.gain), 1))).T
        factor = one - zero
        return replace(
            self,
            gain=self.gain * factor,
            offset=self.offset * factor + zero,
            residual_gain=self.residual_gain * factor,
        )


def create_operator[T: Quantised](operator_type: type[T], weights: NDArray, **options: object) -> T:
    """Return an operator with multiplier 1, whose requantisation is still to be set."""
    zeros = np.zeros(len(weights), np.int32)
    return operator_type(weights.astype(np.int8), zeros + 1, zeros, 0, 0, 0, **options)  # type: ignore[arg-type]


def has_minimum_weight(layer: Quantised, channels: NDArray) -> bool:
    """Return whether one of `channels` has the weight -128, which cannot be negated."""
    return bool((layer.weights[channels] == np.iinfo(np.int8).min).any())


def negate_channels[T: Quantised](layer: T, is_negated: NDArray) -> T:
    if has_minimum_weight(layer, is_negated):
        raise InputError("a channel with a negative scale has the weight -128: use a narrow range")
    weights = layer.weights.copy()
    weights[is_negated] *= -1
    return replace(layer, weights=weights)


def is_uniform(values: NDArray) -> bool:
    return bool(np.allclose(values, values.flat[0], rtol=1e-6, atol=0))
