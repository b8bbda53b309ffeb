"""Runs a recipe's stages, with progress, curves and checkpoints."""

import math
import os
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from ..errors import InputError
from .checkpoint import CHECKPOINT, Checkpoint, load_checkpoint, save_checkpoint
from .optimisers import Tensors

CHECKPOINT_SECONDS = 10
_POINTS_PER_STAGE = 100
_VALIDATIONS_PER_STAGE = 5
_MAX_WORKERS = 16  # processes that prepare batches for a GPU


class Resumable(Protocol):
    def get_state(self) -> Tensors: ...

    def restore(self, state: Tensors) -> None: ...


class StageLoop[Learner: Resumable](ABC):
    def __init__(
        self, model: nn.Module, steps: list[int], output_directory: Path, run: dict[str, Any]
    ) -> None:
        """`steps` has each stage's batch count. A checkpoint must match `run` to be resumed."""
        self.model, self.steps, self.output_directory, self.run = (
            model,
            steps,
            output_directory,
            run,
        )
        self.seconds = 0.0
        self.gpu = torch.cuda.is_available()
        self.device = torch.device("cuda" if self.gpu else "cpu")

    @abstractmethod
    def create_learner(self, index: int) -> Learner:
        """Start stage `index`, with the model as the previous stage left it."""

    @abstractmethod
    def run_updates(self, learner: Learner, index: int, start: int) -> Iterator[Tensors]:
        """Train on the stage's batches from `start`, and yield the metrics of each."""

    @abstractmethod
    def validate_model(self, index: int) -> dict[str, float]:
        """Return further metrics. The model is in evaluation mode."""

    def load_batches(self, batches: Any, indices: range) -> Iterable[Any]:
        workers = min(_MAX_WORKERS, (os.process_cpu_count() or 1) - 1) if self.gpu else 0
        return DataLoader(batches, None, sampler=indices, num_workers=workers, pin_memory=self.gpu)

    def finish(self) -> None:
        """Train to the end, from the checkpoint in `output_directory` if there is one."""
        path = self.output_directory / CHECKPOINT
        resumed = load_checkpoint(self.run, path) if path.exists() else None
        first_stage, step = (resumed.stage, resumed.step) if resumed else (0, 0)
        self.model.to(self.device).train()
        completed_steps = sum(self.steps[:first_stage]) + step
        with (
            SummaryWriter(
                self.output_directory / "curves", purge_step=completed_steps + 1
            ) as curves,
            tqdm(
                total=sum(self.steps), initial=completed_steps, unit="batch", mininterval=1
            ) as progress,
        ):
            for index in range(first_stage, len(self.steps)):
                learner = self.create_learner(index)
                if resumed and index == first_stage:
                    learner.restore(resumed.state)
                    self.seconds = resumed.seconds
                progress.set_description(f"stage {index + 1} of {len(self.steps)}", refresh=False)
                self._run_stage(
                    learner, index, step if index == first_stage else 0, curves, progress
                )
        self.model.cpu().eval()

    def _run_stage(
        self, learner: Learner, index: int, start: int, curves: SummaryWriter, progress: tqdm
    ) -> None:
        steps = self.steps[index]
        metrics: dict[str, list[Tensor]] = defaultdict(list)
        postfix: dict[str, str] = {}
        saved_at = time.monotonic()
        for step, batch_metrics in enumerate(self.run_updates(learner, index, start), start + 1):
            for name, value in batch_metrics.items():
                metrics[name].append(value)
            progress.update()
            if _is_due(step, steps, _POINTS_PER_STAGE):
                means = {name: float(torch.stack(each).mean()) for name, each in metrics.items()}
                metrics.clear()
                if not math.isfinite(means["loss"]):
                    raise InputError(f"stage {index + 1} diverged: lower its `rate`")
                if _is_due(step, steps, _VALIDATIONS_PER_STAGE):
                    self.model.eval()
                    with torch.no_grad():
                        means |= self.validate_model(index)
                    self.model.train()
                for name, mean in means.items():
                    curves.add_scalar(name, mean, sum(self.steps[:index]) + step)
                    if name in ("loss", "accuracy") or name.startswith("validation/"):
                        postfix[name] = f"{mean:.3f}"
                progress.set_postfix(postfix, refresh=False)
            if (elapsed := time.monotonic() - saved_at) >= CHECKPOINT_SECONDS or step == steps:
                self.seconds, saved_at = self.seconds + elapsed, saved_at + elapsed
                curves.flush()
                checkpoint = Checkpoint(index, step, self.seconds, learner.get_state())
                save_checkpoint(checkpoint, self.run, self.output_directory / CHECKPOINT)


def check_seed(seed: int) -> None:
    if not 0 <= seed < 1 << 63:
        raise InputError(f"the seed must be from 0 to 2**63 - 1, not {seed}")


def _is_due(step: int, steps: int, count: int) -> bool:
    """Return True at `count` evenly spaced steps from 1 to `steps`, the last among them."""
    return step * count // steps > (step - 1) * count // steps
