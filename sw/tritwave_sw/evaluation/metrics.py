"""Aggregates the clips' outcomes into the metrics of docs/evaluation.md."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ir.schema import encode_keys
from ..network import Network
from ..network_file import REJECTION_KEYS
from .inference import Streaming, get_rejection, list_margins
from .outcomes import GestureOutcome, NegativeOutcome


@dataclass(frozen=True)
class Evaluation:
    """A metric is None if no clip contributes to it."""

    network: Network | Streaming
    gestures: list[GestureOutcome]
    negatives: list[NegativeOutcome]
    negative_classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def min_margin(self) -> int:
        return get_rejection(self.network).min_margin

    @property
    def window_counts(self) -> NDArray[np.int64]:
        """The gesture clips' windows by true class and winner. The last column is rejections."""
        class_count = len(self.network.classes)
        counts = np.zeros((class_count, class_count + 1), np.int64)
        for outcome in self.gestures:
            for winner, count in outcome.winner_counts.items():
                counts[outcome.true_class, -1 if winner is None else winner] += count
        return counts

    @property
    def window_accuracy(self) -> float | None:
        """Top-1 accuracy over the windows at every frame offset. A rejection is wrong."""
        counts = self.window_counts
        return _divide(int(counts.trace()), int(counts.sum()))

    @property
    def clip_accuracy(self) -> float | None:
        correct_count = sum(outcome.vote == outcome.true_class for outcome in self.gestures)
        return _divide(correct_count, len(self.gestures))

    @property
    def vote_accuracy_curve(self) -> list[dict[str, float]]:
        """The accuracy of the vote so far, by seconds from a clip's start."""
        stage, curve = self.network.input, []
        if not (longest := max((outcome.window_count for outcome in self.gestures), default=0)):
            return []
        for count in [1 << power for power in range((longest - 1).bit_length())] + [longest]:
            correct_count = sum(
                outcome.early_votes.get(count, outcome.vote) == outcome.true_class
                for outcome in self.gestures
            )
            seconds = (self.network.span + (count - 1) * stage.stride) / stage.fps
            curve.append({"seconds": seconds, "accuracy": correct_count / len(self.gestures)})
        return curve

    @property
    def wake_gestures(self) -> list[GestureOutcome]:
        """The gesture clips whose class is in `wake_classes`."""
        rejection, classes = get_rejection(self.network), self.network.classes
        return [each for each in self.gestures if rejection.wakes_host(classes[each.true_class])]

    @property
    def wakeup_latency(self) -> dict[str, float] | None:
        """Seconds from onset to the correct wake-up, over the clips that are not missed."""
        latencies = [outcome.latencies.get(self.min_margin) for outcome in self.gestures]
        if not (seconds := [latency for latency in latencies if latency is not None]):
            return None
        median, p90 = np.percentile(seconds, [50, 90]).tolist()
        return {"median_seconds": median, "p90_seconds": p90, "clips": len(seconds)}

    @property
    def trade_off(self) -> list[dict[str, Any]]:
        """Misses and false wake-ups by `min_margin`, up to the first value with no wake-up."""
        if not isinstance(self.network, Network):
            return []
        points = []
        for margin in list_margins(self.network):
            false_wakeups = self._count_false_wakeups(self.negatives, margin)
            miss_rate = self._compute_miss_rate(margin)
            points.append(
                {
                    "min_margin": margin,
                    "miss_rate": miss_rate,
                    "false_wakeups": false_wakeups["count"],
                    "false_wakeups_per_hour": false_wakeups["per_hour"],
                }
            )
            if margin >= self.min_margin and miss_rate in (None, 1) and not false_wakeups["count"]:
                break
        return points

    def as_json(self) -> dict[str, Any]:
        classes, counts, margin = self.network.classes, self.window_counts, self.min_margin
        false_wakeups = self._count_false_wakeups(self.negatives, margin)
        outcomes: list[GestureOutcome | NegativeOutcome] = [*self.gestures, *self.negatives]
        return {
            "window_accuracy": self.window_accuracy,
            "clip_accuracy": self.clip_accuracy,
            "confusion": counts[:, :-1].tolist(),
            "rejected_windows": counts[:, -1].tolist(),
            "classes": classes,
            "windows": int(counts.sum()),
            "clips": len(self.gestures),
            "latency": self.vote_accuracy_curve,
            "wrong_clips": {
                outcome.name: None if outcome.vote is None else classes[outcome.vote]
                for outcome in self.gestures
                if outcome.vote != outcome.true_class
            },
            "short_clips": [outcome.name for outcome in outcomes if not outcome.winner_counts],
            "rejection": encode_keys(get_rejection(self.network), REJECTION_KEYS),
            "negative_classes": self.negative_classes,
            "false_wakeups_per_hour": false_wakeups["per_hour"],
            "false_wakeups": false_wakeups,
            "scenes": self._summarise_scenes(),
            "false_wakeup_clips": {
                outcome.name: outcome.wakeup_counts[margin]
                for outcome in self.negatives
                if outcome.wakeup_counts[margin]
            },
            "miss_rate": self._compute_miss_rate(margin),
            "wake_clips": len(self.wake_gestures),
            "missed_clips": self._list_missed_clips(margin),
            "wrong_wakeups": sum(outcome.wrong_wakeup_count for outcome in self.gestures),
            "wakeup_latency": self.wakeup_latency,
            "trade_off": self.trade_off,
            "notes": self.notes,
        }

    def _list_missed_clips(self, min_margin: int) -> list[str]:
        return [each.name for each in self.wake_gestures if min_margin not in each.latencies]

    def _compute_miss_rate(self, min_margin: int) -> float | None:
        return _divide(len(self._list_missed_clips(min_margin)), len(self.wake_gestures))

    def _count_false_wakeups(
        self, outcomes: Sequence[NegativeOutcome], min_margin: int
    ) -> dict[str, Any]:
        stage = self.network.input
        count = sum(outcome.wakeup_counts[min_margin] for outcome in outcomes)
        window_count = sum(outcome.winner_counts.total() for outcome in outcomes)
        hours = window_count * stage.stride / stage.fps / 3600
        per_hour = _divide(count, hours)
        return {"count": count, "hours": hours, "per_hour": per_hour, "clips": len(outcomes)}

    def _summarise_scenes(self) -> dict[str, dict[str, Any]]:
        by_scene = defaultdict(list)
        for outcome in self.negatives:
            by_scene[outcome.scene].append(outcome)
        summaries = {}
        for scene, outcomes in by_scene.items():
            counts = sum((outcome.winner_counts for outcome in outcomes), Counter[int | None]())
            summaries[scene] = self._count_false_wakeups(outcomes, self.min_margin) | {
                "accepted_windows": [counts[index] for index in range(len(self.network.classes))],
                "rejected_windows": counts[None],
            }
        return summaries


def list_confusion_rows(report: Mapping[str, Any]) -> list[tuple[str, list[int]]]:
    """Return a row for each class and each scene of `as_json`. The last column is rejections."""
    rows = [*zip(report["classes"], report["confusion"], report["rejected_windows"], strict=True)]
    for name, scene in report["scenes"].items():
        rows.append((name, scene["accepted_windows"], scene["rejected_windows"]))
    return [(name, [*accepted, rejected]) for name, accepted, rejected in rows]


def _divide(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
