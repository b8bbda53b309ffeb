"""The parts of an evaluation that its command's tests do not isolate."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.datasets import LabelledClip, open_dataset
from tritwave_sw.evaluation import Perturbation, evaluate
from tritwave_sw.evaluation.inference import filter_winners
from tritwave_sw.events import Events, Recording
from tritwave_sw.frames.builder import View, frames_as_recording
from tritwave_sw.network import Classifier, FrameInput, Network
from tritwave_sw.reference.decision import Decision

INPUT = FrameInput(10, frames=1, stride=1, width=2, height=1, downsample=False)
CLASSES = "wave", "background"


class FloatClassifier:
    """Its winner is the index of the larger pixel."""

    input, classes, span = INPUT, CLASSES, 1

    def winners(self, frames):
        return (int(frame.argmax()) for frame in frames)


def make_recording(pixel_indices):
    return frames_as_recording(np.eye(2, dtype=np.int8)[pixel_indices, None], INPUT)


@pytest.mark.parametrize(
    ("winners", "expected"),
    [
        ([2, 2, 0, 2, 1, 1, 1], [2, 2, 2, 2, 0, 1, 1]),
        ([None, 1, None, None, 1, 1], [None, 1, None, None, None, 1]),
    ],
)
def test_filter_winners_votes_over_past_windows(winners, expected):
    decisions = [Decision(0, None, 0, winner, None, False) for winner in winners]
    assert [decision.winner for decision in filter_winners(decisions, 3)] == expected


@pytest.mark.parametrize(("has_polarity", "on_share"), [(True, 0.5), (False, 1)])
def test_noise_is_uniform_seeded_and_in_time_order(has_polarity, on_share):
    times = np.array([5, 6, 10, 15]) * 1_000_000
    source = Events(times, *np.zeros((2, 4), np.uint16), np.ones(4, bool))
    recording = Recording("", lambda: iter([source[:2], source[2:]]), has_polarity=has_polarity)
    noisy = Perturbation(noise_hz=100).apply(recording, View(20, 10, left=3, top=1), seed=1)
    events = Events.join(noisy.chunks())
    assert np.array_equal(events.t, np.sort(Events.join(noisy.chunks()).t))
    assert events.t[events.x == 0].tolist() == times.tolist()
    assert (events.t[0], events.t[-1]) == (times[0], times[-1])
    noise = events[events.x > 0]
    assert np.histogram(noise.t, 10)[0] == pytest.approx([20_000] * 10, rel=0.03)
    pixel_counts = np.bincount((noise.y - 1) * 20 + noise.x - 3)
    assert pixel_counts == pytest.approx([1000] * 200, rel=0.15)
    assert noise.on.mean() == pytest.approx(on_share, abs=0.01)


def test_each_generated_clip_is_read_once():
    recording, reads = make_recording([0, 0, 0]), []
    counted = replace(recording, chunks=lambda: reads.append(1) or recording.chunks())
    clips = [LabelledClip(label, label, None, lambda: counted) for label in CLASSES]
    network = Network(INPUT, (Classifier(np.eye(2, dtype=np.int8)[:, None, None]),), CLASSES)
    assert evaluate(network, clips).window_accuracy == 1
    assert len(reads) == 2


def test_ibm_clip_can_go_to_a_worker_after_it_was_read(tmp_path):
    (tmp_path / "user24_led.csv").write_text("t,x,y,p\n0,0,0,1\n200000,1,0,1\n400000,2,0,1\n")
    (tmp_path / "user24_led_labels.csv").write_text("class,start,end\n1,100000,300000\n")
    (clip,) = open_dataset(tmp_path).clips
    clip.open()
    assert Events.join(pickle.loads(pickle.dumps(clip)).open().chunks()).x.tolist() == [1]


def test_float_network_rejects_by_its_background_class():
    clips = [
        LabelledClip("1", "wave", None, lambda: make_recording([1, 0, 0, 0])),
        LabelledClip("2", "background", None, lambda: make_recording([0] * 3 + [1] * 7)),
    ]
    report = evaluate(FloatClassifier(), clips).as_json()
    assert (report["window_accuracy"], report["rejected_windows"]) == (0.75, [1, 0])
    assert (report["false_wakeups"]["count"], report["trade_off"]) == (1, [])
    assert report["wakeup_latency"]["median_seconds"] == 0.4
