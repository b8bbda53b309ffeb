"""Training from a recipe that has a `task`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritwave_sw.errors import InputError
from tritwave_sw.events import ReadOptions
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.support.environment import disable_openmp_spinning
from tritwave_sw.support.extras import require_extra
from tritwave_sw.support.outputs import OutputFiles
from tritwave_sw.training.quantised.recipe import load_task_recipe
from tritwave_sw.training.quantised.task import TaskOptions, get_task_class
from tritwave_sw.training.recipe import read_recipe_table

from .training import TrainingJob


@dataclass(frozen=True)
class TaskResult:
    path: Path
    is_network: bool  # else `path` is the checkpoint of a float model
    training_seconds: float
    metrics: dict[str, Any]


def has_task(job: TrainingJob) -> bool:
    return job.recipe is not None and "task" in read_recipe_table(job.recipe)


def run_task(job: TrainingJob, outputs: OutputFiles, on_note: Callable[[str], None]) -> TaskResult:
    """Train and evaluate. `job.initial_network` is a checkpoint, or the directory of one."""
    assert job.recipe
    if job.keep_classes:
        raise InputError(f"{job.recipe} has a `task`, so --keep-classes does not apply")
    require_extra("train", "torch", "tensorboard")
    disable_openmp_spinning()
    recipe = load_task_recipe(job.recipe)
    task_class, event_options = get_task_class(recipe.task), (job.read_options, job.view_options)
    if not task_class.reads_events and event_options != (ReadOptions(), ViewOptions()):
        raise InputError(f"the task `{recipe.task}` takes no options for event recordings")
    task = task_class(
        recipe, TaskOptions(job.data_directory, job.held_out, job.seed, on_note, *event_options)
    )
    from tritwave_sw.training.quantised.run import evaluate_task, train_task

    directory = job.output_directory or Path("runs", Path(job.recipe).stem)
    checkpoint = Path(job.initial_network) if job.initial_network else None
    trained = train_task(task, directory, checkpoint, outputs)
    metrics = evaluate_task(task, trained)
    return TaskResult(trained.path, trained.network is not None, trained.seconds, metrics)
