"""The integers behind a layer's real weights."""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...ir.quantised import MAX_DECAY, MAX_STATES

_TOLERANCE = 2e-6  # relative to a channel's largest weight: a few roundings of float32
_MAX_MAGNITUDE = 128
_STATE_WEIGHT_LIMIT = 121  # the largest of five digits
_STATE_TOLERANCE = 2e-4  # a least-squares solution amplifies the rounding of its kernel


def find_integers(weights: NDArray, tolerance: float = _TOLERANCE) -> tuple[NDArray, NDArray]:
    """Return the smallest int8 weights and each output channel's gain, or raise `InputError`."""
    rows = weights.reshape(len(weights), -1)
    # A channel's largest weight becomes negative, since only -128 has that magnitude in int8.
    peaks = -np.take_along_axis(rows, abs(rows).argmax(1, keepdims=True), 1)[:, 0]
    peaks[peaks == 0] = 1
    ratios, magnitudes = rows / peaks[:, None], np.zeros(len(rows), int)
    for magnitude in range(1, _MAX_MAGNITUDE + 1):
        (pending,) = np.nonzero(magnitudes == 0)
        scaled = ratios[pending] * magnitude
        is_integer = (abs(scaled - scaled.round()) <= tolerance * magnitude).all(1)
        magnitudes[pending[is_integer]] = magnitude
    integers = (ratios * magnitudes[:, None]).round()
    if not magnitudes.all() or integers.max() == _MAX_MAGNITUDE:
        raise InputError(
            "its weights are not integers of at most 8 bits: use a quantised layer, and one scale "
            "for all channels of its input"
        )
    signs = np.where(magnitudes < _MAX_MAGNITUDE, np.sign(peaks), 1)
    integers = (integers * signs[:, None]).astype(np.int8)
    return integers.reshape(weights.shape), peaks * signs / magnitudes


def find_states(kernels: NDArray) -> tuple[NDArray, NDArray, tuple[int, ...]] | None:
    """Return the weights, gains and decays of the `StateSpace` with these impulse responses.

    `kernels` is (channels, taps), newest last. The result is None if there is no such layer.
    """
    delays = np.arange(kernels.shape[1])[::-1]
    limits = _TOLERANCE * abs(kernels).max(1, keepdims=True)
    for state_count in range(1, min(MAX_STATES, len(delays) - 2) + 1):
        for decays in combinations(range(MAX_DECAY + 1), state_count):
            rates = 0.5 ** np.array(decays)[:, None]
            responses = rates * (1 - rates) ** delays
            weights = kernels @ np.linalg.pinv(responses)
            if (abs(weights @ responses - kernels) <= limits).all():
                integers, gain = find_integers(weights, _STATE_TOLERANCE)
                # Larger weights reduce the error of rounding the sum to an integer.
                factors = np.maximum(
                    _STATE_WEIGHT_LIMIT // abs(integers.astype(int)).max(1).clip(1), 1
                )
                return (integers * factors[:, None]).astype(np.int8), gain / factors, decays
    return None
