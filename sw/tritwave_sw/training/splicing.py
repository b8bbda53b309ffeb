"""Training-only classes that join one half of a class's picture to the other half of another's."""

from dataclasses import dataclass
from itertools import permutations, product
from pathlib import Path

import numpy as np

from ..network import Trits
from .batches import Clips, Grids

_AXES = 1, 2  # of (frames, rows, columns)


@dataclass(frozen=True)
class _SplicedGrids:
    first: Grids
    second: Grids
    axis: int

    @property
    def path(self) -> Path:
        return self.first.path

    def __len__(self) -> int:
        return min(len(self.first), len(self.second))

    def __getitem__(self, frames: slice) -> Trits:
        first, second = (
            np.array_split(np.asarray(grids[frames]), 2, self.axis)
            for grids in (self.first, self.second)
        )
        return np.concatenate([first[0], second[1]], self.axis)


def splice_clips(clips: Clips, clip_count: int, first_label: int, seed: int) -> Clips:
    """Return `clip_count` clips for each axis and each ordered pair of the classes in `clips`."""
    rng = np.random.default_rng(seed)
    groups: dict[int, list[Grids]] = {}
    for grids, label in clips:
        groups.setdefault(label, []).append(grids)

    def draw_clip(group: list[Grids]) -> Grids:
        return group[int(rng.integers(len(group)))]

    kinds = product(permutations(groups.values(), 2), _AXES)
    return [
        (_SplicedGrids(draw_clip(first), draw_clip(second), axis), label)
        for label, ((first, second), axis) in enumerate(kinds, first_label)
        for _ in range(clip_count)
    ]
