"""COCO's mean average precision of detected boxes, computed by pycocotools."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ..boxes import Boxes

MAX_DETECTIONS = 100  # of a class in one image, as in COCO


@dataclass(frozen=True)
class ClassPrecision:
    """The result of one class. An average precision is None without a label that counts."""

    label_count: int  # without the difficult labels and the crowds
    difficult_count: int
    ap50: float | None  # at an IoU of 0.5
    ap: float | None  # the mean over IoUs of 0.5 to 0.95
    true_count: int  # detections of at least the threshold that match a label at an IoU of 0.5
    false_count: int


@dataclass(frozen=True)
class Precision:
    classes: dict[str, ClassPrecision]
    image_count: int
    threshold: float  # the score from which `true_count` and `false_count` count
    notes: tuple[str, ...] = ()

    @property
    def map50(self) -> float | None:
        return _compute_mean([result.ap50 for result in self.classes.values()])

    @property
    def map(self) -> float | None:
        return _compute_mean([result.ap for result in self.classes.values()])

    def to_json(self) -> dict[str, Any]:
        classes = {name: asdict(result) for name, result in self.classes.items()}
        counts = {"instants": self.image_count, "threshold": self.threshold}
        return {"map50": self.map50, "map": self.map, **counts, "classes": classes}


def measure_precision(
    images: Sequence[tuple[Boxes, Boxes]], classes: Sequence[str], threshold: float
) -> Precision:
    """`images` has the labels and the detections of each labelled instant."""
    with redirect_stdout(io.StringIO()):  # pycocotools prints its progress
        labels, detections = (
            _build_index([image[side] for image in images], len(classes)) for side in (0, 1)
        )
        evaluator = COCOeval(labels, detections, "bbox")
        evaluator.params.areaRng, evaluator.params.maxDets = [[0, 1]], [MAX_DETECTIONS]
        evaluator.evaluate()
        evaluator.accumulate()
    results = {}
    for index, name in enumerate(classes):
        matches = [m for m in evaluator.evalImgs if m and m["category_id"] == index]
        is_ignored = _join([m["gtIgnore"] for m in matches]) > 0
        is_counted = _join([m["dtScores"] for m in matches]) >= threshold
        is_counted &= _join([m["dtIgnore"][0] for m in matches]) == 0
        is_true = _join([m["dtMatches"][0] for m in matches])[is_counted] > 0
        label_count, curves = int((~is_ignored).sum()), evaluator.eval["precision"][:, :, index]
        results[name] = ClassPrecision(
            label_count,
            difficult_count=int(is_ignored.sum()),
            ap50=float(curves[0].mean()) if label_count else None,
            ap=float(curves.mean()) if label_count else None,
            true_count=int(is_true.sum()),
            false_count=int((~is_true).sum()),
        )
    return Precision(results, len(images), threshold)


def _build_index(images: Sequence[Boxes], class_count: int) -> COCO:
    annotations = [
        {
            "image_id": image_id,
            "category_id": class_index,
            "bbox": [x, y, width, height],
            "score": score,
            "iscrowd": int(is_crowd),
            # COCOeval ignores a label whose area is outside the evaluated range.
            "area": -1 if is_difficult else 1,
        }
        for image_id, boxes in enumerate(images)
        for _, x, y, width, height, class_index, score, is_difficult, is_crowd in boxes.tolist()
    ]
    index = COCO()
    index.dataset = {
        "images": [{"id": image_id} for image_id in range(len(images))],
        "categories": [{"id": class_index} for class_index in range(class_count)],
        # COCOeval takes the identifier 0 for no match.
        "annotations": [fields | {"id": number} for number, fields in enumerate(annotations, 1)],
    }
    index.createIndex()
    return index


def _join(arrays: Sequence[Sequence[float]]) -> NDArray:
    return np.concatenate([np.zeros(0), *arrays])


def _compute_mean(values: Sequence[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None
