"""Frames in an image file, which Pillow decodes."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError

from ..errors import InputError
from ..ir.image import Pixels

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


def read_picture_frames(path: Path) -> Iterator[Pixels]:
    """Yield each frame upright, with one grey channel or with red, green and blue."""
    try:
        with Image.open(path, formats=_FORMATS) as picture:
            # The further frames of a JPEG file are previews.
            frames = [picture] if picture.format == "MPO" else ImageSequence.Iterator(picture)
            for frame in frames:
                yield _convert_picture(ImageOps.exif_transpose(frame))
    except UnidentifiedImageError:
        formats = ", ".join(_FORMATS)
        raise InputError(f"it is neither an image ({formats}) nor a .npy array") from None
    except InputError:
        raise
    except (ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"the image cannot be decoded: {error}") from None


def _fits_16_bits(values: np.ndarray) -> bool:
    return bool(0 <= values.min() <= values.max() <= 0xFFFF)


def _convert_picture(picture: Image.Image) -> Pixels:
    is_16_bit = picture.mode.startswith("I;16") or (
        picture.mode == "I" and _fits_16_bits(np.asarray(picture))
    )
    if is_16_bit:
        return (np.asarray(picture)[None] >> 8).astype(np.uint8)
    if picture.mode in ("I", "F"):
        raise InputError("the image has 32-bit pixels: convert it to 8 or 16 bits")
    if Image.getmodebase(picture.mode) == "L":
        return np.asarray(picture.convert("L"))[None]
    return np.asarray(picture.convert("RGBA")).transpose(2, 0, 1)[:3]
