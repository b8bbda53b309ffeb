"""Batches of augmented examples with their targets. A batch depends only on its seed and number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...boxes import Boxes
from ...datasets.detection.examples import Example
from ...frames.builder import downsample
from ...ir.image import ImageInput
from ...network import FrameInput
from ...reference.image import encode_image
from .augment import BoxAugment
from .centernet import Targets, build_targets


def encode_frames(frames: NDArray, encoder: FrameInput | ImageInput) -> NDArray:
    """Return the input tensors of an example: (windows, channels, rows, columns)."""
    if isinstance(encoder, ImageInput):
        return encode_image(frames[None], encoder)[None]
    starts = np.arange(0, len(frames) - encoder.frames + 1, encoder.stride)
    return downsample(frames, encoder)[starts[:, None] + np.arange(encoder.frames)]


@dataclass(frozen=True)
class DetectionBatches:
    examples: Sequence[Example]
    encoder: FrameInput | ImageInput
    augment: BoxAugment
    cell_size: int  # in pixels of the examples
    heat_shape: tuple[int, int, int]  # classes, rows and columns
    size: int

    def sample_batch(self, rng: np.random.Generator) -> tuple[Tensor, Targets]:
        """Return the inputs, (batch, channels, windows, rows, columns), and the targets."""
        inputs, labels = [], []
        for _ in range(self.size):
            frames, boxes = self._sample_example(rng)
            if rng.random() < self.augment.composite:
                overlay, other_boxes = self._sample_example(rng)
                frames, boxes = np.sign(frames + 2 * overlay), np.concatenate([boxes, other_boxes])
            if isinstance(self.encoder, FrameInput):
                frames = self.augment.perturb_events(rng, frames, self.encoder.fps)
            inputs.append(encode_frames(frames, self.encoder))
            labels.append(boxes)
        targets = build_targets(labels, self.cell_size, self.heat_shape)
        return torch.from_numpy(np.stack(inputs)).transpose(1, 2), targets

    def _sample_example(self, rng: np.random.Generator) -> tuple[NDArray, Boxes]:
        example = self.examples[int(rng.integers(len(self.examples)))]
        return self.augment.transform_geometry(rng, example.read_frames(), example.boxes)
