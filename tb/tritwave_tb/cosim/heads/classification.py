"""The scoreboard of scores, rejection and the vote."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import zip_longest
from operator import attrgetter
from typing import Any

import numpy as np

from tritwave_sw.clip import BaseClip
from tritwave_sw.network import Network
from tritwave_sw.reference.decision import Decision

from ..options import DriveOptions
from ..scoreboard import Difference, compare_decided_scores
from .interface import Comparison, Scoreboard


class ClassScoreboard(Scoreboard):
    """Gives a `Decision` for each window after the warm-up, unless the host is idle."""

    monitor_name = "classification_monitor:ClassMonitor"

    def get_settings(self, network: Network) -> dict[str, Any]:
        return {"class_count": len(network.classes)}

    def compute_expected(self, clip: BaseClip) -> list[Decision]:
        return list(clip.golden_decisions())

    def compare_outputs(
        self,
        clip: BaseClip,
        options: DriveOptions,
        logged: Mapping[str, list],
        expected: list[Decision],
    ) -> Comparison:
        network, scores = clip.network, logged["scores"]
        decisions = list(_build_decisions(network, logged["registers"]))
        read_decisions = None if options.uses_timer else decisions
        failures: list[tuple[int, Difference | str]] = [
            *((each.window, each) for each in compare_decided_scores(network, scores, expected)),
            *_compare_decisions(network, read_decisions, logged["gesture_pins"], expected),
            *_check_results(network, logged["registers"]),
        ]
        last_scores = logged["end"][0]["last_scores"]
        if scores and last_scores != scores[-1]:
            message = f"the score registers hold {last_scores}, expected {scores[-1]}"
            failures.append((clip.inferences + network.steps - 2, message))
        return Comparison(decisions, failures)

    def get_expected_flags(
        self, options: DriveOptions, expected: list[Decision]
    ) -> dict[str, bool]:
        if not options.uses_timer:  # the host clears both flags after each window
            return {}
        return {
            "result": any(decision.scores is not None for decision in expected),
            "gesture": any(decision.wakeup for decision in expected),
        }


def _build_decisions(network: Network, records: list[dict[str, Any]]) -> Iterator[Decision]:
    """Convert the registers that the host read after each window."""
    for index, record in enumerate(records):
        result = record["result"]
        yield Decision(
            frame=network.span + index * network.input.stride,
            scores=np.array(result["scores"], np.int32) if result else None,
            activity=record["activity"],
            winner=result["winner"] if result and not result["rejected"] else None,
            gesture=record["gesture"],
            wakeup=record["wakeup"],
        )


def _check_results(network: Network, records: list[dict[str, Any]]) -> Iterator[tuple[int, str]]:
    """Check each result's sequence number, and its winner before rejection."""
    results = ((i, r["result"]) for i, r in enumerate(records, network.steps - 1) if r["result"])
    for number, (window, result) in enumerate(results, 1):
        actual = result["sequence"], result["winner"]
        expected = number % 2**16, int(np.argmax(result["scores"]))
        if actual != expected:
            message = f"window {window}, sequence and winner: actual {actual}, expected {expected}"
            yield window, message


def _compare_decisions(
    network: Network,
    decisions: Sequence[Decision] | None,
    gesture_pins: Sequence[int | None],
    expected_decisions: Sequence[Decision],
) -> Iterator[tuple[int, str]]:
    """Yield the window index and a message for each wrong output other than a score.

    `decisions` come from the registers, if the host read them. `gesture_pins` has an entry for
    every window, those of the warm-up included.
    """
    warm_up_count = network.steps - 1
    # By name: the first window, the actual values and the expected values.
    outputs: dict[str, tuple[int, Sequence[object], Sequence[object]]] = {}
    if decisions is not None:
        getters: dict[str, Callable[[Decision], object]] = {
            "activity": attrgetter("activity"),
            "skipped": lambda decision: decision.scores is None,
            **{name: attrgetter(name) for name in ("winner", "gesture", "wakeup")},
        }
        for name, get in getters.items():
            outputs[name] = warm_up_count, [*map(get, decisions)], [*map(get, expected_decisions)]
    gestures = [None] * warm_up_count + [decision.gesture for decision in expected_decisions]
    outputs["gesture pins"] = 0, gesture_pins, gestures
    for name, (first_window, actual_values, expected_values) in outputs.items():
        pairs = zip_longest(actual_values, expected_values, fillvalue="no value")
        for window, (actual, expected) in enumerate(pairs, first_window):
            if actual != expected:
                yield window, f"window {window}, {name}: actual {actual}, expected {expected}"
