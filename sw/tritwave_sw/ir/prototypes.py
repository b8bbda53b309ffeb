"""The parameters and the state of prototype learning. docs/learning.md states the rule."""

from dataclasses import dataclass, field

import numpy as np

from .tensors import Sums, Trits
from .validation import require, require_integer

FRACTION_BITS = 7
MAX_COUNT = (1 << FRACTION_BITS) - 1
MAX_OFFSET = 0xFFFF


@dataclass(frozen=True, eq=False)
class Learning:
    """How a distance becomes a score, and the prototypes of the learned classes."""

    offset: int  # the score at distance 0
    shift: int = FRACTION_BITS  # of each channel's difference
    # Shaped (classes, channels), with `FRACTION_BITS` fraction bits.
    prototypes: Sums = field(default_factory=lambda: np.zeros((0, 0), np.int32))
    # The number of windows merged into each prototype, saturated at `MAX_COUNT`.
    counts: Sums = field(default_factory=lambda: np.zeros(0, np.int32))

    def __post_init__(self) -> None:
        require_integer("offset", self.offset, 0, MAX_OFFSET)
        require_integer("shift", self.shift, 0, FRACTION_BITS)
        prototypes, counts = self.prototypes, self.counts
        require(
            prototypes.dtype == counts.dtype == np.int32
            and prototypes.ndim == 2
            and counts.shape == prototypes.shape[:1],
            f"prototypes and counts must be int32 with one row for each class, not "
            f"{prototypes.dtype} {prototypes.shape} and {counts.dtype} {counts.shape}",
        )
        for count in counts.tolist():
            require_integer("a prototype's count", count, 1, MAX_COUNT)


def check_prototypes(prototypes: Sums, channel_count: int, position_count: int) -> None:
    """Raise `InputError` unless each row is in the range of the embeddings of that shape."""
    limit = position_count << FRACTION_BITS
    for prototype in prototypes:
        require(
            prototype.shape == (channel_count,),
            f"a prototype has {prototype.size} channels, but the embedding has {channel_count}",
        )
        require(
            -limit <= prototype.min() and prototype.max() <= limit,
            f"a prototype's values must be from {-limit} to {limit}",
        )


def estimate_learning(classifier_weights: Trits) -> Learning:
    """Return the parameters for a network that was trained without them.

    Scores and distances both grow with the classifier's input size. Trained offsets are about a
    quarter to a half of it.
    """
    return Learning(min(classifier_weights[0].size // 2, MAX_OFFSET))
