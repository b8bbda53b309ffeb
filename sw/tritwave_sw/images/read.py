"""Opening a file or a directory as a sequence of frames."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..events.read import prefix_errors
from ..ir.image import Pixels
from ..ir.tensors import Shape
from .arrays import is_frame_array, read_array_frames

PICTURE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm"),
)


@dataclass(frozen=True)
class Images:
    """Frames shaped (channels, height, width). They may differ in shape."""

    name: str
    frames: Callable[[], Iterator[Pixels]]
    shapes: tuple[Shape, ...]  # of each frame
    file_names: tuple[str, ...] = ()  # of each frame of a directory

    @classmethod
    def from_frames(cls, name: str, frames: Pixels) -> Images:
        """Wrap an array shaped (count, channels, height, width)."""
        return cls(name, lambda: iter(frames), (frames.shape[1:],) * len(frames))


def is_image_source(path: str | Path) -> bool:
    """Return whether `path` is a picture, an array of frames, or a directory that has one."""
    files = _list_files(Path(path)) if Path(path).is_dir() else [Path(path)]
    return any(_is_picture(file) or is_frame_array(file) for file in files[:1])


def read_images(path: str | Path, input_shape: Shape | None = None) -> Images:
    """Decode every frame once, so that a damaged file raises `InputError` here.

    A directory gives its files in natural order. An array that can have the layout of the
    network's `input_shape` is read in that layout.
    """
    path = Path(path)
    with prefix_errors(path):
        path.stat()
        files = _list_files(path) if path.is_dir() else [path]

    def read_frames(files: list[Path]) -> Iterator[Pixels]:
        for file in files:
            with prefix_errors(file):
                yield from _read_file(file, input_shape)

    entries = [(frame.shape, file.name) for file in files for frame in read_frames([file])]
    if not entries:
        raise InputError(f"{path}: it has no frame: expected image files or .npy arrays")
    shapes, file_names = zip(*entries, strict=True)
    return Images(
        str(path), partial(read_frames, files), shapes, file_names if path.is_dir() else ()
    )


def create_seeded_images(shape: Shape, frame_count: int = 3, seed: int = 0) -> Images:
    """Return frames of uniform noise, each with its own range of levels."""
    rng = np.random.default_rng(seed)
    lows, highs = rng.integers(0, 96, (2, frame_count, 1, 1, 1))
    frames = rng.integers(lows, 256 - highs, (frame_count, *shape)).astype(np.uint8)
    return Images.from_frames("seeded random frames", frames)


def _read_file(path: Path, input_shape: Shape | None) -> Iterator[Pixels]:
    if path.suffix.lower() == ".npy":
        return read_array_frames(path, input_shape)
    from .pictures import read_picture_frames  # imports Pillow

    return read_picture_frames(path)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def _list_files(directory: Path) -> list[Path]:
    def get_sort_key(path: Path) -> list[str | int]:
        parts = re.split(r"([0-9]+)", path.name)
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    files = (path for path in sorted(directory.iterdir()) if not path.name.startswith("."))
    selected = (path for path in files if _is_picture(path) or path.suffix.lower() == ".npy")
    return sorted(selected, key=get_sort_key)
