"""The boxes of the people and hands in a rendered scene.

A box at time t encloses the pixels on which the object was visible in the 1/30 s before t. An
object without a visible pixel has no box. A box is difficult if the object is too small, is mostly
hidden or outside the image, or has caused too few events.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...boxes import BOX, Labels, create_box
from ..stream import Events
from .pixels import STEP_US
from .renderer import SIZE, Part, Shape

BOX_CLASSES = ("person", "hand")
LABEL_HERTZ = 30
BITS_PER_PERSON = len(Part)
MAX_PEOPLE = 16 // BITS_PER_PERSON  # a part buffer has 16 bits


@dataclass(frozen=True)
class _Rule:
    """The parts of one object, and the limits below which its box is difficult."""

    class_name: str
    parts: Part
    active_parts: Part  # the parts whose events count
    min_side: int  # of the box, in pixels
    min_visible_share: float  # of the summed areas of its shapes, which overlap in a person
    min_active_share: float  # of the visible pixels of `active_parts`


_RULES = (
    _Rule("person", ~Part.NONE, Part.BODY, 10, 0.25, 0.1),
    _Rule("hand", Part.FIRST_HAND, Part.FIRST_HAND, 8, 0.6, 0.25),
    _Rule("hand", Part.SECOND_HAND, Part.SECOND_HAND, 8, 0.6, 0.25),
)


def get_label_times(end_us: int) -> NDArray[np.int64]:
    """The end of each complete label interval, rounded up like the start of a frame."""
    return -(-np.arange(1, end_us * LABEL_HERTZ // 1_000_000 + 1) * 1_000_000 // LABEL_HERTZ)


class Annotator:
    """Accumulates the visible parts and the events of each label interval."""

    def __init__(self, shapes: Sequence[Shape], step_times_us: NDArray, end_us: int) -> None:
        self.shapes, self.times_us = shapes, get_label_times(end_us)
        self.step_intervals = (step_times_us + STEP_US // 2) * LABEL_HERTZ // 1_000_000
        self.parts = np.zeros((len(self.times_us), SIZE, SIZE), np.uint16)
        self.is_active = np.zeros(self.parts.shape, bool)

    def add_steps(self, steps: slice, part_buffer: NDArray[np.uint16], events: Events) -> None:
        """`events` must not have negative timestamps."""
        for interval, parts in zip(self.step_intervals[steps], part_buffer, strict=True):
            if 0 <= interval < len(self.parts):
                self.parts[interval] |= parts
        intervals = events.t * LABEL_HERTZ // 1_000_000
        count = intervals.searchsorted(len(self.parts))
        self.is_active[intervals[:count], events.y[:count], events.x[:count]] = True

    def build_labels(self) -> Labels:
        rows = [
            row
            for shift in range(0, MAX_PEOPLE * BITS_PER_PERSON, BITS_PER_PERSON)
            for rule in _RULES
            for row in self._generate_boxes(rule, shift)
        ]
        boxes = np.array(rows, BOX)
        return Labels(boxes[boxes["t_us"].argsort(stable=True)], self.times_us)

    def _generate_boxes(self, rule: _Rule, shift: int) -> Iterator[tuple]:
        mask, active_mask = int(rule.parts) << shift, int(rule.active_parts) << shift
        shapes = [shape for shape in self.shapes if shape.part & mask]
        if not shapes:
            return
        areas = np.sum([_compute_area(shape) for shape in shapes], 0)
        areas = areas[self.step_intervals.searchsorted(np.arange(len(self.parts)))]
        class_index = BOX_CLASSES.index(rule.class_name)
        for index, parts in enumerate(self.parts):
            is_visible = (parts & mask) != 0
            rows, columns = (np.flatnonzero(is_visible.any(axis)) for axis in (1, 0))
            if not len(rows):
                continue
            width, height = columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]
            # An arm that sweeps over a still body causes events that do not show the body.
            counted = parts == active_mask if mask != active_mask else is_visible
            activity = self.is_active[index][counted]
            is_difficult = bool(
                min(width, height) < rule.min_side
                or np.count_nonzero(is_visible) < rule.min_visible_share * areas[index]
                or np.count_nonzero(activity) <= rule.min_active_share * len(activity)
            )
            rectangle = columns[0], rows[0], width, height
            yield create_box(self.times_us[index], rectangle, class_index, 1, is_difficult)


def _compute_area(capsule: Shape) -> NDArray:
    radius = capsule.radius[:, 0]
    return radius * (2 * np.linalg.norm(capsule.end - capsule.start, axis=1) + np.pi * radius)
