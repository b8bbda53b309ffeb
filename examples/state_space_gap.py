"""Measure how a state-space layer's convolution in training differs from its integer recurrence."""

import torch

from tritwave_sw.ir.graph import build_graph
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.reference.quantised import Executor
from tritwave_sw.training.quantised.model import QuantisedModel
from tritwave_sw.training.quantised.recipe import TaskStage
from tritwave_sw.training.quantised.topology import LayerSpec

CHANNEL_COUNT, STEP_COUNT = 32, 1000


@torch.no_grad()
def measure_gap(decays, high):
    """Return the share of differing outputs and the largest difference, for values 0 to `high`."""
    torch.manual_seed(0)
    encoder = ImageInput(CHANNEL_COUNT, 1, 1, (tuple(min(p, high) for p in range(256)),))
    spec = LayerSpec("state_space", decays=decays, weight_digits=3, range=(0, high))
    model = QuantisedModel(encoder, [spec, LayerSpec()], 1)
    # Each random level is held for 10 steps.
    x = torch.randint(high + 1, (4, CHANNEL_COUNT, STEP_COUNT // 10, 1, 1)).repeat_interleave(10, 2)
    for _ in range(100):  # The running statistics converge.
        model(x)
    executor = Executor(build_graph(encoder, model.eval().fold_layers()))
    expected = torch.tensor(executor.run_windows(x.transpose(1, 2).numpy())[0]).movedim(2, -1)
    difference = (model.compute_tensors(x)[0] - expected).abs()
    model.configure(TaskStage(1, states="recurrence"))
    assert torch.equal(model.compute_tensors(x)[0].int(), expected)
    return difference.count_nonzero() / difference.numel(), difference.max()


if __name__ == "__main__":
    for decays in ((0, 1, 2, 3), (0, 2, 4), (1, 3, 5, 7)):
        for high in (4, 13, 121):
            share, largest = measure_gap(decays, high)
            print(f"decays {decays}, 0 to {high}: {share:.1%} differ, by at most {largest:.0f}")
