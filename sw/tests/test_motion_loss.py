"""The training-only motion regression."""

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.network import FrameInput
from tritwave_sw.training.recipe import Recipe, Stage
from tritwave_sw.training.topology import Spatial, Topology

torch = pytest.importorskip("torch")

from tritwave_sw.training.learner import Learner  # noqa: E402
from tritwave_sw.training.model import Model  # noqa: E402
from tritwave_sw.training.motion import measure_motion  # noqa: E402


def draw_track(*corners):
    """Return one window with a 4 x 4 square at each frame's (x, y)."""
    window = torch.zeros(1, len(corners), 16, 16)
    for frame, (x, y) in enumerate(corners):
        window[0, frame, y : y + 4, x : x + 4] = -1
    return window


def test_targets_have_signs_of_position_velocity_and_turn():
    right_then_down = draw_track((0, 0), (10, 0), (10, 10))
    assert measure_motion(right_then_down).sign().tolist() == [[1, -1, 1, 1, 1]]
    assert measure_motion(right_then_down.flip(1)).sign().tolist() == [[1, -1, -1, -1, -1]]
    assert measure_motion(torch.zeros(1, 3, 16, 16)).tolist() == [[0] * 5]


def test_loss_trains_the_head():
    torch.manual_seed(0)
    encoder = FrameInput(frames=3, width=32, height=32)
    network = Topology((Spatial(8, pool=(4, 4)),), (), 1).build_skeleton(encoder, "ab")
    corners = np.random.default_rng(0).integers(12, size=(16, 3, 2))
    windows = torch.stack([draw_track(*track) for track in corners])
    learner = Learner(Model(network, predicts_motion=True), Stage(1, motion_loss=1), None)
    labels = torch.zeros(16, dtype=torch.int64)
    losses = [learner.update(windows, labels, 0)["motion_loss"] for _ in range(40)]
    assert losses[-1] < losses[0] / 4


def test_too_few_frames_are_refused():
    with pytest.raises(InputError, match="`motion_loss` needs windows of at least 3 frames"):
        Recipe((Stage(1, motion_loss=1),), FrameInput(frames=2))
