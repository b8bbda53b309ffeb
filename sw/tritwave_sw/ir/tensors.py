"""Tensor types."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

Trits = NDArray[np.int8]
Sums = NDArray[np.int32]
Pair = tuple[int, int]  # rows, then columns
Shape = tuple[int, ...]
Range = tuple[int, int]  # the minimum and the maximum


class DataType(Enum):
    TERNARY = "ternary"  # -1, 0 or +1
    INTEGER = "integer"  # from `Tensor.low` to `Tensor.high`


class Layout(Enum):
    """The meaning of a tensor's axes."""

    MAP = "feature map"  # (channels, rows, columns)
    SEQUENCE = "sequence"  # (channels, steps), oldest step first
    SCORES = "score vector"  # (classes,)


@dataclass(frozen=True)
class Tensor:
    """A value that is computed once for each window."""

    name: str
    dtype: DataType
    layout: Layout
    shape: Shape
    low: int = -1
    high: int = 1

    @property
    def digit_count(self) -> int:
        return count_digits(self.low, self.high)


def count_digits(low: int, high: int) -> int:
    """Return the number of balanced-ternary digits, at least 1, for values in `low`..`high`."""
    digit_count = 1
    while 3**digit_count // 2 < max(-low, high):
        digit_count += 1
    return digit_count
