"""A detector's boxes over time, in the pixels and the time base of the recording."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .boxes import BOX, Boxes, create_box, get_corners, replace_corners
from .clip import BaseClip
from .errors import InputError
from .frames.builder import get_frame_start_us
from .ir.detection import Detection, compute_probability, compute_threshold
from .network import Network
from .reference import golden
from .reference.detection import BoxList, decode_map


@dataclass(frozen=True)
class DetectionResult:
    """The core's outputs after one window."""

    frame: int  # the number of frames that have ended
    activity: int
    skipped: bool  # the window is idle, so no layer ran
    output_map: NDArray | None  # None if it was skipped, or if the core has no trace port
    box_list: BoxList
    wakeup: bool  # whether it sets the flag `boxes`: this list or the one before it has a box


def get_detection(network: Network) -> Detection:
    """Return the settings of `network`, or raise `InputError` if it is no detector."""
    if not isinstance(network.task, Detection):
        raise InputError("the network is not a detector (`people` is)")
    return network.task


def override_detection(
    network: Network, probability: float | None = None, max_boxes: int | None = None
) -> Network:
    """Return the detector `network` with another lowest score, or another capacity of its list."""
    detection = get_detection(network)
    if probability is not None:
        detection = replace(detection, threshold=compute_threshold(probability))
    if max_boxes is not None:
        detection = replace(detection, max_boxes=max_boxes)
    return replace(network, task=detection)


def detect_steps(network: Network, steps: Iterable[golden.Step]) -> Iterator[DetectionResult]:
    """Yield a result for each window. One with less than `min_activity` has no box."""
    detection, previous = get_detection(network), BoxList()
    for step in steps:
        output_map = None if step.skipped else step.outputs[-1]
        is_idle = step.skipped or step.activity < network.rejection.min_activity
        box_list = BoxList() if is_idle else decode_map(step.outputs[-1], detection)
        wakeup = bool(box_list.boxes or previous.boxes)
        yield DetectionResult(step.frame, step.activity, step.skipped, output_map, box_list, wakeup)
        previous = box_list


def detect_clip(clip: BaseClip) -> Iterator[DetectionResult]:
    """Run the golden model on `clip`."""
    return detect_steps(clip.network, golden.run(clip.network, clip.frames()))


def get_end_us(clip: BaseClip, result: DetectionResult) -> int:
    """Return the recording's time at the end of the window of `result`."""
    return clip.start_us + get_frame_start_us(result.frame, int(clip.network.input.fps))


def locate_boxes(clip: BaseClip, result: DetectionResult) -> Boxes:
    """Return the boxes of `result` in the recording's pixels, clipped to the network's view.

    A box that has no area inside the view is left out.
    """
    stride, t_us = get_detection(clip.network).stride, get_end_us(clip, result)
    rows = [
        create_box(
            t_us, box.compute_bounds(stride), box.class_index, compute_probability(box.logit)
        )
        for box in result.box_list.boxes
    ]
    boxes = np.array(rows, BOX)
    corners = clip.get_placement(result.frame - 1).map_to_source(get_corners(boxes))
    boxes = replace_corners(boxes, corners)
    return boxes[boxes["width"] * boxes["height"] > 0]
