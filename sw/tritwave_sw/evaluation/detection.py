"""A detector's average precision on labelled samples, by the golden model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from ..boxes import BOX, Boxes
from ..datasets.detection.dataset import Sample
from ..datasets.detection.labelled_clip import open_sample
from ..detector import detect_clip, get_detection, locate_boxes
from ..frames.views import ViewOptions
from ..ir.detection import compute_probability, compute_threshold
from ..network import Network
from ..reference.golden import limit_blas_threads
from ..support.workers import Workers
from .average_precision import Precision, measure_precision

MIN_SCORE = 0.02  # the threshold at which the precision-recall curve ends
_NO_BOXES = np.zeros(0, BOX)


def evaluate_detector(
    network: Network, samples: Sequence[Sample], options: ViewOptions | None = None, jobs: int = 1
) -> Precision:
    """Compare the labels of each instant with the boxes of the result that is nearest in time.

    An instant without a result within one result period has no detections.
    """
    detection = get_detection(network)
    threshold = min(detection.threshold, compute_threshold(MIN_SCORE))
    sensitive = replace(network, task=replace(detection, threshold=threshold))
    detect = partial(_detect_sample, sensitive, options or ViewOptions())
    results = Workers(max(min(jobs, len(samples)), 1)).map(detect, samples)
    progress = tqdm(results, "evaluating", len(samples), unit="file", disable=None, leave=False)
    images, without_result = [], []
    for result, sample in zip(progress, samples, strict=True):
        images += [(labels, _NO_BOXES if boxes is None else boxes) for labels, boxes in result]
        without_result += [sample.name for _, boxes in result if boxes is None]
    min_score = np.float32(compute_probability(detection.threshold))  # rounded as a score is
    precision = measure_precision(images, network.classes, float(min_score))
    if not without_result:
        return precision
    first_result_ms = network.span * 1000 / network.input.fps
    note = (
        f"instants without a result, whose labels count as missed: {len(without_result):,}, as in "
        f"{without_result[0]} (results run from {first_result_ms:.0f} ms to the last event)"
    )
    return replace(precision, notes=(note,))


def _detect_sample(
    network: Network, options: ViewOptions, sample: Sample
) -> list[tuple[Boxes, Boxes | None]]:
    """Return the labels of each instant, and the detections if it has a result."""
    opened = open_sample(sample, network, options)
    clip, labels, stride = opened.clip, opened.labels, network.input.stride
    positions = (opened.locate_instants() - network.span) / stride
    indices = positions.round().clip(0, clip.inferences - 1)
    indices = np.where(abs(positions - indices) <= 1, indices, -1).astype(int).tolist()
    needed = set(indices)
    with limit_blas_threads():
        results = enumerate(detect_clip(clip))
        boxes = {index: locate_boxes(clip, result) for index, result in results if index in needed}
    return [
        (labels.get_boxes(t_us), boxes.get(index))
        for t_us, index in zip(labels.times_us.tolist(), indices, strict=True)
    ]
