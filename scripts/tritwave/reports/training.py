"""The text and JSON report of a training."""

import sys

from ..workflows.training import TrainingResult
from .evaluation import print_evaluation


def print_training(result: TrainingResult, as_json: bool) -> None:
    path, seconds = result.network_path, result.training_seconds
    extra_keys = {"network": str(path), "training_seconds": round(seconds, 1)}
    print_evaluation(result.evaluation, result.description, as_json, extra_keys)
    if not as_json:
        print(f"\nnetwork  {path}, trained in {seconds:,.0f} s")


def print_note(note: str) -> None:
    print("note:", note, file=sys.stderr)
