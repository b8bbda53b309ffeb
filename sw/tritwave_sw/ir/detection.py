"""The settings of object detection, and the layout of a detector's output map.

The map has the five `CLASS_CHANNELS` of class 0, then those of class 1, and so on, so that objects
of different classes can share a centre. A cell is one pixel of the map.

    logit               of the heat map, with `LOGIT_FRACTION_BITS` fraction bits
    width, height       of the box that is centred in the cell, in 1 / `CELL_UNITS` of a cell
    offset_x, offset_y  of that box's centre from the cell's top left corner, in the same unit

The decoder saturates each value to its range below, so the last layer may have any range.
"""

from dataclasses import dataclass
from math import ceil, exp, log

from .graph import Graph
from .schema import Schema, map_keys
from .tasks import Task
from .validation import require, require_integer

CLASS_CHANNELS = ("logit", "width", "height", "offset_x", "offset_y")
LOGIT_FRACTION_BITS = 6
CELL_FRACTION_BITS = 4
CELL_UNITS = 1 << CELL_FRACTION_BITS
LOGIT_RANGE = (-2048, 2047)
SIZE_RANGE = (0, 8191)
OFFSET_RANGE = (-128, 127)
MAX_BOXES = 64
MAX_STRIDE = 320


@dataclass(frozen=True)
class Detection(Task):
    """How the peaks of a heat map become a list of boxes."""

    stride: int  # pixels of the network's input along a cell's side
    threshold: int = 0  # the lowest logit of a box; 0 is a probability of 0.5
    max_boxes: int = 16  # the capacity of the list

    def __post_init__(self) -> None:
        require_integer("stride", self.stride, 1, MAX_STRIDE)
        require_integer("threshold", self.threshold, *LOGIT_RANGE)
        require_integer("max_boxes", self.max_boxes, 1, MAX_BOXES)

    def check_graph(self, graph: Graph, classes: tuple[str, ...]) -> None:
        shape, channel_count = graph.output.shape, len(classes) * len(CLASS_CHANNELS)
        require(classes, "a detector needs at least one class")
        require(
            len(shape) == 3 and shape[0] == channel_count,
            f"a detector of {len(classes)} classes must end in a feature map of {channel_count} "
            f"channels, not in an output of shape {shape}",
        )


DETECTION_SCHEMA = Schema("detection", map_keys("stride", "threshold", "max_boxes"))


def compute_probability(logit: int) -> float:
    """Return the probability that the fixed-point `logit` represents."""
    return 1 / (1 + exp(-logit / (1 << LOGIT_FRACTION_BITS)))


def compute_threshold(probability: float) -> int:
    """Return the lowest fixed-point logit whose probability is at least `probability`."""
    require(0 < probability < 1, f"the threshold must be above 0 and below 1, not {probability}")
    logit = ceil(log(probability / (1 - probability)) * (1 << LOGIT_FRACTION_BITS))
    return min(max(logit, LOGIT_RANGE[0]), LOGIT_RANGE[1])
