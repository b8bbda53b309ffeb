"""Training examples: the frames before each labelled instant, with its boxes on the same grid."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file
from tqdm import tqdm

from ...boxes import BOX, Boxes, Labels
from ...clip import BaseClip, Clip
from ...frames.builder import build_grids
from ...frames.views import ViewOptions
from ...network import FrameInput, Network, Trits
from ...support.cache import cache_files
from ...support.files import write_atomically
from ..cache_key import generate_keys
from .dataset import Sample
from .labelled_clip import ClipWithBoxes, open_sample


class Example(Protocol):
    @property
    def boxes(self) -> Boxes: ...

    def read_frames(self) -> NDArray:
        """Return capture grids, oldest first, or an image's channels: (count, height, width)."""


@dataclass(frozen=True, slots=True)
class _EventExample:
    path: Path  # of the cache file
    frames: slice  # of the stored ones
    shape: tuple[int, int, int]  # frames before the recording's start are zero
    boxes: Boxes

    def read_frames(self) -> Trits:
        with safe_open(self.path, "numpy") as file:
            packed = file.get_slice("planes")[self.frames]
        planes = np.unpackbits(packed, 2, self.shape[1] * self.shape[2]).view(np.int8)
        grids = np.zeros(self.shape, np.int8)
        grids[-len(planes) :] = (planes[:, 0] - planes[:, 1]).reshape(-1, *self.shape[1:])
        return grids


@dataclass(frozen=True)
class _ImageExample:
    clip: BaseClip
    boxes: Boxes

    def read_frames(self) -> NDArray:
        *_, frame = self.clip.frames()
        return frame


def load_examples(
    samples: Sequence[Sample], network: Network, window_count: int, options: ViewOptions
) -> list[Example]:
    """Return an example of `window_count` windows for each labelled instant.

    The frames of event recordings are cached, and are read from disk when they are used.
    """
    encoder = network.input
    progress = tqdm(samples, "framing", unit="file", disable=None, leave=False)
    if not isinstance(encoder, FrameInput):
        opened = (open_sample(sample, network, options) for sample in progress)
        return [_ImageExample(each.clip, each.map_to_grid(each.labels.boxes)) for each in opened]
    span = encoder.frames + (window_count - 1) * encoder.stride
    keys = generate_keys(progress, encoder, span, options)
    groups = cache_files("boxes", keys, partial(_load_or_build, network, span, options))
    return [example for group in groups for example in group]


def _load_or_build(
    network: Network, span: int, options: ViewOptions, sample: Sample, path: Path
) -> list[Example]:
    shape = span, network.input.height, network.input.width
    with suppress(FileNotFoundError, SafetensorError):
        return _load_file(path, shape)
    with write_atomically(path) as temporary_path:
        save_file(_build_tensors(open_sample(sample, network, options), span), temporary_path)
    return _load_file(path, shape)


def _build_tensors(opened: ClipWithBoxes, span: int) -> dict[str, NDArray]:
    """Keep only the frames that an example reads, as a bit plane for +1 and one for -1."""
    clip, encoder = opened.clip, opened.clip.network.input
    assert isinstance(clip, Clip)
    ends = opened.locate_instants().round()
    is_recorded = (ends.clip(max=clip.frame_count) >= encoder.frames) & (
        ends <= clip.frame_count + 1
    )
    ends = ends[is_recorded].astype(int).clip(max=clip.frame_count)
    starts = (ends - span).clip(0)
    is_stored = np.zeros(clip.frame_count, bool)
    for start, end in zip(starts, ends, strict=True):
        is_stored[start:end] = True
    grids = compress(build_grids(clip.recording, encoder, clip.view), is_stored)
    planes = [[np.packbits(grid > 0), np.packbits(grid < 0)] for grid in grids]
    stored_counts = np.append(0, is_stored.cumsum())
    return {
        "planes": np.array(planes, np.uint8),
        "instants": np.stack(
            [opened.labels.times_us[is_recorded], stored_counts[starts], stored_counts[ends]], 1
        ),
        "boxes": opened.map_to_grid(opened.labels.boxes).view(np.uint8),
    }


def _load_file(path: Path, shape: tuple[int, int, int]) -> list[Example]:
    with safe_open(path, "numpy") as file:
        instants, boxes = file.get_tensor("instants"), file.get_tensor("boxes").view(BOX)
    labels = Labels(boxes, instants[:, 0])
    return [
        _EventExample(path, slice(start, end), shape, labels.get_boxes(t_us))
        for t_us, start, end in instants.tolist()
    ]
