"""The text and JSON report of a recording's decisions."""

import json
import shutil
import sys
from collections.abc import Iterable, Mapping
from itertools import groupby
from tempfile import SpooledTemporaryFile
from typing import Any

from tritwave_sw.clip import BaseClip
from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.live_clip import LiveClip
from tritwave_sw.network import Network
from tritwave_sw.reference.decision import ClipResult, Decision

_SPOOL_BYTES = 1 << 20  # a longer JSON list is buffered in a temporary file


def print_decisions(
    clip: BaseClip, decisions: Iterable[Decision], as_json: bool, extra_keys: Mapping[str, Any] = {}
) -> None:
    """Print the gestures over time and their vote, or one JSON line that includes `extra_keys`.

    `decisions` is consumed as it is printed, in constant memory.
    """
    network, result = clip.network, ClipResult()
    if as_json:
        head = {"recording": clip.name, "notes": clip.notes, **clip.reader_counts, **extra_keys}
        print(json.dumps(head)[:-1], end=", ")
        skipped_count = _print_json_lists(network, decisions, result)
        tail = {
            "skipped_windows": skipped_count,
            "wakeups": result.wakeup_count,
            "label": _get_class_name(network, result.label),
        }
        print(json.dumps(tail)[1:], flush=True)
    else:
        print(clip.name, *(f"  note: {note}" for note in clip.notes), sep="\n")
        _print_runs(network, decisions, result)
        _print_vote(network, result)


def print_live_decisions(clip: LiveClip, as_json: bool) -> None:
    """Print and flush a line for each window as it completes. Notes go to standard error."""
    network, result = clip.network, ClipResult()
    print_notes(clip.notes)
    for decision in clip.golden_decisions():
        result.add_decision(decision)
        format_line = _format_json_line if as_json else _format_text_line
        print(format_line(network, decision), flush=True)
    print_notes(clip.final_notes)
    if not as_json:
        _print_vote(network, result)


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)


def _format_json_line(network: Network, decision: Decision) -> str:
    return json.dumps(
        {
            "time": round(decision.frame / network.input.fps, 6),
            "scores": None if decision.scores is None else decision.scores.tolist(),
            "activity": decision.activity,
            "winner": _get_class_name(network, decision.winner),
            "gesture": _get_class_name(network, decision.gesture),
            "wakeup": decision.wakeup,
        }
    )


def _format_text_line(network: Network, decision: Decision) -> str:
    fps, name = network.input.fps, _describe_winner(network, decision)
    interrupt = ", interrupt" if decision.wakeup else ""
    return f"{decision.frame / fps:8.{len(str(round(fps)))}f} s  {name}{interrupt}"


def _describe_winner(network: Network, decision: Decision) -> str:
    if decision.scores is None:
        return "(idle)"
    return "(rejected)" if decision.winner is None else network.classes[decision.winner]


def _print_vote(network: Network, result: ClipResult) -> None:
    absent = "no word" if isinstance(network.input, AudioInput) else "no gesture"
    label = absent if result.label is None else network.classes[result.label]
    print(f"  vote: {label}\n  wakeups: {result.wakeup_count}", flush=True)


def _get_class_name(network: Network, index: int | None) -> str | None:
    return None if index is None else network.classes[index]


def _print_json_lists(network: Network, decisions: Iterable[Decision], result: ClipResult) -> int:
    """Print the keys that have an entry for each inference. Return the skipped windows' count."""
    skipped_count, separator = 0, ""
    with (
        SpooledTemporaryFile(_SPOOL_BYTES, "w+") as times,
        SpooledTemporaryFile(_SPOOL_BYTES, "w+") as winners,
    ):
        print('"scores": [', end="")
        for decision in decisions:
            result.add_decision(decision)
            if decision.scores is None:
                skipped_count += 1
                continue
            print(separator, decision.scores.tolist(), sep="", end="")
            times.write(separator + json.dumps(round(decision.frame / network.input.fps, 6)))
            winners.write(separator + json.dumps(_get_class_name(network, decision.winner)))
            separator = ", "
        for key, spool in (("times", times), ("winners", winners)):
            print(f'], "{key}": [', end="")
            spool.seek(0)
            shutil.copyfileobj(spool, sys.stdout)
    print("]", end=", ")
    return skipped_count


def _print_runs(network: Network, decisions: Iterable[Decision], result: ClipResult) -> None:
    """Print a line for each run of windows with one winner, with the times at which they end."""
    fps = network.input.fps
    digits = len(str(round(fps)))
    for _, run in groupby(decisions, lambda d: (d.scores is None, d.winner)):
        count, interrupt = 0, ""
        for decision in run:
            result.add_decision(decision)
            count, seconds = count + 1, decision.frame / fps
            if decision.wakeup:
                interrupt = f", interrupt at {seconds:.{digits}f} s"
        start = (decision.frame - (count - 1) * network.input.stride) / fps
        name = _describe_winner(network, decision)
        print(f"{start:8.{digits}f} to {seconds:8.{digits}f} s  {name} ({count}){interrupt}")
