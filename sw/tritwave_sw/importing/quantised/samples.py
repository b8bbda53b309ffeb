"""Random inputs for an imported model."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ...ir.image import PIXEL_LEVELS, ImageInput
from ...network import FrameInput
from ...reference.golden import encode_window
from ..check import DENSITIES, generate_random_trits
from .inputs import ModelInput


def generate_samples(model_input: ModelInput) -> Iterator[NDArray]:
    """Yield trits or pixels, shaped (windows, channels, rows, columns)."""
    shape = model_input.window_count, *model_input.encoder.shape
    if isinstance(model_input.encoder, FrameInput):
        yield from generate_random_trits(shape)
        return
    rng = np.random.default_rng(0)
    for number in range(len(DENSITIES)):
        # Blocks of several sizes cover the spatial frequencies of natural images.
        rows, columns = (np.arange(size) >> number % 4 for size in shape[2:])
        blocks = rng.integers(PIXEL_LEVELS, size=shape)[:, :, rows[:, None], columns]
        contrast = 1 / (1 + number // 8)
        brightness = rng.uniform(0, (PIXEL_LEVELS - 1) * (1 - contrast), (*shape[:2], 1, 1))
        yield (contrast * blocks + brightness).astype(np.uint8)


def encode_windows(windows: NDArray, encoder: FrameInput | ImageInput) -> NDArray:
    """Return the graph's input for each of `windows`."""
    if isinstance(encoder, FrameInput):
        return windows
    return np.stack([encode_window(frame[None], encoder) for frame in windows])
