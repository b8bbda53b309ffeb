"""Examples, augmentation and CenterNet's targets agree with the frames and with the decoder."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from tritwave_sw.boxes import BOX, create_box, get_corners
from tritwave_sw.datasets.detection.dataset import Sample
from tritwave_sw.datasets.detection.examples import load_examples
from tritwave_sw.datasets.detection.label_file import LabelFile
from tritwave_sw.events import Recording
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.ir.detection import Detection
from tritwave_sw.network_file import load_network
from tritwave_sw.reference.detection import decode_map
from tritwave_sw.training.detection.augment import BoxAugment
from tritwave_sw.training.detection.centernet import build_targets, compute_losses

RECTANGLES = [(10, 20, 40, 90), (25.5, 58, 9, 14), (80, 4, 30, 60)]
# The hand shares its centre cell with the first person.
BOXES = np.array([create_box(0, RECTANGLES[i], i % 2) for i in range(3)], BOX)


def find_extent(frame):
    rows, columns = frame.nonzero()
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def create_ideal_map(targets):
    logits = 20 * targets.is_centre[:, :, None] - 10
    return torch.cat([logits, targets.boxes], 2).flatten(1, 2)


def test_the_targets_decode_to_their_boxes_and_have_no_loss():
    targets = build_targets([BOXES[:0], BOXES], 8, (2, 16, 16))
    maps = create_ideal_map(targets)
    assert compute_losses(maps, targets) == pytest.approx((0, 0), abs=1e-5)
    integers = (maps * torch.tensor([64, 16, 16, 16, 16] * 2)[:, None, None]).round().int().numpy()
    empty, full = (decode_map(each, Detection(4)).boxes for each in integers)
    assert not empty
    decoded = sorted((*box.compute_bounds(8), box.class_index) for box in full)
    assert decoded == [(*RECTANGLES[i], i % 2) for i in range(3)]


def test_losses_for_a_missed_centre_and_a_wrong_size():
    targets = build_targets([BOXES[:1]], 8, (1, 16, 16))
    maps = create_ideal_map(targets)
    maps[:, 0].clamp_(max=0)
    maps[:, 1] *= 1.5
    assert compute_losses(maps, targets) == pytest.approx((0.25 * np.log(2), 0.25), abs=1e-4)


@pytest.mark.parametrize("flag", ["is_difficult", "is_crowd"])
def test_an_ignored_box_is_neither_a_centre_nor_a_negative(flag):
    boxes = BOXES[:1].copy()
    boxes[flag] = True
    targets = build_targets([boxes], 8, (1, 16, 16))
    assert not targets.is_centre.any()
    assert targets.negative_weights[0, 0, 8, [3, 15]].tolist() == pytest.approx([0, 1], abs=0.01)


def test_boxes_follow_the_augmented_pixels():
    frames = np.zeros((2, 96, 128), np.int8)
    frames[:, 30:70, 20:50] = 1
    boxes = np.array([create_box(0, (20, 30, 30, 40), 0)], BOX)
    augment, rng = BoxAugment(30, 0.6, 1.3, 0.3, mirror=True), np.random.default_rng(0)
    lefts = []
    for _ in range(30):
        moved_frames, moved_boxes = augment.transform_geometry(rng, frames, boxes)
        assert get_corners(moved_boxes)[0] == pytest.approx(find_extent(moved_frames[1]), abs=0.51)
        lefts.append(moved_boxes["x"][0])
    assert min(lefts) < 20 and max(lefts) > 70
    assert np.array_equal(BoxAugment().transform_geometry(rng, frames, boxes)[0], frames)


def test_examples_have_the_frames_before_each_label_on_the_network_s_grid(tmp_path, monkeypatch):
    """Frame k of a 304 x 240 sensor has a square at x = 8 k. The view flips it and bins by 4."""
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path))
    frame, y, x = np.mgrid[:21, 40:60, :16].reshape(3, -1)
    events = Events(1_000_000 + frame * 16_667, x + 8 * frame, y, x >= 0)
    recording = Recording("squares", lambda: iter([events]), (304, 240))
    ends = [2, 20, 90]  # the last is after the recording
    times_us = np.array([1_000_000 + end * 16_667 for end in ends])
    rows = [
        create_box(t, (8 * end - 8, 40, 16, 20), 0) for t, end in zip(times_us, ends, strict=True)
    ]
    sample = Sample(
        "squares", lambda: (recording, LabelFile(np.array(rows, BOX), times_us=times_us)), ""
    )
    network, options = load_network("people"), ViewOptions(flip_x=True)

    early, late = load_examples([sample], network, 3, options)
    assert [frame.any() for frame in early.read_frames()] == 4 * [False] + 2 * [True]
    assert [find_extent(frame)[0] for frame in late.read_frames()] == [70, 68, 66, 64, 62, 60]
    for example in (early, late):
        assert get_corners(example.boxes).tolist() == [find_extent(example.read_frames()[-1])]
    _, cached = load_examples([replace(sample, open=None)], network, 3, options)
    assert np.array_equal(cached.read_frames(), late.read_frames())
