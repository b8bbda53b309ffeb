"""The golden model of prototype learning. docs/learning.md states the rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..ir.prototypes import FRACTION_BITS, MAX_COUNT, check_prototypes
from ..ir.validation import require, require_integer
from ..network import Network, Sums, Trits

EMPTY_SCORE = np.iinfo(np.int32).min  # of an empty entry, which therefore does not compete


def compute_embedding(hidden_output: Trits) -> Sums:
    """Return the sum of each channel over its steps or pixels."""
    return hidden_output.reshape(len(hidden_output), -1).sum(1, dtype=np.int32)


def score_prototype(embedding: Sums, prototype: Sums, offset: int, shift: int) -> NDArray:
    """Return `offset` minus the L1 distance. Channels are the last axis; the others broadcast."""
    difference = (embedding.astype(np.int64) << FRACTION_BITS) - prototype
    return offset - np.abs(_round_shift(difference, shift)).sum(-1)


def merge_window(embedding: Sums, prototype: Sums, count: int) -> tuple[Sums, int]:
    """Return the prototype and its count after one more window."""
    difference = (embedding.astype(np.int64) << FRACTION_BITS) - prototype
    merged = prototype + _round_shift(difference, count.bit_length())
    return merged.astype(np.int32), min(count + 1, MAX_COUNT)


def _round_shift(values: NDArray, shift: int) -> NDArray:
    return (values + (1 << shift >> 1)) >> shift


@dataclass
class _Example:
    index: int
    remaining_windows: int
    has_activity: bool = False


class PrototypeTable:
    """The learned classes of a running core. It starts with those of `network`.

    Entry `i` is class `len(network.built_in_classes) + i`. The flags `learned`, `table_full` and
    `no_activity` stay set until the caller clears them.
    """

    def __init__(self, network: Network, capacity: int | None = None) -> None:
        """`capacity` defaults to the number of learned classes in `network`."""
        self._network, learning = network, network.learning
        used_count = len(learning.counts)
        capacity = used_count if capacity is None else capacity
        require(used_count <= capacity, f"{used_count} learned classes exceed capacity {capacity}")
        self.prototypes = np.zeros((capacity, network.embedding_shape[0]), np.int32)
        self.counts = np.zeros(capacity, np.int32)
        self.learned = self.table_full = self.no_activity = False
        self._example: _Example | None = None
        for index, count in enumerate(learning.counts.tolist()):
            self.load_entry(index, learning.prototypes[index], count)

    @property
    def is_learning(self) -> bool:
        return self._example is not None

    def start_example(self, index: int, window_count: int) -> None:
        """Make the next `window_count` windows an example of entry `index`."""
        require(index >= 0, f"index must not be negative, but is {index}")
        require(window_count > 0, f"window_count must be positive, not {window_count}")
        if index < len(self.counts):
            self._example = _Example(index, window_count)
        else:
            self.table_full = True

    def end_example(self) -> None:
        """End the example in progress, if any, and raise `learned` or `no_activity`."""
        if self._example:
            self.learned |= self._example.has_activity
            self.no_activity |= not self._example.has_activity
            self._example = None

    def delete_entry(self, index: int) -> None:
        self._check_index(index)
        self.counts[index] = 0

    def read_entry(self, index: int) -> tuple[Sums, int]:
        """Return a copy of the prototype, and its count."""
        self._check_index(index)
        return self.prototypes[index].copy(), int(self.counts[index])

    def load_entry(self, index: int, prototype: Sums, count: int) -> None:
        self._check_index(index)
        require_integer("count", count, 0, MAX_COUNT)
        check_prototypes(np.asarray(prototype)[None], *self._network.embedding_shape)
        self.prototypes[index], self.counts[index] = prototype, count

    def compute_scores(self, embedding: Sums) -> Sums:
        """Return a score for each entry up to the last that is not empty."""
        learning, counts = self._network.learning, np.trim_zeros(self.counts, "b")
        prototypes = self.prototypes[: len(counts)]
        scores = score_prototype(embedding, prototypes, learning.offset, learning.shift)
        return np.where(counts, scores, EMPTY_SCORE).astype(np.int32)

    def observe_window(self, embedding: Sums | None, activity: int) -> None:
        """Advance the example in progress, if any. `embedding` is None for a skipped window."""
        if (example := self._example) is None:
            return
        if embedding is not None and activity >= max(self._network.rejection.min_activity, 1):
            merged = merge_window(embedding, *self.read_entry(example.index))
            self.prototypes[example.index], self.counts[example.index] = merged
            example.has_activity = True
        example.remaining_windows -= 1
        if not example.remaining_windows:
            self.end_example()

    def export_network(self, class_names: Sequence[str]) -> Network:
        """Return the network with the entries that are not empty. Each entry has a name."""
        network, indices = self._network, np.flatnonzero(self.counts)
        learning = replace(
            network.learning, prototypes=self.prototypes[indices], counts=self.counts[indices]
        )
        classes = *network.built_in_classes, *(class_names[index] for index in indices.tolist())
        rejection = network.rejection
        if rejection.wake_classes is not None:  # A new class wakes the host, as in the core.
            masked = set(network.classes).difference(rejection.wake_classes)
            wake_classes = tuple(name for name in classes if name not in masked)
            rejection = replace(rejection, wake_classes=wake_classes)
        return replace(network, classes=classes, rejection=rejection, stored_learning=learning)

    def _check_index(self, index: int) -> None:
        require_integer("index", index, 0, len(self.counts) - 1)
