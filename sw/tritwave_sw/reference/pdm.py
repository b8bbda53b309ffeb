"""The golden model of the microphone ports' arithmetic. Importing this module loads numba.

All values are integers, all states start at zero, and `>>` rounds towards minus infinity. The PDM
decimator converts 2 * R bits to one word, whose full scale is 2^23.
R is 64 at 2.048 MHz, and 32 at 1.024 MHz.

1. CIC: with x = +1 for a one and -1 for a zero, and h four boxcars of R convolved,
   c[k] = floor(2^20 / R^4 * sum over j of h[j] * x[R * k + R - 5 - j]).
2. Half-band filter: p[n] = A(c[2n]; 1, 4) + A(c[2n + 1]; 3). Each A is a first-order all-pass with
   a state s. With m(v) the sum of v >> shift over its shifts: w = input - m(s), output = s + m(w),
   s = w.
3. DC blocker: d[n] = p[n] - (offset >> 7), and then offset += d[n].
4. Droop equaliser: word[n] = (18 * d[n - 1] - d[n] - d[n - 2]) >> 2.
"""

from functools import reduce

import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..ir.validation import require

_CIC_DELAY = 4  # in bits


def apply_gain(words: NDArray, gain: int) -> NDArray[np.int16]:
    """Return the samples for a microphone's 24-bit `words`. `gain` counts steps of 6 dB."""
    return ((words.astype(np.int64) << gain) >> 8).clip(-32768, 32767).astype(np.int16)


class PdmDecimator:
    """A decimator with its state. The results do not depend on how the bits are split."""

    def __init__(self, decimation: int = 128) -> None:
        require(decimation in (64, 128), f"decimation must be 64 or 128, not {decimation}")
        self._decimation = decimation
        self._taps = reduce(np.convolve, [np.ones(decimation // 2, np.int32)] * 4)
        self._history = np.zeros(len(self._taps) - 1 + _CIC_DELAY, np.int8)
        self._states = np.zeros(5, np.int64)

    def decimate_bits(self, bits: NDArray) -> NDArray[np.int64]:
        """Return a word for every `decimation` of `bits`, which are 0 or 1."""
        decimation, ratio = self._decimation, self._decimation // 2
        require(len(bits) % decimation == 0, f"{len(bits)} bits are no multiple of {decimation}")
        line = np.concatenate([self._history, np.where(bits, 1, -1).astype(np.int8)])
        self._history = line[len(bits) :]
        windows = sliding_window_view(line, len(self._taps))[: len(bits)]
        sums = np.einsum("kj,j", windows[ratio - 1 :: ratio], self._taps) // (ratio**4 >> 20)
        return _filter_pairs(sums.astype(np.int64).reshape(-1, 2), self._states)


@njit(cache=True)
def _filter_pairs(pairs: NDArray, states: NDArray) -> NDArray:
    even, odd, offset, middle, oldest = states
    words = np.empty(len(pairs), np.int64)
    for index in range(len(pairs)):
        next_even = pairs[index, 0] - (even >> 1) - (even >> 4)
        next_odd = pairs[index, 1] - (odd >> 3)
        total = even + (next_even >> 1) + (next_even >> 4) + odd + (next_odd >> 3)
        newest = total - (offset >> 7)
        words[index] = (18 * middle - newest - oldest) >> 2
        even, odd, offset, middle, oldest = next_even, next_odd, offset + newest, newest, middle
    states[:] = even, odd, offset, middle, oldest
    return words
