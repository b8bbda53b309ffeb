"""Accuracy and wake-up metrics of a network on labelled clips, by the golden model."""

from .backgrounds import simulate_background_clips
from .inference import Streaming
from .metrics import Evaluation
from .perturbation import Perturbation
from .runner import evaluate
from .stream import measure_stream_accuracy

__all__ = [
    "Evaluation",
    "Perturbation",
    "Streaming",
    "evaluate",
    "measure_stream_accuracy",
    "simulate_background_clips",
]
