"""Driving recordings through a mapped core with the detection head."""

import asyncio
from collections.abc import Iterator

from tritwave_sw.clip import BaseClip
from tritwave_sw.detector import detect_clip
from tritwave_sw.reference.detection import BoxList

from .workload import Workload


class DetectionWorkload(Workload):
    """The host reads the list after each inference. `Inference.scores` has its fields."""

    def iterate_expected(self, clip: BaseClip) -> Iterator[list[int] | None]:
        return (None if each.skipped else _flatten(each.box_list) for each in detect_clip(clip))

    def _read_result(self) -> list[int] | None:
        """A skipped window also gives a list, which the host does not read."""
        if self.simulator[f"{self._head}.was_skipped"]:
            return None
        _, box_list = asyncio.run(self._driver.read_boxes())
        return _flatten(box_list)


def _flatten(box_list: BoxList) -> list[int]:
    return [int(box_list.overflow), *(field for box in box_list.boxes for field in box)]
