"""Selecting clips and evaluating a network on them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tritwave_sw.datasets import (
    LabelledClip,
    find_background_clips,
    list_simulated_gestures,
    open_dataset,
)
from tritwave_sw.errors import InputError
from tritwave_sw.evaluation import (
    Evaluation,
    Perturbation,
    Streaming,
    evaluate,
    measure_stream_accuracy,
    simulate_background_clips,
)
from tritwave_sw.events import ReadOptions
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.network import Network

_MAX_SUBJECTS = _MAX_MAJORITY = 10_000


@dataclass(frozen=True)
class ClipSources:
    """The options of `tritwave eval` that select clips."""

    directory: Path | None
    read_options: ReadOptions
    split: str | None
    held_out: float | None
    simulated_subjects: int | None
    background_minutes: float | None
    scenes: Sequence[str] | None

    def collect_clips(self, network: Network | Streaming) -> tuple[list[LabelledClip], list[str]]:
        """Return the clips of every source, and a description of each source."""
        clips: list[LabelledClip] = []
        descriptions = []
        if self.directory is not None:
            selected, description = self._open_directory(self.directory)
            clips += selected
            descriptions.append(description)
        if (count := self.simulated_subjects) is not None:
            _check_range("--simulated", count, _MAX_SUBJECTS)
            clips += list_simulated_gestures(count)
            descriptions.append(f"{count} simulated people")
        if (minutes := self.background_minutes) is not None:
            clips += simulate_background_clips(network, minutes, self.scenes)
            descriptions.append(f"{minutes:g} min of simulated scenes without a gesture")
        elif self.scenes:
            raise InputError("--scenes needs --simulated-background MINUTES")
        if not descriptions:
            raise InputError(
                "give a directory, --simulated PEOPLE or --simulated-background MINUTES"
            )
        return clips, descriptions

    def _open_directory(self, directory: Path) -> tuple[Sequence[LabelledClip], str]:
        if self.held_out is None:
            data = open_dataset(directory, self.read_options)
        else:
            data = open_dataset(directory, self.read_options, self.held_out)
        has_held_out = self.held_out is not None
        if has_held_out and data.has_own_split:
            raise InputError(
                f"{directory}: the data set has its own split, so --held-out does not apply"
            )
        split = self.split or (
            "test" if has_held_out or (data.has_own_split and data.test) else "all"
        )
        clips, description = {
            "test": (data.test, data.split),
            "train": (data.train, f"all but {data.split}"),
            "all": (data.clips, "every clip"),
        }[split]
        if not clips:
            raise InputError(f"{directory}: the data set has no {split} clips (see --split)")
        if data.has_own_split:
            clips += tuple(find_background_clips(directory, self.read_options))
        return clips, "; ".join([f"{directory}, {description}", *data.notes])


@dataclass(frozen=True)
class EvaluationRun:
    evaluation: Evaluation
    description: str  # of the clips and their perturbation
    extra_keys: dict[str, Any]  # of the JSON report


def run_evaluation(
    network: Network | Streaming,
    sources: ClipSources,
    view_options: ViewOptions,
    *,
    perturbation: Perturbation,
    majority: int,
    measure_stream: bool,
    jobs: int,
) -> EvaluationRun:
    _check_range("--majority", majority, _MAX_MAJORITY)
    clips, descriptions = sources.collect_clips(network)
    if perturbation.noise_hz:
        descriptions.append(f"{perturbation.noise_hz:g} Hz of noise per pixel added")
    if any(perturbation.offset):
        descriptions.append(f"moved by {perturbation.offset} pixels")
    if majority > 1:
        descriptions.append(f"each result is the vote of the last {majority}")
    inputs = network, clips, view_options, majority
    evaluation = evaluate(*inputs, perturbation=perturbation, jobs=jobs)
    extra_keys = {}
    if measure_stream:
        extra_keys["stream"] = measure_stream_accuracy(*inputs, perturbation=perturbation)
    return EvaluationRun(evaluation, "; ".join(descriptions), extra_keys)


def _check_range(option: str, value: int, maximum: int) -> None:
    if not 1 <= value <= maximum:
        raise InputError(f"{option} must be from 1 to {maximum}, not {value}")
