"""Clips' capture grids on disk, so that a data set is framed once and need not fit in memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..clip import scan_recording
from ..errors import InputError
from ..frames.builder import build_grids
from ..frames.views import ViewOptions
from ..network import FrameInput, Trits
from ..support.cache import cache_files
from ..support.files import write_atomically
from .cache_key import generate_keys
from .labelled import LabelledClip

_HEADER_BYTES = 9  # bytes: whether the clip has polarity, then its frame count


@dataclass(frozen=True)
class Grids:
    """One clip's frames before downsampling. A slice reads (frames, height, width) from disk."""

    path: Path
    shape: tuple[int, int, int]
    has_polarity: bool

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, frames: slice) -> Trits:
        start, stop, step = frames.indices(len(self))
        if step != 1:
            raise IndexError("the slice step must be 1")
        count, pixel_count = max(stop - start, 0), self.shape[1] * self.shape[2]
        size = _count_frame_bytes(pixel_count)
        packed = np.fromfile(self.path, np.uint8, count * size, offset=_HEADER_BYTES + start * size)
        planes = np.unpackbits(packed.reshape(count, 2, size // 2), 2, pixel_count).view(np.int8)
        return (planes[:, 0] - planes[:, 1]).reshape(count, *self.shape[1:])


def load_cached_grids(
    clips: Iterable[LabelledClip], stage: FrameInput, options: ViewOptions | None = None
) -> list[Grids]:
    """Return each clip's grids, from the cache."""
    progress = tqdm(clips, "framing", unit="clip", disable=None, leave=False)
    options = options or ViewOptions()
    keys = generate_keys(progress, stage.fps, stage.width, stage.height, stage.sensor, options)
    return cache_files("frames", keys, partial(_load_or_build, stage, options))


def _load_or_build(
    stage: FrameInput, options: ViewOptions, clip: LabelledClip, path: Path
) -> Grids:
    if (grids := _load(path, stage)) is not None:
        return grids
    recording = clip.open()
    view, _, frames = scan_recording(recording, stage, options)
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(bytes([recording.has_polarity]) + frames.to_bytes(_HEADER_BYTES - 1, "little"))
        for grid in build_grids(recording, stage, view):
            file.write(np.packbits(grid > 0).tobytes() + np.packbits(grid < 0).tobytes())
    grids = _load(path, stage)
    if grids is None:
        raise InputError(f"{clip.name}: the file changed while it was read")
    return grids


def _load(path: Path, stage: FrameInput) -> Grids | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    frames = int.from_bytes(header[1:], "little")
    if path.stat().st_size != _HEADER_BYTES + frames * _count_frame_bytes(
        stage.height * stage.width
    ):
        return None
    return Grids(path, (frames, stage.height, stage.width), bool(header[0]))


def _count_frame_bytes(pixel_count: int) -> int:
    """A frame is a bit plane for +1, then one for -1."""
    return 2 * -(-pixel_count // 8)
