"""Batches of windows. Each depends only on its seed and number, so a run can resume anywhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from ..frames.builder import downsample
from ..frames.counts import Binned, count_events, encode_polynomial_windows
from ..ir.polynomial import CountInput, PolynomialInput
from ..ir.registry import get_handler
from ..network import FrameInput, Trits
from .augment import Augmenter
from .recipe import Stream

UNKNOWN = -1  # in place of a class
Segment = Trits | Binned


class Grids(Protocol):
    """A clip's frames, or its time bins, on the capture grid."""

    @property
    def path(self) -> Path: ...  # of the cache file
    def __len__(self) -> int: ...
    def __getitem__(self, frames: slice, /) -> Segment: ...


Clips = Sequence[tuple[Grids, int]]  # each with its class


@dataclass(frozen=True)
class Batches(Dataset):
    clips: Clips
    input: FrameInput
    steps: int  # windows in a sample
    size: int
    seed: tuple[int, ...]
    augmenter: Augmenter | None = None
    flip_polarity: float = 0
    stream: Stream | None = None  # with it, one sample holds `size` inferences
    clip_probabilities: NDArray[np.float64] | None = None  # None draws every clip equally often
    transfer_clips: Clips = ()  # of the training-only classes
    transfer_share: float = 0  # of the samples, or of a stream's frames

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        """Return the samples, as `unfold_windows` takes them, and each inference's class."""
        rng = np.random.default_rng([*self.seed, number])
        if self.stream:
            return self._draw_stream(self.stream, rng)
        transfer_count = rng.binomial(self.size, self.transfer_share) if self.transfer_share else 0
        clips = [self._draw_clip(index < transfer_count, rng) for index in range(self.size)]
        segments = [
            self._draw_segment(*clip, self._count_frames(self.steps), rng) for clip in clips
        ]
        samples = torch.stack([self._encode_segments([segment]) for segment, _ in segments])
        return samples, torch.tensor([label for _, label in segments])

    def unfold_windows(self, samples: Tensor) -> Tensor:
        """Return windows shaped (samples, steps, channels, rows, columns), channels last in memory.

        Windows of frames overlap, so they are expanded only on the device that trains.
        """
        if not self.input.has_time_bins:
            samples = samples.unfold(1, self.input.frames, self.input.stride).contiguous()
        return samples.movedim(-1, 2)

    @cached_property
    def _cumulative_probabilities(self) -> NDArray[np.float64] | None:
        return None if self.clip_probabilities is None else self.clip_probabilities.cumsum()[:-1]

    def _draw_clip(self, is_transfer: bool, rng: np.random.Generator) -> tuple[Grids, int]:
        if is_transfer:
            return self.transfer_clips[int(rng.integers(len(self.transfer_clips)))]
        if self._cumulative_probabilities is None:
            return self.clips[int(rng.integers(len(self.clips)))]
        return self.clips[int(self._cumulative_probabilities.searchsorted(rng.random()))]

    def _draw_stream(self, stream: Stream, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        fps, total = self.input.fps, self._count_frames(self.steps + self.size - 1)
        segments: list[Segment] = []
        labels = np.full(total, UNKNOWN)  # of the inference that each frame would end
        start, settle, warm_up = 0, int(stream.settle * fps), self._count_frames(self.steps) - 1
        while start < total:
            # An embedding covers an inference's whole span, so a training-only class labels only
            # the inferences inside its segment. Such segments come last, after every other class.
            is_transfer = start >= (1 - self.transfer_share) * total
            extension = max(warm_up - settle, 0) if is_transfer else 0
            clip, label = self._draw_clip(is_transfer, rng)
            requested = math.ceil(rng.uniform(stream.shortest, stream.longest) * fps) + extension
            length = min(requested, len(clip), total - start)
            segment, label = self._draw_segment(clip, label, length, rng)
            segments.append(segment)
            labels[start + settle + extension : start + length] = label
            start += length
        labels = labels[warm_up :: self.input.stride]
        if (labels == UNKNOWN).all():  # in a very short stream, which would have no loss
            labels[-1] = label
        return self._encode_segments(segments)[None], torch.tensor(labels)

    def _count_frames(self, windows: int) -> int:
        return self.input.frames + (windows - 1) * self.input.stride

    def _draw_segment(
        self, clip: Grids, label: int, length: int, rng: np.random.Generator
    ) -> tuple[Segment, int]:
        start = int(rng.integers(len(clip) - length + 1))
        segment = clip[start : start + length]
        if not self.augmenter:
            return segment, label
        if isinstance(segment, Binned):
            return self.augmenter.events(segment, label, self.flip_polarity, rng)
        return self.augmenter(segment, label, self.flip_polarity, rng)

    def _encode_segments(self, segments: list[Any]) -> Tensor:
        """Join segments into frames, or for time bins into windows with their channels last."""
        encode = get_handler(ENCODERS, self.input, "training")
        return torch.from_numpy(encode(segments, self.input))


ENCODERS: dict[type[FrameInput], Callable[[list[Any], Any], NDArray]] = {
    FrameInput: lambda segments, encoder: np.concatenate(
        [downsample(s, encoder) for s in segments]
    ),
    PolynomialInput: lambda segments, encoder: encode_polynomial_windows(
        Binned.join(segments), encoder
    ),
    CountInput: lambda segments, encoder: count_events(Binned.join(segments), encoder),
}
