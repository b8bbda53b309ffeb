"""Training-only classes: their batches, their scores and their optimiser."""

import numpy as np
import pytest

from tritwave_sw.network import FrameInput
from tritwave_sw.reference import golden
from tritwave_sw.reference.prototypes import score_prototype
from tritwave_sw.training.recipe import Stream, Transfer
from tritwave_sw.training.topology import Spatial, Temporal, Topology

pytest.importorskip("torch")

import torch

from tritwave_sw.training.batches import Batches
from tritwave_sw.training.model import Model
from tritwave_sw.training.muon import Float32Muon

ENCODER = FrameInput(frames=2, stride=1, width=4, height=4, downsample=False)


def test_stream_labels_training_only_class_only_inside_its_segment():
    clips = [(np.full((60, 4, 4), value, np.int8), value + 1) for value in (-1, 0, 1)]
    batches = Batches(
        clips[:1],
        ENCODER,
        12,
        400,
        (0,),
        stream=Stream(),
        transfer_clips=clips[1:],
        transfer_share=0.5,
    )
    (frames,), labels = batches[0]
    spans = frames[:, 0, 0].unfold(0, 13, 1) + 1
    assert set(labels.tolist()) == {-1, 0, 1, 2}
    assert (spans == labels[:, None])[labels >= 0].all()
    assert (frames >= 0).float().mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(("tcn", "steps"), [((Temporal(5),), 3), ((), 3), ((), 1)])
def test_training_scores_equal_golden_scores(tcn, steps):
    torch.manual_seed(0)
    skeleton = Topology(
        (Spatial(5, pool=(4, 4) if steps > 1 else (2, 2)),), tcn, steps
    ).build_skeleton(ENCODER, "ab")
    model = Model(skeleton, Transfer(motions=3, shift=6)).eval()
    model.transfer.means.copy_(torch.randint(-4, 5, (3, 5)) / 2)
    model.transfer.offsets.data.zero_()
    frames = np.random.default_rng(0).integers(-1, 2, (skeleton.span, 4, 4), np.int8)
    windows = torch.tensor(frames).unfold(0, 2, 1).movedim(-1, 1)[None].float()
    scores = model.transfer(model(windows).embeddings)[0, 0]
    network = model.fold()
    *_, step = golden.run(network, frames)
    prototypes = (model.transfer.means * 128).int().numpy()
    expected = score_prototype(step.embedding, prototypes, 0, network.learning.shift)
    assert step.embedding.any() and scores.tolist() == expected.tolist()


@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_float32_muon_matches_pytorch(shape):
    torch.manual_seed(0)
    initial, *gradients = torch.randn(4, *shape)
    results = []
    for muon in (torch.optim.Muon, Float32Muon):
        parameter = torch.nn.Parameter(initial.clone())
        optimiser = muon([parameter], lr=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
        for parameter.grad in gradients:
            optimiser.step()
        results.append(parameter.detach() - initial)
    assert (results[0] - results[1]).norm() < 0.05 * results[0].norm()
