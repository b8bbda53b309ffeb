"""The trainable model of quantised operators, its fold, and the loop of a task."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tritwave_sw.errors import InputError
from tritwave_sw.ir.graph import build_graph
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import Network
from tritwave_sw.network_file import load_network
from tritwave_sw.reference.quantised import Executor, compute_outputs
from tritwave_sw.training import stage_loop
from tritwave_sw.training.quantised.model import QuantisedModel
from tritwave_sw.training.quantised.recipe import TaskStage, load_task_recipe
from tritwave_sw.training.quantised.run import create_model, train_task
from tritwave_sw.training.quantised.task import TASKS, TaskOptions, TrainingTask
from tritwave_sw.training.quantised.topology import LayerSpec

SPECS = (
    LayerSpec(channels=4, kernel=(2, 3), weight_digits=6, range=(-128, 255)),
    LayerSpec("state_space", decays=(0, 2, 7), weight_digits=3, residual=0),
    LayerSpec("streaming", channels=3, dilation=2, range=(0, 4), quiet=True),
    LayerSpec("streaming", taps=2, depthwise=True, dilation=3, residual=2, range=(-4, 4)),
    LayerSpec("streaming", depthwise=True, range=(-4, 4), quiet=True),
    LayerSpec(kernel=(3, 3), depthwise=True, stride=(2, 2), weight_digits=2),
    LayerSpec(channels=4, upsample=2, residual=1),
    LayerSpec(kernel=(3, 3), upsample=2, padding="valid", pool=(2, 2), range=(-1, 1)),
    LayerSpec(pool=(1, 2), pooling="average"),
)
RECIPE = """
task = "order"
batch = 16
layers = [
    { channels = 8, weight_digits = 3 },
    { type = "state_space", decays = [0, 2, 4], weight_digits = 3 },
    { channels = 8, residual = 1 },
    { type = "classifier" },
]
stages = [{ steps = 20, weights = "float", activations = "float", rate = 0.05 }, { steps = 40 }]
settings.step_count = 6
"""


def create_calibrated_model(encoder, specs, output_count, step_count):
    """Return a model with random gains, biases and converged statistics, and an input."""
    torch.manual_seed(0)
    model = QuantisedModel(encoder, specs, output_count)
    x = torch.randint(256, (3, encoder.channels, step_count, *encoder.shape[1:]))
    for block in model.blocks:
        block.gain.data *= torch.randn_like(block.gain).sign()
        block.bias.data.normal_(0, 0.3)
        block.variance.fill_(1 if not block.is_last else block.variance[0])
    with torch.no_grad():
        for _ in range(60):
            model(x)
    return model.eval(), x


def run_golden(model, x):
    graph = build_graph(model.graph.encoder, model.fold_layers())
    outputs = Executor(graph).run_windows(x.transpose(1, 2).numpy())
    return [np.moveaxis(output, 2, -1) for output in outputs]


@pytest.mark.parametrize("flatten", [False, True])
def test_fold_equals_evaluation_mode_and_approximates_training_mode(flatten):
    specs = *SPECS, LayerSpec("classifier", flatten=flatten, weight_digits=4, unit=(16, 64))
    model, x = create_calibrated_model(ImageInput(2, 4, 6), specs, 2, 9)
    model.configure(TaskStage(1, states="recurrence", statistics="fixed"))
    expected = run_golden(model, x)
    for actual, output in zip(model.compute_tensors(x), expected, strict=True):
        assert np.array_equal(actual.detach(), output) and len(np.unique(output)) > 2
    assert torch.equal(model(x, output_steps=2), model(x)[:, :, -2:])
    layers = model.fold_layers()
    assert all(layer.multiplier.max() in range(256, 512) for layer in layers)
    assert layers[2].quiet and layers[4].quiet
    tensors = {-1: x.movedim(1, -1).float()} | dict(enumerate(map(torch.Tensor, expected)))
    for index, block in enumerate(model.train().blocks):
        y = block(tensors[block.node.source], tensors.get(block.node.residual_source), 9)
        assert (y - tensors[index]).abs().max() <= 1


@pytest.mark.parametrize("step_count", [40, 301])
def test_state_convolution_is_close_to_recurrence(step_count):
    spec = LayerSpec("state_space", decays=(0, 1, 3, 5), weight_digits=3)
    model, x = create_calibrated_model(ImageInput(4, 1, 1), [spec, LayerSpec()], 1, step_count)
    difference = model.compute_tensors(x, 30)[0].detach() - torch.tensor(
        run_golden(model, x)[0][:, -30:]
    )
    assert difference.abs().max() <= 1 and difference.abs().mean() < 0.02


def test_output_steps_limit_every_layer():
    model = QuantisedModel(ImageInput(2, 4, 6), SPECS[2:3] * 2 + (LayerSpec(residual=0),), 3)
    tensors = model.compute_tensors(torch.ones(2, 2, 20, 4, 6), output_steps=2)
    assert [tensor.shape[1] for tensor in tensors] == [6, 2, 2]


@dataclass(frozen=True)
class OrderSettings:
    step_count: int = 4


class OrderTask(TrainingTask):
    """The class is the channel that had a pulse in the first step."""

    settings_class, encoder, output_count = OrderSettings, ImageInput(2, 1, 1), 2
    remaining_batches = 1000

    def describe_data(self):
        return "pulses"

    def draw_batch(self, rng):
        self.remaining_batches -= 1
        if self.remaining_batches < 0:
            raise KeyboardInterrupt
        labels = rng.integers(2, size=self.recipe.batch)
        x = rng.integers(20, size=(len(labels), 2, self.recipe.settings.step_count, 1, 1))
        x[range(len(labels)), labels, 0] = 255
        return torch.tensor(x), torch.tensor(labels)

    def compute_loss(self, model, batch):
        return {"loss": F.cross_entropy(model(batch[0])[..., -1], batch[1])}

    def validate_model(self, model):
        return {}

    def build_network(self, layers):
        return Network(self.encoder, layers, ("first", "second"))

    def evaluate_network(self, network):
        x, labels = self.draw_batch(np.random.default_rng(99))
        scores = compute_outputs(network.graph, x.transpose(1, 2).numpy())[:, -1]
        return {"accuracy": float(np.mean(scores.argmax(1) == labels.numpy()))}


@pytest.fixture
def create_task(tmp_path, monkeypatch):
    monkeypatch.setitem(TASKS, "order", f"{__name__}:OrderTask")

    def create(text=RECIPE):
        (tmp_path / "recipe.toml").write_text(text)
        return OrderTask(load_task_recipe(str(tmp_path / "recipe.toml")), TaskOptions())

    return create


def test_task_learns_and_resumes_to_the_same_network(create_task, tmp_path, monkeypatch):
    task = create_task()
    expected = train_task(task, tmp_path / "complete")
    assert task.evaluate_network(load_network(expected.path)) == {"accuracy": 1}
    monkeypatch.setattr(stage_loop, "CHECKPOINT_SECONDS", 0)
    task.remaining_batches = 30
    with pytest.raises(KeyboardInterrupt):
        train_task(task, tmp_path / "resumed")
    task.remaining_batches = 30
    assert train_task(task, tmp_path / "resumed").path.read_bytes() == expected.path.read_bytes()

    assert torch.equal(
        create_model(task, tmp_path / "complete").hidden[0], expected.model.hidden[0]
    )
    task = create_task(RECIPE.replace("channels = 8", "channels = 6"))
    with pytest.raises(InputError, match="layers differ"):
        create_model(task, tmp_path / "complete")
    with pytest.raises(InputError, match="recipe differs"):
        train_task(task, tmp_path / "complete")


def test_float_recipe_gives_a_checkpoint_and_no_network(create_task, tmp_path):
    task = create_task()
    task.recipe = replace(task.recipe, stages=(TaskStage(2, weights="float"),))
    trained = train_task(task, tmp_path)
    assert (trained.network, trained.path.name) == (None, "checkpoint.safetensors")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"order"', '"ordre"', "unknown task `ordre`"),
        ("step_count", "steps", "`settings`: unknown key `steps`"),
        ("residual = 1", "taps = 2", "a conv2d takes no `taps`"),
        ("residual = 1", "source = 2", "layer 3: source must be"),
        ("residual = 1", "residual = -1", "layer 3: the residual has shape"),
        ("residual = 1", "range = [0, 300]", "layer 3: a hidden layer's high"),
        ("residual = 1", "unit = [2]", "only the last layer"),
        ('type = "classifier"', "channels = 3", "needs 2 output channels"),
        ("rate = 0.05", 'states = "recurrence"', "needs quantised weights"),
    ],
)
def test_invalid_recipe_raises(create_task, old, new, message):
    with pytest.raises(InputError, match=message):
        create_model(create_task(RECIPE.replace(old, new)))
