"""The interface between the training loop and a task, and the table of tasks."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ...errors import InputError
from ...events import ReadOptions
from ...frames.views import ViewOptions
from ...network import Layer, Network
from ...support.settings import format_suggestion

if TYPE_CHECKING:
    from torch import Tensor

    from .recipe import TaskRecipe
    from .staged import StagedModel

# The class of each `task` of a recipe. It is imported when a recipe names it.
TASKS = {
    "keywords": "tritwave_sw.training.keywords.task:KeywordTask",
    "denoising": "tritwave_sw.training.denoising.task:DenoisingTask",
    "detection": "tritwave_sw.training.detection.task:DetectionTask",
}


@dataclass(frozen=True)
class TaskOptions:
    """The options of `tritwave train` that select the data."""

    data_directory: Path | None = None
    held_out: float | None = None
    seed: int = 0
    warn: Callable[[str], None] = warnings.warn
    read_options: ReadOptions = field(default_factory=ReadOptions)
    view_options: ViewOptions = field(default_factory=ViewOptions)


class TrainingTask(ABC):
    """The data, the loss and the evaluation of one kind of network.

    A subclass's constructor takes the same arguments, and sets `encoder` and `output_count`.
    """

    settings_class: ClassVar[type]  # a frozen dataclass for the recipe's `settings` table
    reads_events: ClassVar[bool] = False  # whether it uses `read_options` and `view_options`
    encoder: Any  # an `InputEncoder`
    output_count: int  # the last layer's channels or classes

    def __init__(self, recipe: TaskRecipe, options: TaskOptions) -> None:
        self.recipe, self.options = recipe, options

    def create_baseline(self) -> StagedModel | None:
        """Return a float model to train in place of the recipe's `layers`, if the recipe asks."""
        return None

    @abstractmethod
    def describe_data(self) -> Any:
        """Return JSON data, without paths, that must be equal for a run to resume."""

    @abstractmethod
    def draw_batch(self, rng: np.random.Generator) -> Sequence[Tensor]:
        """Return `recipe.batch` samples on the CPU. They must depend on `rng` alone."""

    @abstractmethod
    def compute_loss(self, model: StagedModel, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        """Return "loss" and any other scalars to log. `batch` is on the model's device."""

    @abstractmethod
    def validate_model(self, model: StagedModel) -> dict[str, float]:
        """Return the validation metrics. `model` is in evaluation mode, and may be float."""

    def evaluate_model(self, model: StagedModel) -> dict[str, Any]:
        """Return the final results of a float model, as `evaluate_network` does for a network."""
        return self.validate_model(model)

    @abstractmethod
    def build_network(self, layers: tuple[Layer, ...]) -> Network:
        """Return the network with the folded `layers`."""

    @abstractmethod
    def evaluate_network(self, network: Network) -> dict[str, Any]:
        """Return the golden model's results on held-out data, as JSON data for the report."""


def get_task_class(name: str) -> type[TrainingTask]:
    if name not in TASKS:
        raise InputError(f"unknown task `{name}`: {format_suggestion(name, TASKS)}")
    task_class: type[TrainingTask] = resolve_name(TASKS[name])
    return task_class
