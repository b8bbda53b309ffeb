"""The text and JSON report of an evaluation."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate

from tritwave_sw.evaluation import Evaluation
from tritwave_sw.evaluation.inference import count_offsets
from tritwave_sw.evaluation.metrics import list_confusion_rows

_MAX_LISTED_CLIPS = 10


def print_evaluation(
    evaluation: Evaluation, description: str, as_json: bool, extra_keys: Mapping[str, Any] = {}
) -> None:
    """Print a text report, or one JSON line that includes `extra_keys`."""
    report = {"data": description, **evaluation.as_json(), **extra_keys}
    if as_json:
        print(json.dumps(report))
        return
    print(description, *(f"  note: {note}" for note in report["notes"]), sep="\n")
    encoder = evaluation.network.input
    _print_summary(report, "frame" if count_offsets(encoder) == encoder.stride else "window")
    if report["scenes"]:
        _print_scenes(report)
    _print_confusion(report)
    _print_curves(report)
    _print_failures(report)


def _print_summary(report: Mapping[str, Any], interval: str) -> None:
    if report["windows"]:
        rejected_count = sum(report["rejected_windows"])
        text = "windows  {window_accuracy:.1%} of {windows:,}, one at every".format(**report)
        print(text, f"{interval}; {rejected_count:,} rejected, which count as wrong")
    if report["clips"]:
        print("clips    {clip_accuracy:.1%} of {clips:,}, by vote".format(**report))
    if report["wake_clips"]:
        text = "missed   {miss_rate:.1%} of {wake_clips:,} clips;".format(**report)
        print(text, f"wake-ups with a wrong class: {report['wrong_wakeups']:,}")
    if latency := report["wakeup_latency"]:
        text = "median {median_seconds:.3f} s, 90th percentile {p90_seconds:.3f} s"
        print("latency ", text.format(**latency), "from onset to wake-up")
    if report["false_wakeups"]["hours"]:
        text = "{per_hour:,.1f} wake-ups an hour: {count:,} in {hours:.3g} hours of"
        classes = ", ".join(report["negative_classes"])
        print("false   ", text.format(**report["false_wakeups"]), classes)


def _print_scenes(report: Mapping[str, Any]) -> None:
    keys = "clips", "hours", "count", "per_hour"
    rows = [(name, *(scene[key] for key in keys)) for name, scene in report["scenes"].items()]
    headers = "negatives", "clips", "hours", "false wake-ups", "an hour"
    formats = "", "", ".4f", "", ",.1f"
    print("\n" + tabulate(rows, headers, "plain", formats, missingval="-", disable_numparse=[0]))


def _print_confusion(report: Mapping[str, Any]) -> None:
    print("\nwindows of each class or negative (rows) by winner (columns); R is rejected")
    print_count_table(report["classes"], list_confusion_rows(report))


def print_count_table(classes: Sequence[str], named_rows: Sequence[tuple[str, list[int]]]) -> None:
    """Print the non-zero rows, which have a count for each class and one for rejections."""
    numbers = {name: number for number, name in enumerate(classes, 1)}
    rows = [(f"{numbers.get(name, ''):2} {name}", row) for name, row in named_rows]
    name_width = max(len(name) for name, _ in rows)
    width = len(str(max(len(numbers), *(max(row) for _, row in rows)))) + 2
    header: list[Any] = [*range(1, len(classes) + 1), "R"]
    for name, row in [("", header), *rows]:
        if any(row):
            print(name.ljust(name_width), *(f"{count or '.':>{width}}" for count in row), sep="")


def _print_curves(report: Mapping[str, Any]) -> None:
    if report["latency"]:
        print("\nthe vote so far, by time from a clip's start")
    for point in report["latency"]:
        print("{seconds:9.3f} s {accuracy:7.1%}".format(**point))
    if "stream" in report:
        print("\nthe newest result in one stream, by time from a change of class")
        for point in report["stream"]:
            print("{seconds:9.3f} s {accuracy:7.1%} of {onsets:,}".format(**point))
        if not report["stream"]:
            print("  the class never changes after the first result")


def _print_failures(report: Mapping[str, Any]) -> None:
    reasons = dict.fromkeys(report["short_clips"], "too short for one inference")
    wrong_clips = [
        f"{name}: {vote or reasons.get(name, 'rejected')}"
        for name, vote in report["wrong_clips"].items()
    ]
    print_clip_list("wrong clips", wrong_clips)
    print_clip_list("missed clips", report["missed_clips"])
    wakeups = [f"{name}: {count}" for name, count in report["false_wakeup_clips"].items()]
    print_clip_list("negatives with false wake-ups", wakeups)
    short_negatives = [name for name in reasons if name not in report["wrong_clips"]]
    print_clip_list("negatives too short for one inference", short_negatives)


def print_clip_list(title: str, lines: Sequence[str]) -> None:
    if len(lines) > _MAX_LISTED_CLIPS:
        title += f" (the first {_MAX_LISTED_CLIPS} of {len(lines):,})"
    if lines:
        print(f"\n{title}", *lines[:_MAX_LISTED_CLIPS], sep="\n  ")
