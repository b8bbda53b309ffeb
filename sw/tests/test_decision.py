from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.network import Classifier, Conv2d, FrameInput, Network, Rejection, TemporalConv
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.reference import golden
from tritwave_sw.reference.decision import decide_steps, summarise_decisions

CLASSES = "a", "b", "background"
INPUT = FrameInput(frames=1, stride=1, width=3, height=1, downsample=False)
PATTERNS = {
    "a": [1, -1, 0],
    "b": [-1, 1, 0],
    "g": [0, 0, 1],
    "t": [1, 1, 0],
    "w": [1, 0, 0],
    ".": [0, 0, 0],
}


def make_network(**settings):
    """Each class's score is one pixel of the frame."""
    weights = np.eye(3, dtype=np.int8).reshape(3, 1, 1, 3)
    rejection = Rejection("background", **settings)
    return Network(INPUT, (Classifier(weights),), CLASSES, rejection=rejection)


def make_frames(text):
    return [np.array([PATTERNS[letter]], np.int8) for letter in text]


def decide(text, **settings):
    network = make_network(**settings)
    return list(decide_steps(network, golden.run(network, make_frames(text))))


def test_background_margin_and_activity_each_reject():
    assert [d.winner for d in decide("abgtw.")] == [0, 1, None, 0, 0, None]
    assert [d.winner for d in decide("atw", min_margin=1)] == [0, None, 0]
    assert [d.winner for d in decide("atw", min_activity=2)] == [0, 0, None]


def test_gesture_follows_majority_and_wakes_again_after_rejection():
    decisions = decide("aaa..aabb", votes=3)
    assert [d.gesture for d in decisions] == [None, 0, 0, 0, None, None, 0, 0, 1]
    assert [index for index, d in enumerate(decisions) if d.wakeup] == [1, 6, 8]


def test_wake_classes_mask_interrupt_but_not_gesture():
    decisions = decide("aabb", votes=3, wake_classes=("b",))
    assert [d.gesture for d in decisions] == [None, 0, 0, 1]
    assert [d.wakeup for d in decisions] == [False, False, False, True]


@pytest.mark.parametrize(
    ("text", "label"), [("....", None), ("a", 0), ("bbb" + "." * 20, 1), ("..a..b..a..", None)]
)
def test_clip_label_ignores_rejected_inferences(text, label):
    assert summarise_decisions(decide(text)).label == label


def test_idle_window_has_scores_unless_skipped():
    assert decide(".")[0].scores.tolist() == [0, 0, 0]
    assert decide(".", skip_idle=True)[0].scores is None


def test_skipped_window_leaves_zero_state():
    # The first layer outputs +1 for any input, and the second sums the last two of those.
    zero = np.zeros(1, np.int32)
    constant = Conv2d(np.zeros((1, 1, 1, 3), np.int8), zero, zero, padding="valid")
    temporal = TemporalConv(np.ones((1, 1, 2), np.int8), zero, zero + 2)
    layers = constant, temporal, Classifier(np.ones((1, 1, 3), np.int8))
    network = Network(INPUT, layers, ("a",), rejection=Rejection(skip_idle=True))
    steps = list(golden.run(network, make_frames("aaaa.aaaa")))
    scores = [None if step.scores is None else int(step.scores[0]) for step in steps]
    assert scores == [None, None, None, 3, None, 1, 1, 2, 3]
    assert [step.skipped for step in steps] == [index == 4 for index in range(9)]


def test_network_file_keeps_rejection(tmp_path):
    network = make_network(min_activity=2, min_margin=9, skip_idle=True, wake_classes=("b",))
    save_network(network, tmp_path / "network")
    assert load_network(tmp_path / "network").rejection == network.rejection


@pytest.mark.parametrize("settings", [{"background": "c"}, {"wake_classes": ("a", "c")}])
def test_unknown_class_is_refused(settings):
    with pytest.raises(InputError, match="'c'"):
        replace(make_network(), rejection=Rejection(**settings))
