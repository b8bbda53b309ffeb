"""Average precision, on cases that can be computed by hand."""

import numpy as np
import pytest

from tritwave_sw.boxes import BOX, create_box
from tritwave_sw.evaluation.average_precision import measure_precision

LEFT, RIGHT, ELSEWHERE = (0, 0, 10, 10), (20, 0, 10, 10), (50, 50, 10, 10)


def measure(labels, detections):
    """`detections` are (rectangle, score), of the first of two classes."""
    rows = [create_box(0, rectangle, 0, score) for rectangle, score in detections]
    return measure_precision([(np.array(labels, BOX), np.array(rows, BOX))], ("a", "b"), 0.5)


def test_a_false_box_between_two_true_ones():
    labels = [create_box(0, LEFT, 0), create_box(0, RIGHT, 0)]
    result = measure(labels, [(LEFT, 0.9), (ELSEWHERE, 0.8), (RIGHT, 0.4)])
    # COCO samples 101 recalls: 51 have a precision of 1, and 50 of 2/3.
    assert result.map50 == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert (result.classes["a"].true_count, result.classes["a"].false_count) == (1, 1)
    assert result.classes["b"].ap50 is None


def test_map_averages_ten_overlaps():
    result = measure([create_box(0, LEFT, 0)], [((0, 0, 10, 6.25), 0.9)])
    assert (result.map50, result.map) == pytest.approx((1, 0.3))


def test_a_difficult_label_excuses_only_a_matching_box():
    labels = [create_box(0, LEFT, 0), create_box(0, RIGHT, 0, is_difficult=True)]
    assert measure(labels, [(LEFT, 0.6)]).map50 == pytest.approx(1)
    assert measure(labels, [(RIGHT, 0.9), (LEFT, 0.6)]).map50 == pytest.approx(1)
    assert measure(labels, [((21, 1, 2, 2), 0.9), (LEFT, 0.6)]).map50 == pytest.approx(0.5)


def test_a_crowd_excuses_every_box_inside_it():
    labels = [create_box(0, LEFT, 0), create_box(0, RIGHT, 0, is_crowd=True)]
    detections = [((21, 1, 2, 2), 0.9), ((25, 5, 2, 2), 0.8), (LEFT, 0.6)]
    assert measure(labels, detections).map50 == pytest.approx(1)


def test_no_detections_and_no_labels():
    assert measure([create_box(0, LEFT, 0)], []).map50 == 0
    result = measure([], [(LEFT, 0.9)])
    assert (result.map50, result.classes["a"].false_count) == (None, 1)
    assert measure_precision([], ("a",), 0.5).map50 is None
