"""Input encoders on event counts in fine time bins."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from math import gcd, lcm
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from .inputs import FrameInput
from .tensors import Shape
from .validation import require, require_integer

MAX_DEGREE = 4
MAX_CLIP = 15
MIX_BITS = 8


@cache
def compute_gram_polynomials(bins: int, degree: int) -> NDArray[np.int64]:
    """Return the discrete Chebyshev (Gram) polynomials as coprime integers: (degree + 1, bins)."""
    positions = np.array([Fraction(2 * k - bins + 1) for k in range(bins)])
    rows = [0 * positions, 0 * positions + 1]
    for n in range(degree):
        rows.append(
            positions * rows[-1] - Fraction(n * n * (bins**2 - n * n), 4 * n * n - 1) * rows[-2]
        )
    integer_rows = [row * lcm(*(value.denominator for value in row)) for row in rows[1:]]
    return np.array([row // (gcd(*map(int, row)) or 1) for row in integer_rows], np.int64)


@dataclass(frozen=True)
class TimeBinInput(FrameInput):
    """The base class of encoders whose frames are time bins of event counts.

    Downsampling adds the counts of a block, so `on_sum` and `off_sum` are not fields. The constants
    are valid values for two register fields that the core ignores for time bins.
    """

    on_sum: ClassVar[int] = 2  # type: ignore[misc]
    off_sum: ClassVar[int] = -2  # type: ignore[misc]
    has_time_bins = True


@dataclass(frozen=True)
class PolynomialInput(TimeBinInput):
    """Polynomial kernels over time bins. Windows do not overlap: `stride` equals `frames`.

    A pixel's value in a bin is `min(ON events, clip) + off_weight * min(OFF events, clip)`, where
    `downsample` makes one pixel of each 2 x 2 block. Channel c sums a window's bins under
    `mix[c] @ gram(frames, degree)`, oldest first, and is -1 below `lo[c]` and +1 from `hi[c]` up.
    """

    clip: int = 1
    off_weight: int = -1  # 1 ignores polarity
    mix: tuple[tuple[int, ...], ...] = ((1,),)
    lo: tuple[int, ...] = (0,)
    hi: tuple[int, ...] = (1,)

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.stride == self.frames, "a polynomial stage needs a stride equal to its frames")
        require_integer("clip", self.clip, 1, MAX_CLIP)
        require(
            type(self.off_weight) is int and abs(self.off_weight) == 1, "off_weight must be -1 or 1"
        )
        require(len({*map(len, self.mix)}) == 1, "mix needs rows of one length")
        require_integer("the degree", self.degree, 0, min(MAX_DEGREE, self.frames - 1))
        require(len(self.lo) == len(self.hi) == len(self.mix), "lo and hi need a value a channel")
        for row, lo, hi in zip(self.mix, self.lo, self.hi, strict=True):
            for value in row:
                require_integer("mix", value, -(1 << MIX_BITS - 1), (1 << MIX_BITS - 1) - 1)
            # These ranges map a pixel without events to zero, so that the core can skip it.
            require_integer("lo", lo, -(1 << 62), 0)
            require_integer("hi", hi, 1, 1 << 62)

    @property
    def degree(self) -> int:
        return len(self.mix[0]) - 1

    @property
    def kernels(self) -> NDArray[np.int64]:
        """Shaped (channels, bins)."""
        return np.array(self.mix) @ compute_gram_polynomials(self.frames, self.degree)

    @property
    def shape(self) -> Shape:
        return len(self.mix), *super().shape[1:]


@dataclass(frozen=True)
class CountInput(TimeBinInput):
    """For float networks: a frame is a time bin's unclipped counts, of OFF and of ON events."""

    @property
    def shape(self) -> Shape:
        return 2, *super().shape[1:]
