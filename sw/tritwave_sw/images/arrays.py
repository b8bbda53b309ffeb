"""Frames in a NumPy `.npy` file."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..events.formats.arrays import MAX_COLUMNS
from ..ir.image import PIXEL_LEVELS, Pixels
from ..ir.tensors import Shape

_COLOUR_CHANNEL_COUNTS = (1, 3, 4)


def is_frame_array(path: Path) -> bool:
    """Return whether `path` is an array of bytes that cannot be a table of events."""
    if path.suffix.lower() != ".npy" or not path.is_file():
        return False
    try:
        array = _map_array(path)
    except InputError, OSError:
        return False
    is_table = array.ndim < 2 or (array.ndim == 2 and min(array.shape) <= MAX_COLUMNS)
    return array.dtype == np.uint8 and not is_table


def read_array_frames(path: Path, input_shape: Shape | None) -> Iterator[Pixels]:
    array = _map_array(path)
    if array.dtype.kind not in "iuf" or not array.size:
        raise InputError(f"the array has {array.size} values of type {array.dtype}, not pixels")
    if array.dtype.kind == "f" and array.max() <= 1:
        raise InputError("the array has floats of at most 1: scale them to 8-bit pixels, 0 to 255")
    for frame in _arrange_frames(array, input_shape):
        if frame.dtype != np.uint8 and not np.isin(frame, np.arange(PIXEL_LEVELS)).all():
            raise InputError(
                f"the array has values from {frame.min():g} to {frame.max():g}, and pixels must "
                f"be integers from 0 to {PIXEL_LEVELS - 1}"
            )
        yield np.array(frame, np.uint8)


def _map_array(path: Path) -> NDArray:
    try:
        array: NDArray = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError, SyntaxError, TokenError, OverflowError) as error:
        raise InputError(f"it is not a valid array of numbers: {error}") from None
    return array


def _arrange_frames(array: NDArray, input_shape: Shape | None) -> NDArray:
    """Return `array` as (count, channels, height, width)."""
    shape = array.shape
    if input_shape and array.ndim <= 4:
        channel_count, height, width = input_shape
        if shape[-3:] == input_shape or (array.ndim <= 2 and shape[-1:] == (prod(input_shape),)):
            return array.reshape(-1, *input_shape)
        if height == 1 and shape[-2:] == (channel_count, width) and array.ndim <= 3:
            return array.reshape(-1, *input_shape)
        if shape[-3:] == (height, width, channel_count):
            return array.reshape(-1, height, width, channel_count).transpose(0, 3, 1, 2)
    if not 2 <= array.ndim <= 4:
        raise InputError(f"the array has shape {shape}, and frames need 2 to 4 axes")
    if array.ndim > 2 and shape[-1] in _COLOUR_CHANNEL_COUNTS:
        return array.reshape(-1, *shape[-3:]).transpose(0, 3, 1, 2)
    has_channels = array.ndim == 3 and input_shape and shape[0] == input_shape[0]
    if array.ndim == 4 or has_channels:
        return array.reshape(-1, *shape[-3:])
    return array.reshape(-1, 1, *shape[-2:])
