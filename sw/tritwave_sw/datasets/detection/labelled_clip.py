"""A sample bound to a network: its clip, and the frame that each labelled instant ends."""

from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...boxes import Boxes, Labels, clip_boxes, get_corners, replace_corners
from ...clip import Clip, open_clip
from ...errors import InputError
from ...events.read import prefix_errors
from ...events.stream import MAX_SENSOR, Recording
from ...frames.views import ViewOptions
from ...images import read_images
from ...images.clip import ImageClip, open_image_clip
from ...network import Network
from .dataset import Sample
from .label_file import END_US, RELATIVE_SIZE, LabelFile


@dataclass(frozen=True)
class ClipWithBoxes:
    clip: Clip | ImageClip
    labels: Labels  # in the pixels of the sensor or image, and clipped to it

    def locate_instants(self) -> NDArray[np.float64]:
        """Return each labelled instant in frames from the clip's start."""
        times_us = self.labels.times_us
        positions = (times_us - self.clip.start_us) * (self.clip.network.input.fps / 1e6)
        return np.where(times_us == END_US, self.clip.frame_count, positions)

    def map_to_grid(self, boxes: Boxes) -> Boxes:
        """Return `boxes` in the pixels of the capture grid or the input image."""
        encoder = self.clip.network.input
        corners = self.clip.get_placement(self.clip.frame_count - 1).map_to_input(
            get_corners(boxes)
        )
        boxes = replace_corners(boxes, corners * (encoder.width // encoder.shape[2]))
        return clip_boxes(boxes, encoder.width, encoder.height)


def open_sample(sample: Sample, network: Network, options: ViewOptions) -> ClipWithBoxes:
    source, label_file = sample.open()
    clip: Clip | ImageClip
    size: tuple[int, int] | None
    if isinstance(source, Path):
        clip = open_image_clip(read_images(source, network.input.shape), network, options)
        size = clip.get_source_size(clip.frame_count - 1)
    else:
        clip, size = _open_events(source, label_file, network, options)
    with prefix_errors(sample.name):
        if size is None and label_file.size == RELATIVE_SIZE:
            raise InputError("it gives no sensor size, which YOLO labels need: give --sensor WxH")
        if isinstance(source, Path) and (label_file.times_us != END_US).any():
            raise InputError("its labels have times, but frames have none: use YOLO, VOC or COCO")
        labels = label_file.build_labels(size)
    boxes = clip_boxes(labels.boxes, *(size or (MAX_SENSOR, MAX_SENSOR)))
    return ClipWithBoxes(clip, Labels(boxes, labels.times_us))


def _open_events(
    recording: Recording, label_file: LabelFile, network: Network, options: ViewOptions
) -> tuple[Clip, tuple[int, int] | None]:
    """Return the clip and the sensor's size: the recording's, the labels' or the network's.

    The extent of the events is only a lower bound of that size.
    """
    size = recording.size
    if size is None and label_file.size and label_file.size != RELATIVE_SIZE:
        width, height = (min(ceil(side), MAX_SENSOR) for side in label_file.size)
        size = width, height
    clip = open_clip(replace(recording, size=size), network, options, may_be_short=True)
    size = size or network.input.sensor
    max_x, max_y = clip.summary.max_x, clip.summary.max_y
    if size and (max_x >= size[0] or max_y >= size[1]):
        raise InputError(
            f"{recording.name}: it gives no sensor size, and its events (x to {max_x}, y to "
            f"{max_y}) exceed the assumed {size[0]} x {size[1]}: give --sensor WxH"
        )
    return clip, size
