"""The conversion of a real affine function to the integers of a quantised operator."""

from math import floor, log2
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .graph import MAX_SUM
from .quantised import MAX_RESIDUAL_MULTIPLIER, MAX_SHIFT
from .tensors import Sums
from .validation import require


class Coefficients(NamedTuple):
    """The parameters of `Quantised` with the same names."""

    multiplier: Sums
    bias: Sums
    shift: int
    residual_multiplier: int


def quantise_coefficients(
    slope: NDArray, offset: NDArray, residual_slope: float, multiplier_bits: int, centre: NDArray
) -> Coefficients:
    """Approximate round(slope[c] * (z - centre[c]) + offset[c] + residual_slope * r).

    The shift is the largest that the widths allow. The rounding of a multiplier causes no error
    where z is `centre`.
    """
    magnitudes_and_limits = (
        (slope.max(), (1 << multiplier_bits) - 1),
        (residual_slope, MAX_RESIDUAL_MULTIPLIER),
        ((abs(offset) + 2 * slope * abs(centre)).max() + 1, MAX_SUM),
    )
    require(np.isfinite(magnitudes_and_limits).all(), "a scale or a bias is not finite")
    shift = min(floor(log2(limit / value)) for value, limit in magnitudes_and_limits if value)
    require(
        shift >= 0,
        f"the scale {slope.max():.3g} or the bias {abs(offset).max():.3g} is too large for a "
        f"multiplier of {multiplier_bits} bits and a bias of 32 bits",
    )
    shift = min(shift, MAX_SHIFT)
    multiplier = np.round(slope * 2.0**shift)
    bias = np.floor((offset + 0.5) * 2.0**shift - multiplier * centre)
    return Coefficients(
        multiplier.astype(np.int32), bias.astype(np.int32), shift, round(residual_slope * 2**shift)
    )
