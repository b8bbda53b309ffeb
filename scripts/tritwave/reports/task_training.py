"""The text and JSON report of a task's training."""

import json

from ..workflows.task_training import TaskResult


def print_task_training(result: TaskResult, as_json: bool) -> None:
    kind, seconds = "network" if result.is_network else "checkpoint", result.training_seconds
    if as_json:
        extra_keys = {kind: str(result.path), "training_seconds": round(seconds, 1)}
        print(json.dumps(result.metrics | extra_keys))
        return
    for name, value in result.metrics.items():
        if isinstance(value, str | int | float):
            print(f"{name}: {value:.4g}" if isinstance(value, float) else f"{name}: {value}")
    print(f"\n{kind}  {result.path}, trained in {seconds:,.0f} s")
