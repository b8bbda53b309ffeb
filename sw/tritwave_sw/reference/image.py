"""The golden model of the image front end."""

import numpy as np
from numpy.typing import NDArray

from ..ir.image import ImageInput, Pixels


def encode_image(frames: Pixels, encoder: ImageInput) -> NDArray[np.int16]:
    """Return the input tensor of a window, which is one frame: (1, channels, height, width)."""
    table_indices = np.arange(encoder.channels) % len(encoder.tables)
    return np.array(encoder.tables, np.int16)[table_indices[:, None, None], frames[0]]
