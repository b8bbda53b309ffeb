"""The scoreboard detects wrong rejection settings and faults of the compiler's lowering."""

from dataclasses import replace

import numpy as np

from tritwave_hw.compiler import compile_network, lowered, program
from tritwave_hw.config import PRESETS
from tritwave_sw.clip import open_clip
from tritwave_sw.frames.builder import frames_as_recording
from tritwave_sw.network import Classifier, FrameInput, Network, Rejection
from tritwave_tb.cosim.runner import Bench, Case

TINY = PRESETS["tiny"]
ENCODER = FrameInput(30, frames=1, stride=1, width=3, height=1, downsample=False)
# A class's score is its pixel. The network has no layer on feature maps, so the compiler lowers it.
NETWORK = Network(
    ENCODER,
    (Classifier(np.eye(3, dtype=np.int8)[..., None]),),
    ("a", "b", "background"),
    rejection=Rejection("background", min_margin=1, skip_idle=True, votes=1, wake_classes=("a",)),
)
FRAMES = np.array([[1, 0, 0], [0, 0, 0], [0, 1, 0], [1, 1, 0], [0, 0, 1], [1, -1, 0]], np.int8)
CLIP = open_clip(frames_as_recording(FRAMES[:, None], ENCODER), NETWORK)


def test_rtl_rejects_by_activity_margin_and_background():
    (outcome,) = Bench(TINY).run([Case(CLIP)])
    assert outcome.difference is None and outcome.counts["skipped"] == 1
    assert outcome.scores == np.delete(FRAMES, 1, 0).tolist()
    assert [
        (decision.activity, decision.gesture, decision.wakeup) for decision in outcome.decisions
    ] == [
        (1, 0, True),
        (0, None, False),
        (1, 1, False),
        (2, None, False),
        (1, None, False),
        (2, 0, True),
    ]


def test_scoreboard_detects_each_wrong_setting():
    faults = {
        "window 4, winner": {"background": None},
        "window 3, winner": {"min_margin": 0},
        "window 2, wakeup": {"wake_classes": None},
        "window 0, gesture": {"votes": 3},
        "window 1, skipped": {"skip_idle": False},
    }
    networks = (
        replace(NETWORK, rejection=replace(NETWORK.rejection, **fields))
        for fields in faults.values()
    )
    cases = [Case(CLIP, program=compile_network(network, TINY)) for network in networks]
    for outcome, expected in zip(Bench(TINY).run(cases), faults, strict=True):
        assert outcome.mismatches and str(outcome.difference).startswith(expected)


def test_scoreboard_detects_lowering_fault(monkeypatch):
    def lower_with_swapped_channels(network):
        copy, *layers = lowered(network).layers
        return replace(network, layers=(replace(copy, weights=copy.weights[::-1]), *layers))

    monkeypatch.setattr(program, "lowered", lower_with_swapped_channels)
    (outcome,) = Bench(TINY).run([Case(CLIP)])
    assert str(outcome.difference) == "window 0, layer 1, class 0: actual 0, expected 1"
