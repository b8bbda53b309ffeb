"""An audio network's input as the page's frames."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.ir.audio import AudioInput


def generate_spectrograms(encoder: AudioInput, frames: Iterable[NDArray]) -> Iterator[NDArray]:
    """Yield a square grey image for each frame: the newest levels at the right, low bands below."""
    band_count = len(encoder.bands)
    image = np.zeros((1, band_count, band_count), np.uint8)
    for frame in frames:
        image = np.roll(image, -1, 2)
        levels = frame.ravel()[::-1].astype(int) - encoder.low
        image[0, :, -1] = 255 * levels // (encoder.high - encoder.low)
        yield image
