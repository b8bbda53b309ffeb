"""The compiled training kernels agree with PyTorch, which runs the same model in float64."""

from copy import deepcopy

import pytest
import torch

from tritwave_sw.ir.image import ImageInput
from tritwave_sw.training.quantised.model import QuantisedModel
from tritwave_sw.training.quantised.recipe import TaskStage
from tritwave_sw.training.quantised.topology import LayerSpec

LAYERS = (
    LayerSpec(channels=9),
    LayerSpec("state_space", decays=(0, 1, 4), weight_digits=3, range=(-4, 4)),
    LayerSpec(residual=0),
    LayerSpec("classifier"),
)


@pytest.mark.parametrize("activations", ["float", "quantised"])
def test_outputs_gradients_and_statistics_match(activations):
    torch.manual_seed(0)
    compiled = QuantisedModel(ImageInput(3, 2, 1), LAYERS, 4)
    compiled.configure(TaskStage(1, weights="float", activations=activations))
    reference = deepcopy(compiled).double()
    x, target = torch.randint(256, (3, 3, 50, 2, 1)), torch.randn(3, 4, 45)
    results = []
    for model in (compiled, reference):
        output = model(x, output_steps=45)
        (output * target).sum().backward()
        gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
        results.append({"output": output, "mean": model.blocks[2].mean, **gradients})
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-3, check_dtype=False)
    torch.testing.assert_close(
        *(model.blocks[2].variance.float() for model in (compiled, reference)), rtol=1e-3, atol=0
    )
