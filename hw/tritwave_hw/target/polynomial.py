"""The polynomial front end's sizes, and the layout of its row in the image."""

from functools import cache

import numpy as np
from amaranth import signed
from amaranth.lib import data
from numpy.typing import NDArray

from tritwave_sw.ir.polynomial import MIX_BITS, compute_gram_polynomials

from ..config import Config


def count_polynomial_channels(config: Config) -> int:
    """Return the maximum output channel count. The frame ring double-buffers each channel."""
    return (config.frames + 1) // 2 if config.bins else 0


@cache
def _get_magnitudes(max_bins: int, degree: int) -> list[NDArray[np.int64]]:
    return [
        abs(compute_gram_polynomials(bin_count, degree)) for bin_count in range(1, max_bins + 1)
    ]


def value_bits(config: Config) -> list[int]:
    """Return each polynomial's signed width, for any bin count up to `config.bins`."""
    bounds = np.max([values.max(1) for values in _get_magnitudes(config.bins, config.degree)], 0)
    return [int(bound).bit_length() + 1 for bound in bounds]


def sum_bits(config: Config) -> list[int]:
    """Return each polynomial's accumulator width, for `config.clip` events of both polarities."""
    bounds = np.max([values.sum(1) for values in _get_magnitudes(config.bins, config.degree)], 0)
    return [(2 * config.clip * int(bound)).bit_length() + 1 for bound in bounds]


def polynomial_layout(config: Config) -> data.StructLayout:
    """`differences` are each polynomial's value in the first bin, then its forward differences."""
    if not config.bins:
        return data.StructLayout({})
    channel_count, term_count = count_polynomial_channels(config), config.degree + 1
    threshold_bits = max(sum_bits(config)) + MIX_BITS + term_count.bit_length()
    thresholds = data.ArrayLayout(signed(threshold_bits), channel_count)
    return data.StructLayout(
        {
            "enabled": 1,
            "bins": range(config.bins + 1),
            "clip": range(config.clip + 1),
            "subtract_off": 1,
            "mix": data.ArrayLayout(data.ArrayLayout(signed(MIX_BITS), term_count), channel_count),
            "lo": thresholds,
            "hi": thresholds,
            **{
                f"differences{degree}": data.ArrayLayout(signed(bits), degree + 1)
                for degree, bits in enumerate(value_bits(config))
            },
        }
    )
