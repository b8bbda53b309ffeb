"""The audio input encoder: a bank of integer recurrent filters on 16-bit samples at 16 kHz.

All values are integers, and `>>` rounds towards minus infinity.

A band is a cascade of two-pole band-pass sections, each with a gain of one at its centre. A section
has the coefficients (damping, tuning, shift) and the states v and u, which start at zero. The first
section's input x is `sample << fraction_bits`, and each output y is the next section's x:

    p  = damping * (x - v)
    v' = v + ((p + (255 if p > 0 else 0)) >> 8) - ((tuning * ((u << 2) >> shift)) >> 8)
    u' = u + v'
    y  = (v + v') >> 1

With d = damping / 256 and k = tuning / 2^(6 + shift), that is the transfer function

    H(z) = (d / 2) * (1 - z^-2) / (1 - (2 - d - k) * z^-1 + (1 - d) * z^-2)

The damping term is rounded away from zero, so that v decays in silence, and u is an exact sum, so
that v has no offset. A section above 2 kHz may keep oscillating by a few units of y in silence;
`offset` puts that below the lowest level. Nothing saturates: `filter_bounds.compute_word_widths`
gives widths that no input exceeds. A wider datapath computes the same values.

After every `hop` samples, each band yields one level. With s the sum of |y| of the band's last
section over the hop, but at least 1, e the index of the leading one of s, and m = `log_bits`:

    log   = (e << m) + ((s << m) >> e) - (1 << m)      the m bits after the leading one, below e
    level = clip(log - offset, low, high)

A frame is the levels, shaped (bands, 1, 1). An incomplete last hop yields none. A frame's activity
is the sum over its bands of max(level - activity_level, 0).
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import cos, floor, log2, pi, tan
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from .schema import Schema, map_keys
from .tensors import Shape
from .validation import require, require_integer

SAMPLE_RATE = 16_000
SAMPLE_BITS = 16
MAX_BANDS = 128
MAX_SECTIONS = 4
MAX_HOP = 1024
MAX_FRACTION_BITS = 8
MAX_LOG_BITS = 4
MAX_COEFFICIENT = 255
MAX_SHIFT = 15
MAX_POLE_RADIUS = 0.999

Section = tuple[int, int, int]  # damping, tuning, shift
Band = tuple[Section, ...]


@dataclass(frozen=True)
class AudioInput:
    """The input encoder that converts samples to one frame of log band levels a hop."""

    bands: tuple[Band, ...]  # each has the same number of sections
    hop: int = 320  # in samples
    fraction_bits: int = 2  # of the states, below a sample's least significant bit
    log_bits: int = 3  # an octave of magnitude (6 dB) has 2^log_bits levels
    offset: int = 80
    low: int = 0
    high: int = 121
    activity_level: int = 0

    # A window is one frame.
    frames: ClassVar[int] = 1
    stride: ClassVar[int] = 1

    def __post_init__(self) -> None:
        require_integer("hop", self.hop, 1, MAX_HOP)
        require_integer("fraction_bits", self.fraction_bits, 0, MAX_FRACTION_BITS)
        require_integer("log_bits", self.log_bits, 0, MAX_LOG_BITS)
        require_integer("offset", self.offset, 0, 1023)
        require_integer("low", self.low, -128, 0)
        require_integer("high", self.high, 1, 255)
        require_integer("activity_level", self.activity_level, self.low, self.high)
        is_nested = type(self.bands) is tuple and all(type(band) is tuple for band in self.bands)
        require(is_nested, "bands must hold a tuple of sections for each band")
        require_integer("the band count", len(self.bands), 1, MAX_BANDS)
        require(len({*map(len, self.bands)}) == 1, "all bands need the same number of sections")
        require_integer("a band's section count", self.section_count, 1, MAX_SECTIONS)
        for band in self.bands:
            for section in band:
                _check_section(section)

    @property
    def shape(self) -> Shape:
        return len(self.bands), 1, 1

    @property
    def section_count(self) -> int:
        """Of one band."""
        return len(self.bands[0])

    @property
    def fps(self) -> float:
        return SAMPLE_RATE / self.hop

    def measure_activity(self, frame: NDArray) -> int:
        return int(np.maximum(frame.astype(np.int64) - self.activity_level, 0).sum())


AUDIO_SCHEMA = Schema(
    "audio",
    map_keys(
        "bands", "hop", "fraction_bits", "log_bits", "offset", "low", "high", "activity_level"
    ),
)


def compute_denominator(section: Section) -> tuple[float, float, float]:
    """Return the coefficients of z^0, z^-1 and z^-2 in the denominator of the section's H(z)."""
    damping, tuning, shift = section
    return 1, damping / 256 + tuning / (64 << shift) - 2, 1 - damping / 256


