"""Pei and Coenen's weights, trained on DVS128 Gesture, test our float TENN and our simulator.

The weights have no licence: never ship them, and never train on their outputs.
"""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from tritwave_sw.datasets.simulated import list_simulated_gestures
from tritwave_sw.events import read_recording
from tritwave_sw.events.simulator import CLASSES
from tritwave_sw.frames.builder import View, build_counts
from tritwave_sw.network import FrameInput
from tritwave_sw.training.baselines.float_network import FloatTopology

torch = pytest.importorskip("torch")

from safetensors.torch import load_file  # noqa: E402

from tritwave_sw.training.baselines.float_model import FloatModel  # noqa: E402

GESTURE_CLASSES = CLASSES[:10]  # without other_gestures
# Substitutions, in order, from the published parameter names to ours.
RENAMES = {
    r"^classifier\.1": "head",
    r"^conv_blocks": "body",
    r"t_skip": "skip",
    r"conv_t\.0\.weight": "temporal.coefficients",
    r"conv_t\.1\.0": "mix.0",
    r"conv_t\.2\.weight": "mix.2.matrix",
    r"conv_t\.3\.0": "mix.3",
    r"conv_s\.0\.weight": "spatial.0.matrix",
    r"conv_s\.1\.0": "spatial.1",
    r"conv_s\.2\.weight": "spatial.3.matrix",
    r"conv_s\.3\.0": "spatial.4",
}


def load_published_model(data):
    published = load_file(data / "pleiades/dvs128.safetensors")
    stage = FrameInput(100, width=128, height=128, downsample=False)
    model = FloatModel(FloatTopology().build_skeleton(stage, GESTURE_CLASSES))
    for index, block in enumerate(model.body):
        # The two bases differ, but must span the same kernels.
        prefix, basis = f"conv_blocks.{index}.conv_t.0", block.temporal.basis
        transform = published.pop(f"{prefix}.transform")
        basis_change = transform @ torch.linalg.pinv(basis)
        torch.testing.assert_close(basis_change @ basis, transform)
        published[f"{prefix}.weight"] @= basis_change
    state, initial_state = {}, model.state_dict()
    for name, tensor in published.items():
        for pattern, replacement in RENAMES.items():
            name = re.sub(pattern, replacement, name)
        state[name] = tensor.reshape(initial_state[name].shape)
    model.load_state_dict(state)
    return model.eval()


@pytest.fixture(scope="module")
def model(data):
    return load_published_model(data)


def classify_recording(model, recording, bins=slice(None)):
    """The class that most inferences predict on the 10 ms time bins in the slice `bins`."""
    counts = islice(build_counts(recording, model.input, View(128, 128)), bins.start, bins.stop)
    votes = Counter(int(logits.argmax()) for logits in model.stream(counts, chunk=8))
    return GESTURE_CLASSES[votes.most_common(1)[0][0]]


@pytest.mark.parametrize(
    "bins",
    [
        pytest.param(slice(100, 160), id="excerpt"),
        pytest.param(slice(None), id="complete", marks=pytest.mark.slow),
    ],
)
def test_published_weights_classify_every_real_clip(model, data, bins):
    paths = sorted(data.glob("gesture/*/*"))
    assert len(paths) == 11
    actual = [classify_recording(model, read_recording(path), bins) for path in paths]
    assert actual == [path.parent.name for path in paths]


@pytest.mark.slow
def test_published_weights_classify_simulated_subjects(model, capsys):
    clips = [clip for clip in list_simulated_gestures(50) if clip.label in GESTURE_CLASSES]
    predictions = {label: Counter() for label in GESTURE_CLASSES}
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda clip: classify_recording(model, clip.open()), clips)
        for clip, predicted in zip(clips, results, strict=True):
            predictions[clip.label][predicted] += 1
    correct_counts = [predictions[label].pop(label, 0) for label in GESTURE_CLASSES]
    with capsys.disabled():
        for label, count in zip(GESTURE_CLASSES, correct_counts, strict=True):
            print(f"\n{label}: {count} of 50, errors: {dict(predictions[label])}", end="")
        print(f"\ntotal: {sum(correct_counts)} of {len(clips)}")
    assert sum(correct_counts) >= 0.95 * len(clips)
    assert min(correct_counts) >= 45
