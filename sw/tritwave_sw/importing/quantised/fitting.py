"""The multiplier, bias and shift that reproduce a model's thresholds exactly."""

import numpy as np
from numpy.typing import NDArray

from ...ir.graph import MAX_SUM
from ...ir.quantised import MAX_MULTIPLIER, MAX_RESIDUAL_MULTIPLIER, MAX_SHIFT, Bounds
from ...ir.requantisation import Coefficients
from ..transfer import bisect


def fit_thresholds(
    thresholds: NDArray, levels: NDArray, residuals: NDArray, residual_slope: float, bounds: Bounds
) -> Coefficients | None:
    """Return the coefficients with the smallest shift and multipliers, or None if none is exact.

    With the residual `residuals[i]`, channel c must reach `levels[i]` from the sum
    `thresholds[c, i]` up, for all sums within `bounds`.
    """
    candidates = [(shift, round(residual_slope * 2**shift)) for shift in range(MAX_SHIFT + 1)]
    if residual_slope and set(levels) == {0, 1}:
        # A binary quantiser has no level between -1 and +1, so its scale does not set the slope.
        candidates += [(0, 1 << bits) for bits in range(MAX_RESIDUAL_MULTIPLIER.bit_length())]
    for shift, residual_multiplier in candidates:
        if residual_multiplier > MAX_RESIDUAL_MULTIPLIER:
            continue
        targets = levels * 2.0**shift - residual_multiplier * residuals
        if solution := _solve_channels(thresholds, targets, bounds):
            return Coefficients(*solution, shift, residual_multiplier)
    return None


def _solve_channels(
    thresholds: NDArray, targets: NDArray, bounds: Bounds
) -> tuple[NDArray, NDArray] | None:
    """Solve multiplier * (threshold - 1) + bias < target <= multiplier * threshold + bias."""
    lower_targets = np.where(thresholds <= bounds[1][:, None], targets, -np.inf)
    upper_targets = np.where(thresholds > bounds[0][:, None], targets - 1, np.inf)

    def get_bias_range(multiplier: NDArray) -> tuple[NDArray, NDArray]:
        products = multiplier[:, None] * thresholds
        return (
            (lower_targets - products).max(1, initial=-MAX_SUM),
            (upper_targets - products + multiplier[:, None]).min(1, initial=MAX_SUM),
        )

    def is_feasible_or_past_peak(multiplier: NDArray) -> NDArray:
        # The width of the bias's range is a concave function of the multiplier.
        (low, high), (next_low, next_high) = map(get_bias_range, (multiplier, multiplier + 1))
        return (low <= high) | (next_high - next_low <= high - low)

    zeros = np.zeros(len(thresholds), np.int64)
    multiplier = bisect(is_feasible_or_past_peak, zeros, zeros + MAX_MULTIPLIER)
    low, high = get_bias_range(multiplier)
    if (low > high).any():
        return None
    return multiplier.astype(np.int32), zeros.clip(low, high).astype(np.int32)