def compute_pole_radius(section: Section) -> float:
    """Return the larger magnitude of the section's two poles."""
    _, a1, a2 = compute_denominator(section)
    return abs(abs(a1) + complex(a1 * a1 - 4 * a2) ** 0.5) / 2


def design_section(centre_hz: float, bandwidth_hz: float) -> Section:
    """Return the section nearest to a centre frequency and a bandwidth at -3 dB."""
    for name, value in (("centre_hz", centre_hz), ("bandwidth_hz", bandwidth_hz)):
        require(0 < value < SAMPLE_RATE / 2, f"{name} must be between 0 and 8000, not {value}")
    tangent = tan(pi * bandwidth_hz / SAMPLE_RATE)
    damping = min(max(round(512 * tangent / (1 + tangent)), 1), MAX_COEFFICIENT)
    k = (2 - damping / 256) * (1 - cos(2 * pi * centre_hz / SAMPLE_RATE))
    shift = min(floor(log2(MAX_COEFFICIENT / 64 / k)), MAX_SHIFT)
    return damping, round(k * (64 << shift)), shift


def compute_mel_grid(
    band_count: int, low_hz: float, high_hz: float, corner_hz: float = 700
) -> Iterable[tuple[float, float]]:
    """Return each band's centre, and the spacing of the centres there, in Hz.

    The centres are uniform in log(corner_hz + frequency), from `low_hz` to `high_hz`.
    """
    require_integer("band_count", band_count, 2, MAX_BANDS)
    require(0 < low_hz < high_hz, f"low_hz ({low_hz}) must be between 0 and high_hz ({high_hz})")
    require(corner_hz >= 0, f"corner_hz must not be negative, not {corner_hz}")
    warped = np.geomspace(corner_hz + low_hz, corner_hz + high_hz, band_count)
    spacings = warped * np.log(warped[1] / warped[0])
    return zip((warped - corner_hz).tolist(), spacings.tolist(), strict=True)


def design_mel_bands(
    band_count: int = 24,
    section_count: int = 2,
    low_hz: float = 100,
    high_hz: float = 6500,
    overlap: float = 1.3,
    corner_hz: float = 700,
) -> tuple[Band, ...]:
    """Return bands of equal sections, each `overlap` times as wide as the bands' spacing."""
    return tuple(
        (design_section(centre_hz, overlap * spacing_hz),) * section_count
        for centre_hz, spacing_hz in compute_mel_grid(band_count, low_hz, high_hz, corner_hz)
    )


def _check_section(section: Section) -> None:
    is_triple = type(section) is tuple and len(section) == 3
    require(is_triple, f"a section must be (damping, tuning, shift), not {section!r}")
    damping, tuning, shift = section
    require_integer("damping", damping, 1, MAX_COEFFICIENT)
    require_integer("tuning", tuning, 1, MAX_COEFFICIENT)
    require_integer("shift", shift, 0, MAX_SHIFT)
    radius = compute_pole_radius(section)
    require(
        radius <= MAX_POLE_RADIUS,
        f"the section {section} has a pole of radius {radius:.4f}; the limit is {MAX_POLE_RADIUS}",
    )
