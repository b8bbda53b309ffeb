"""Bounding boxes over time, as labels or as detections."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# `x` and `y` are the top left corner; pixel (0, 0) is the box (0, 0, 1, 1). A difficult label need
# not be detected, and a detection that matches it is not false. A crowd is a region in which no
# detection is false.
BOX = np.dtype(
    [
        ("t_us", np.int64),
        *((name, np.float32) for name in ("x", "y", "width", "height")),
        ("class_index", np.int32),
        ("score", np.float32),
        ("is_difficult", np.bool_),
        ("is_crowd", np.bool_),
    ]
)
type Boxes = NDArray[np.void]


@dataclass(frozen=True)
class Labels:
    """The boxes of one recording or image, sorted by time."""

    boxes: Boxes
    times_us: NDArray[np.int64]  # the labelled instants, including those without a box

    def get_boxes(self, t_us: int) -> Boxes:
        return self.boxes[slice(*np.searchsorted(self.boxes["t_us"], [t_us, t_us + 1]))]


def create_box(
    t_us: int,
    rectangle: Iterable[float],
    class_index: int,
    score: float = 1.0,
    is_difficult: bool = False,
    is_crowd: bool = False,
) -> tuple:
    """Return a row of `BOX`. `rectangle` is x, y, width and height."""
    return t_us, *rectangle, class_index, score, is_difficult, is_crowd


def get_corners(boxes: Boxes) -> NDArray[np.float32]:
    """Return (count, 4): left, top, right and bottom."""
    x, y = boxes["x"], boxes["y"]
    return np.array([x, y, x + boxes["width"], y + boxes["height"]]).T


def replace_corners(boxes: Boxes, corners: NDArray) -> Boxes:
    """Return a copy of `boxes` with two opposite corners each, in either order."""
    boxes, (x0, y0, x1, y1) = boxes.copy(), corners.T
    boxes["x"], boxes["width"] = np.minimum(x0, x1), abs(x1 - x0)
    boxes["y"], boxes["height"] = np.minimum(y0, y1), abs(y1 - y0)
    return boxes


def clip_boxes(boxes: Boxes, width: int, height: int) -> Boxes:
    """Clip to an image, and drop the boxes outside it. A box that loses half becomes difficult."""
    clipped = replace_corners(boxes, get_corners(boxes).clip(0, [width, height] * 2))
    area = clipped["width"] * clipped["height"]
    clipped["is_difficult"] |= 2 * area < boxes["width"] * boxes["height"]
    return clipped[area > 0]
