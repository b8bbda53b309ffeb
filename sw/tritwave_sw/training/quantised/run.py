"""One complete training run of a task: from its recipe to a folded network in a directory."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...errors import InputError
from ...network import Network
from ...network_file import save_network
from ...reference.golden import limit_blas_threads
from ...support.outputs import OutputFiles
from ..checkpoint import CHECKPOINT, FORMAT
from ..optimisers import Optimisers, Tensors, select_by_prefix
from ..run_directory import NETWORK, lock_directory, prepare_resume, save_result
from ..stage_loop import StageLoop, check_seed
from .model import QuantisedModel
from .recipe import TaskStage
from .staged import StagedModel
from .task import TrainingTask

_MAX_GRADIENT_NORM = 5


@dataclass(frozen=True)
class TrainedTask:
    model: StagedModel
    network: Network | None  # None if the last stage is not quantised
    path: Path  # of the network, or else of the checkpoint
    seconds: float  # of training alone, summed over resumed runs


def create_model(task: TrainingTask, checkpoint: Path | None = None) -> StagedModel:
    """Return the recipe's model in its last stage, with the parameters of `checkpoint` if given.

    `checkpoint` is a file, or the output directory of a run with the same layer shapes.
    """
    recipe = task.recipe
    torch.manual_seed(task.options.seed)
    model = task.create_baseline() or QuantisedModel(
        task.encoder, recipe.layers, task.output_count, recipe.multiplier_bits
    )
    model.configure(recipe.stages[-1])
    if checkpoint:
        with FORMAT.open_file(checkpoint / CHECKPOINT if checkpoint.is_dir() else checkpoint) as (
            _,
            state,
        ):
            state = select_by_prefix("model.", state)
            shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
            if shapes != {name: tensor.shape for name, tensor in state.items()}:
                raise InputError("the checkpoint's layers differ from the recipe's")
            model.load_state_dict(state)
    return model


def train_task(
    task: TrainingTask,
    output_directory: Path,
    initial_checkpoint: Path | None = None,
    outputs: OutputFiles | None = None,
) -> TrainedTask:
    """Train, or resume from the checkpoint in `output_directory`."""
    check_seed(task.options.seed)
    outputs, path = outputs or OutputFiles("train"), output_directory / NETWORK
    model = create_model(task, initial_checkpoint)
    with lock_directory(outputs, path):
        run = _describe_run(task, model if initial_checkpoint else None)
        loop = _TaskLoop(task, model, output_directory, run)
        prepare_resume(outputs, path, loop)
        with limit_blas_threads():
            loop.finish()
        if not (isinstance(model, QuantisedModel) and model.stage.is_quantised):
            return TrainedTask(model, None, output_directory / CHECKPOINT, loop.seconds)
        network = task.build_network(model.fold_layers())
        save_result(outputs, path, partial(save_network, network))
    return TrainedTask(model, network, path, loop.seconds)


@torch.no_grad()
def evaluate_task(task: TrainingTask, trained: TrainedTask) -> dict[str, Any]:
    """Return the held-out results of the network, or else of the float model."""
    network = trained.network
    return task.evaluate_network(network) if network else task.evaluate_model(trained.model)


def _describe_run(task: TrainingTask, initial_model: StagedModel | None) -> dict[str, Any]:
    """Return what must be equal for a run to resume."""
    digest = hashlib.sha256()
    for parameter in initial_model.parameters() if initial_model else ():
        digest.update(parameter.detach().numpy().tobytes())
    return {
        "recipe": asdict(task.recipe),
        "seed": task.options.seed,
        "data": task.describe_data(),
        "initial network": digest.hexdigest(),
    }


class _Learner:
    """The model and the optimisers of one stage."""

    def __init__(self, model: StagedModel, stage: TaskStage) -> None:
        model.configure(stage)
        self.model = model
        self.optimisers = Optimisers(model, model.hidden, stage.optimiser, stage.decay)

    def get_state(self) -> Tensors:
        return self.model.state_dict(prefix="model.") | self.optimisers.get_state()

    def restore(self, state: Tensors) -> None:
        self.model.load_state_dict(select_by_prefix("model.", state))
        self.optimisers.restore(state)


class _TaskLoop(StageLoop[_Learner]):
    model: StagedModel

    def __init__(
        self, task: TrainingTask, model: StagedModel, output_directory: Path, run: dict[str, Any]
    ) -> None:
        super().__init__(model, [each.steps for each in task.recipe.stages], output_directory, run)
        self.task = task

    def create_learner(self, index: int) -> _Learner:
        return _Learner(self.model, self.task.recipe.stages[index])

    def run_updates(self, learner: _Learner, index: int, start: int) -> Iterator[Tensors]:
        model, stage = self.model, self.model.stage
        batches = self.load_batches(_Batches(self.task, index), range(start, stage.steps))
        for step, batch in enumerate(batches, start):
            batch = [tensor.to(self.device, non_blocking=True) for tensor in batch]
            metrics = self.task.compute_loss(model, batch)
            model.zero_grad()
            metrics["loss"].backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), _MAX_GRADIENT_NORM, foreach=True)
            learner.optimisers.step(rate := stage.get_rate(step))
            model.constrain()
            yield {name: each.detach() for name, each in metrics.items()} | {
                "rate": torch.tensor(rate)
            }

    def validate_model(self, index: int) -> dict[str, float]:
        metrics = self.task.validate_model(self.model)
        return {f"validation/{name}": value for name, value in metrics.items()}


@dataclass(frozen=True)
class _Batches:
    """A stage's batches. Each has its own seed, so that a resumed run draws the same ones."""

    task: TrainingTask
    stage_index: int

    def __getitem__(self, step: int) -> list[Tensor]:
        seed = self.task.options.seed, self.stage_index, step
        return list(self.task.draw_batch(np.random.default_rng(seed)))
