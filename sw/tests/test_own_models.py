"""Folding a user's model of tritwave's layers."""

import numpy as np
import pytest
import torch
from torch import nn

from tritwave_sw.clip import open_clip
from tritwave_sw.errors import InputError
from tritwave_sw.events.simulator import simulate
from tritwave_sw.frames.windows import windows
from tritwave_sw.network import FrameInput
from tritwave_sw.training.layers import TernaryClassifier, TernaryConv1d, TernaryConv2d, fold

ENCODER = FrameInput(frames=3, stride=2, width=32, height=32, on_sum=1, off_sum=-1)


class Temporal(nn.Module):
    def __init__(self):
        super().__init__()
        # Not in the order in which they are called.
        self.head, self.tcn = TernaryClassifier((9, 4), 3), TernaryConv1d(8, 9, 3, dilation=2)
        self.cnn = nn.Sequential(
            TernaryConv2d(3, 5, (2, 3), stride=2, pool=2, pooling="average"),
            TernaryConv2d(5, 8, padding="valid", pool=2, quiet=False),
        )

    def forward(self, x):
        return self.head(self.tcn(self.cnn(x.flatten(0, 1)).reshape(len(x), 4, 8).mT))


def create_cnn(*between):
    return nn.Sequential(TernaryConv2d(3, 4, pool=4), *between, TernaryClassifier((4, 4, 4), 3))


@pytest.mark.parametrize(("make", "steps"), [(Temporal, 4), (create_cnn, 1)])
def test_folded_model_matches_pytorch_on_recording(make, steps):
    torch.manual_seed(0)
    model, recording = make(), simulate(3, 0, 1.5)
    inputs = torch.tensor(np.stack(list(windows(recording, ENCODER, steps)))).float().squeeze(1)
    optimiser = torch.optim.Adam(model.parameters(), 0.1)
    for _ in range(40):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs), torch.arange(len(inputs)) % 3).backward()
        optimiser.step()
    network = fold(model, ENCODER, ["a", "b", "c"])
    assert model.training and network.layers[0].quiet and network.classes == ("a", "b", "c")
    actual = np.array(list(open_clip(recording, network).golden_scores()))
    expected = model.eval()(inputs).detach().numpy()
    assert len(set(actual.argmax(1))) == 3
    np.testing.assert_allclose(
        expected / abs(expected).max() * abs(actual).max(), actual, atol=0.01
    )


def test_temporal_only_model_folds():
    model = nn.Sequential(TernaryConv1d(6, 4), TernaryClassifier((4, 5), 2))
    model.register_forward_pre_hook(lambda _, inputs: inputs[0].flatten(2).mT)
    network = fold(model, FrameInput(frames=1, width=6, height=1, downsample=False))
    assert network.shapes == [((6, 5), (4, 5)), ((4, 5), (2,))]


@pytest.mark.parametrize(
    ("model", "classes", "message"),
    [
        (lambda: create_cnn(nn.ReLU()), None, "layer 2 does not get layer 1.s output"),
        (
            lambda: nn.Sequential(create_cnn(), nn.Softmax(1)),
            None,
            "not the same model: in layer 2",
        ),
        (lambda: create_cnn(nn.MaxPool2d(2)), None, r"refuses an input of \(1, 3, 16, 16\)"),
        (lambda: nn.Linear(3, 3), None, "needs one TernaryClassifier"),
        (create_cnn, ["a", "b"], "3 scores, but 2 classes"),
        (create_cnn, ["a", "b", "a"], "the same name"),
    ],
)
def test_unsupported_model_raises(model, classes, message):
    torch.manual_seed(0)
    with pytest.raises(InputError, match=message):
        fold(model(), ENCODER, classes)
