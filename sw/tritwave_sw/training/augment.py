"""Data augmentation for a sequence of capture grids. Some transforms change its class."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..frames.counts import Binned
from ..network import Trits
from .recipe import Augment, Swaps

_WARP_WAVES = 3


class Augmenter:
    def __init__(
        self, settings: Augment, classes: Sequence[str], any_polarity: bool, fps: int = 30
    ) -> None:
        """With `any_polarity`, half of the samples have every event set to ON."""
        self.settings, self.any_polarity, self.fps = settings, any_polarity, fps
        self.notes: list[str] = []
        self.mirrored = self._build_label_map("mirror", settings.mirror, classes)
        self.reversed = self._build_label_map("reverse", settings.reverse, classes)

    def __call__(
        self, grids: Trits, label: int, flip_polarity: float, rng: np.random.Generator
    ) -> tuple[Trits, int]:
        settings = self.settings
        label, mirror, reverse, negate, strip = self._draw_transforms(label, rng)
        grids = self._transform_geometry(
            grids[:: -1 if reverse else 1, :, :: -1 if mirror else 1], rng
        )
        if negate:
            np.negative(grids, out=grids)
        if settings.drop or flip_polarity:
            active = np.flatnonzero(grids != 0)
            is_dropped, flipped = rng.random((2, len(active)))
            grids.reshape(-1)[active[is_dropped < rng.uniform(0, settings.drop)]] = 0
            grids.reshape(-1)[active[flipped < flip_polarity]] *= -1
        if settings.noise_hz:
            indices, on = self._draw_noise(grids.shape, rng)
            grids.put(indices, on.view(np.int8) * 2 - 1)
        if strip:
            np.abs(grids, out=grids)
        return grids, label

    def events(
        self, events: Binned, label: int, flip_polarity: float, rng: np.random.Generator
    ) -> tuple[Binned, int]:
        """Apply the same transforms to an event list."""
        label, mirror, reverse, negate, strip = self._draw_transforms(label, rng)
        _, height, width = events.shape
        pixel_numbers = np.arange(1, height * width + 1).reshape(1, height, width)
        pixel = (
            self._transform_geometry(pixel_numbers[:, :, :: -1 if mirror else 1], rng).take(
                events.pixel
            )
            - 1
        )
        is_dropped = rng.random(len(pixel), np.float32) < rng.uniform(0, self.settings.drop)
        kept_indices = np.flatnonzero((pixel >= 0) & ~is_dropped)
        bins, on = events.bin.take(kept_indices), events.on.take(kept_indices) ^ negate
        if flip_polarity:
            on ^= rng.random(len(on)) < flip_polarity
        bins = len(events) - 1 - bins if reverse else bins
        pixel = pixel.take(kept_indices)
        if self.settings.noise_hz:
            indices, noise_on = self._draw_noise(events.shape, rng)
            noise_bins, noise_pixels = np.divmod(indices, height * width)
            bins, pixel = np.concatenate([bins, noise_bins]), np.concatenate([pixel, noise_pixels])
            on = np.concatenate([on, noise_on])
        return Binned(events.shape, bins, pixel, on | strip), label

    def _draw_noise(
        self, shape: tuple[int, ...], rng: np.random.Generator
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Return noise events as flat indices into an array of `shape`, and their polarities."""
        size = math.prod(shape)
        # The square makes low rates, which real sensors mostly have, the most frequent.
        rate_hz = max(rng.uniform(-1, 1), 0) ** 2 * (self.settings.noise_hz or 0)
        count = rng.poisson(rate_hz * size / self.fps)
        return rng.integers(size, size=count), rng.random(count, np.float32) < rng.uniform(0.2, 1)

    def _draw_transforms(
        self, label: int, rng: np.random.Generator
    ) -> tuple[int, bool, bool, bool, bool]:
        """Return the new class, and whether to mirror, reverse, negate and strip polarity."""
        mirror, reverse, invert, strip = (rng.random(4) < 0.5).tolist()
        # A training-only class has no entry: its mirrored or reversed form would be another class.
        mirror, reverse = (
            mirror and label < len(self.mirrored),
            reverse and label < len(self.reversed),
        )
        label = self.mirrored[label] if mirror else label
        label = self.reversed[label] if reverse else label
        # Time reversal inverts the polarity.
        negate = (invert and self.settings.invert) != reverse
        return label, mirror, reverse, negate, strip and self.any_polarity

    def _build_label_map(
        self, key: str, swaps: Literal[False] | Swaps, classes: Sequence[str]
    ) -> list[int]:
        """Return each class's index after `swaps`, or nothing if they name a missing class."""
        if swaps is False:
            return []
        partner = dict(swaps) | {second: first for first, second in swaps}
        if missing := [name for name in partner if name not in classes]:
            self.notes.append(f"`augment.{key}` is off, since the data has no class `{missing[0]}`")
            return []
        return [classes.index(partner.get(name, name)) for name in classes]

    def _transform_geometry(self, grids: NDArray, rng: np.random.Generator) -> NDArray:
        """Return a shifted, rotated, zoomed and warped copy."""
        settings, (count, height, width) = self.settings, grids.shape
        shift = rng.integers(-settings.shift, settings.shift + 1, 2)
        if not (settings.rotate or settings.zoom or settings.warp):
            moved = np.zeros(grids.shape, grids.dtype)
            (rows, from_rows), (columns, from_columns) = map(
                _get_shifted_slices, shift, (height, width), strict=True
            )
            moved[:, rows, columns] = grids[:, from_rows, from_columns]
            return moved
        size = np.array([height, width])
        points = np.indices((height, width)).reshape(2, -1).T - (size - 1) / 2
        angle = np.radians(rng.uniform(-settings.rotate, settings.rotate))
        rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        source = (points - shift) @ (rotation / (1 + rng.uniform(-settings.zoom, settings.zoom, 2)))
        if settings.warp:
            waves = rng.normal(0, 2 * np.pi, (2, _WARP_WAVES)) / size[:, None]
            phases = (points @ waves + rng.uniform(0, 2 * np.pi, _WARP_WAVES)).astype(np.float32)
            source += np.sin(phases) @ rng.uniform(-settings.warp, settings.warp, (_WARP_WAVES, 2))
        y, x = np.rint(source + (size - 1) / 2).astype(int).T
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        moved = grids.reshape(count, -1).take((y * width + x) * inside, 1) * inside
        return moved.reshape(grids.shape)


def _get_shifted_slices(shift: int, size: int) -> tuple[slice, slice]:
    """Return the destination and source slices of an axis that moves by `shift`."""
    after, before = max(shift, 0), max(-shift, 0)
    return slice(after, max(size - before, 0)), slice(before, max(size - after, 0))
