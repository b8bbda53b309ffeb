"""The worst-case word widths of a filter bank, from the L1 norms of its impulse responses."""

from dataclasses import astuple, dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from .audio import SAMPLE_BITS, AudioInput, Band, compute_denominator, compute_pole_radius

_TIME_CONSTANTS = 40  # the least length of an impulse response
_STATE_ERROR = 3  # bounds the sum of the three rounding errors in v'
_OUTPUT_ERROR = 0.5  # bounds the rounding error in y


@dataclass(frozen=True)
class WordWidths:
    """Widths in bits that no input exceeds. All but `magnitude_sum` include a sign bit."""

    v: int
    u: int
    y: int  # and x
    operand: int  # of the multiplier: x - v, and (u << 2) >> shift
    magnitude_sum: int  # of |y| over a hop


@cache
def compute_word_widths(encoder: AudioInput) -> WordWidths:
    peak = 1 << SAMPLE_BITS - 1 + encoder.fraction_bits
    widths = [astuple(_bound_band(band, peak, encoder.hop)) for band in encoder.bands]
    return WordWidths(*map(max, zip(*widths, strict=True)))


def _bound_band(band: Band, peak: int, hop: int) -> WordWidths:
    """Treat the input and each rounding error as bounded sources of a linear system."""
    length = _TIME_CONSTANTS / (1 - max(map(compute_pole_radius, band)))
    delay = np.exp(-2j * np.pi * np.fft.rfftfreq(1 << int(length).bit_length()))
    x = np.full((1, len(delay)), peak, complex)  # a row for each source
    v_bound = u_bound = operand_bound = output_bound = 0
    y_bound = peak - 1  # the negative peak needs no further bit
    for section in band:
        damping, _, shift = section
        denominator = np.polyval(compute_denominator(section)[::-1], delay)
        u = _append_source(x * damping / 256, _STATE_ERROR) / denominator
        v = u * (1 - delay)
        section_u_bound = _bound_signal(u)
        u_bound, v_bound = max(u_bound, section_u_bound), max(v_bound, _bound_signal(v))
        difference_bound = _bound_signal(_append_source(x, 0) - v * delay)
        operand_bound = max(operand_bound, difference_bound, (4 * section_u_bound >> shift) + 1)
        x = _append_source(v * (1 + delay) / 2, _OUTPUT_ERROR)
        output_bound = _bound_signal(x)
        y_bound = max(y_bound, output_bound)
    signed = (bound.bit_length() + 1 for bound in (v_bound, u_bound, y_bound, operand_bound))
    return WordWidths(*signed, magnitude_sum=(hop * output_bound).bit_length())  # type: ignore[misc]


def _append_source(responses: NDArray, bound: float) -> NDArray:
    return np.vstack([responses, np.full(responses.shape[1], bound)])


def _bound_signal(responses: NDArray) -> int:
    return int(np.abs(np.fft.irfft(responses)).sum()) + 1
