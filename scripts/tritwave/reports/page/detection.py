"""The page's data for a detector's boxes and heat maps."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.detector import DetectionResult, detect_clip, get_detection
from tritwave_sw.ir.detection import CLASS_CHANNELS, LOGIT_RANGE, compute_probability
from tritwave_sw.reference.detection import Box, BoxList
from tritwave_tb.cosim.outcome import Outcome

from ..boxes import list_boxes
from . import pictures, plots


class DetectionView:
    template_name = "detection.html"

    def __init__(self, outcome: Outcome) -> None:
        self._clip, self._class_count = outcome.clip, len(outcome.clip.network.classes)
        self._expected = [replace(each, output_map=None) for each in detect_clip(outcome.clip)]
        self._actual: list[DetectionResult] = outcome.decisions[: len(self._expected)]
        self.colours = plots.get_box_colours(self._class_count)
        self.skipped = [result.skipped for result in self._actual]

    def describe_clip(self, axis: plots.TimeAxis) -> dict[str, Any]:
        golden, rtl = self._stack_scores(self._expected), self._stack_scores(self._actual)
        differs = np.ones(len(golden), bool)
        pairs = zip(self._actual, self._expected, strict=False)
        differs[: len(self._actual)] = [a.box_list != b.box_list for a, b in pairs]
        return {
            "box_count": sum(len(result.box_list.boxes) for result in self._actual),
            "scores_plot": plots.draw_scores(axis, golden, rtl, differs, self.colours),
        }

    def describe_window(self, index: int) -> dict[str, Any]:
        result, expected = self._actual[index], self._expected[index].box_list
        return {
            "rtl": [self._describe_box(result, box, expected) for box in result.box_list.boxes],
            "missing": [
                self._describe_box(result, box, result.box_list)
                for box in expected.boxes
                if box not in result.box_list.boxes
            ],
            "heat": [] if result.output_map is None else self._render_heat(result.output_map),
            "activity": result.activity,
            "skipped": result.skipped,
            "overflow": result.box_list.overflow,
            "wakeup": result.wakeup,
        }

    def _describe_box(self, result: DetectionResult, box: Box, other: BoxList) -> dict[str, Any]:
        """`bounds` is in the input's pixels, and `source` in the recording's, if it is in view."""
        located = list_boxes(self._clip, replace(result, box_list=BoxList((box,))))
        return {
            "index": box.class_index,
            "score": compute_probability(box.logit),
            "bounds": box.compute_bounds(get_detection(self._clip.network).stride),
            "source": [each[key] for each in located for key in ("x", "y", "width", "height")],
            "matches": box in other.boxes,
        }

    def _render_heat(self, output_map: NDArray) -> list[str]:
        logits = output_map[:: len(CLASS_CHANNELS)].clip(*LOGIT_RANGE)
        probabilities = np.vectorize(compute_probability)(logits)
        return list(map(pictures.render_heat_map, probabilities, self.colours, strict=True))

    def _stack_scores(self, results: list[DetectionResult]) -> NDArray:
        """Return each window's highest score for each class, which is NaN without a box."""
        rows = np.full((len(self._expected), self._class_count), np.nan)
        for row, result in zip(rows, results, strict=False):
            for box in reversed(result.box_list.boxes):
                row[box.class_index] = compute_probability(box.logit)
        return rows
