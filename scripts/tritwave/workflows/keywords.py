"""Selecting audio clips and evaluating a keyword network on them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tritwave_sw.datasets.speech import (
    describe_unknown_words,
    find_audio_files,
    open_speech_dataset,
)
from tritwave_sw.errors import InputError
from tritwave_sw.evaluation.keywords import (
    count_false_wakeups,
    evaluate_keywords,
    measure_keyword_stream,
)
from tritwave_sw.ir.tensors import Layout
from tritwave_sw.network import Network


def run_keyword_evaluation(
    network: Network,
    directory: Path | None,
    split: str | None,
    held_out: float | None,
    negative_paths: Sequence[Path],
    measure_stream: bool,
    jobs: int,
) -> dict[str, Any]:
    """Return the JSON report of `tritwave eval`."""
    if network.graph.output.layout is not Layout.SCORES:
        raise InputError("the network is not a classifier, so it has no accuracy")
    if directory is None and (
        not negative_paths or split or held_out is not None or measure_stream
    ):
        raise InputError("give a directory of labelled audio clips, or only --negatives")
    negative_files = find_audio_files(negative_paths)
    report: dict[str, Any] = {}
    if directory is not None:
        data = open_speech_dataset(directory, held_out).drop_optional_keywords(network.classes)
        has_test_split = held_out is not None or (
            data.has_own_split and data.select_split("test")[0]
        )
        split = split or ("test" if has_test_split else "all")
        clips, description = data.select_split(split)
        if not clips:
            raise InputError(f"{directory}: the data set has no {split} clips (see --split)")
        notes = data.notes + describe_unknown_words(network.classes, clips)
        report = {"data": f"{directory}, {description}", "notes": notes}
        report |= evaluate_keywords(network, clips, jobs)
        if measure_stream:
            report["stream"] = measure_keyword_stream(network, clips)
    if negative_files:
        report["false_wakeups"] = count_false_wakeups(network, negative_files)
        report["false_wakeups_per_hour"] = report["false_wakeups"]["per_hour"]
    return report
