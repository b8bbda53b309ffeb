"""The golden decoder of detection maps."""

import numpy as np
import pytest

from tritwave_sw.ir.detection import Detection, compute_probability, compute_threshold
from tritwave_sw.reference.detection import Box, BoxList, decode_map


def build_map(*heat_maps, box=(0, 0, 0, 0)):
    return np.concatenate(
        [[logits, *(np.full_like(logits, value) for value in box)] for logits in heat_maps]
    )


def get_cells(result):
    return [(box.class_index, box.centre_y // 16, box.centre_x // 16) for box in result.boxes]


def test_box_is_the_cell_plus_its_offset():
    output_map = build_map([[-9, -9, -9], [-9, -9, 70]], box=(48, 24, 5, -3))
    (box,) = decode_map(output_map, Detection(8)).boxes
    assert box == Box(0, 70, centre_x=37, centre_y=13, width=48, height=24)
    assert box.compute_bounds(8) == (6.5, 0.5, 24, 12)


def test_classes_in_one_cell_have_their_own_sizes():
    output_map = np.concatenate([build_map([[3]], box=(size, 1, 0, 0)) for size in (90, 9)])
    assert [box.width for box in decode_map(output_map, Detection(1)).boxes] == [90, 9]


def test_values_saturate():
    (box,) = decode_map(build_map([[5000, 9000]], box=(-4, 9000, 999, -999)), Detection(1)).boxes
    assert box == Box(0, 2047, centre_x=127, centre_y=-128, width=0, height=8191)


def test_plateau_gives_its_first_cell():
    result = decode_map(build_map([[0, 0, 0], [0, 5, 5], [0, 5, 5]]), Detection(1, threshold=1))
    assert get_cells(result) == [(0, 1, 1)]


def test_threshold_is_inclusive():
    output_map = build_map([[3, 0, 2]])
    assert get_cells(decode_map(output_map, Detection(1, threshold=3))) == [(0, 0, 0)]
    assert decode_map(output_map, Detection(1, threshold=4)) == BoxList()


def test_order_is_logit_then_raster_then_class_and_overflow_keeps_the_highest():
    output_map = build_map([[1, 0, 7, 0, 9]], [[7, 0, 7, 0, 0]])
    expected = [(0, 0, 4), (1, 0, 0), (0, 0, 2), (1, 0, 2), (0, 0, 0)]
    for max_boxes in (3, 4, 5, 6):
        result = decode_map(output_map, Detection(1, 1, max_boxes))
        assert (get_cells(result), result.overflow) == (expected[:max_boxes], max_boxes < 5)


@pytest.mark.parametrize("probability", [0.01, 0.3, 0.5, 0.97])
def test_threshold_is_the_lowest_logit_that_reaches_the_probability(probability):
    threshold = compute_threshold(probability)
    assert compute_probability(threshold - 1) < probability <= compute_probability(threshold)
