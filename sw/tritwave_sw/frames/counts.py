"""Time bins as event lists. Fine bins are sparse, so this is far faster than dense arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..ir.polynomial import PolynomialInput
from ..network import FrameInput, Trits
from ..reference import golden


@dataclass(frozen=True)
class Binned:
    """Events on the capture grid, in any order."""

    shape: tuple[int, int, int]  # bins, height, width
    bin: NDArray[np.int64]
    pixel: NDArray[np.int64]  # in raster order
    on: NDArray[np.bool_]

    def __len__(self) -> int:
        return self.shape[0]

    @staticmethod
    def join(runs: Sequence[Binned]) -> Binned:
        """Concatenate `runs` in time."""
        *starts, count = np.cumsum([0, *map(len, runs)]).tolist()
        return Binned(
            (count, *runs[0].shape[1:]),
            np.concatenate([run.bin + start for run, start in zip(runs, starts, strict=True)]),
            np.concatenate([run.pixel for run in runs]),
            np.concatenate([run.on for run in runs]),
        )


def count_events(events: Binned, encoder: FrameInput) -> NDArray[np.int64]:
    """Return the event counts, shaped (bins, rows, columns, 2): OFF, then ON."""
    _, rows, columns = encoder.shape
    indices = (
        events.bin * (rows * columns) + _get_downsampled_pixels(events, encoder)
    ) * 2 + events.on
    return np.bincount(indices, None, len(events) * rows * columns * 2).reshape(
        -1, rows, columns, 2
    )


def encode_polynomial_windows(events: Binned, encoder: PolynomialInput) -> Trits:
    """Return the encoder's output for complete windows: (windows, rows, columns, channels)."""
    channels, rows, columns = encoder.shape
    window, bin_index = np.divmod(np.arange(len(events)), encoder.frames)
    # An event's key is its window, its pixel, and then 9 bits for its bin and its polarity.
    key_dtype = np.int32 if len(events) // encoder.frames * rows * columns < 1 << 22 else np.int64
    keys = (window * rows * columns << 9 | bin_index << 1).astype(key_dtype).take(events.bin)
    keys = np.sort(keys + (_get_downsampled_pixels(events, encoder) << 9) + events.on)
    is_counted = np.ones(len(keys), bool)
    is_counted[encoder.clip :] = keys[encoder.clip :] != keys[: -encoder.clip]
    keys = keys[is_counted]
    indices, terms = keys >> 9, (keys & 511).astype(np.intp)
    last_indices = np.flatnonzero(np.diff(indices, append=-1))
    kernels = (encoder.kernels[..., None] * [encoder.off_weight, 1]).reshape(channels, -1)
    sums = np.array([np.diff(k.take(terms).cumsum()[last_indices], prepend=0) for k in kernels])
    trits = np.zeros((len(events) // encoder.frames, rows, columns, channels), np.int8)
    trits.reshape(-1, channels)[indices[last_indices]] = golden.apply_thresholds(sums, encoder).T
    return trits


def _get_downsampled_pixels(events: Binned, encoder: FrameInput) -> NDArray[np.int32]:
    """Return each event's pixel index after downsampling."""
    y, x = np.indices(events.shape[1:], np.int32) >> encoder.downsample
    return (y * encoder.shape[2] + x).take(events.pixel)
