"""The golden model of rejection, the majority filter and the gesture interrupt."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ..network import Network, Sums
from . import golden


@dataclass(frozen=True)
class Decision:
    """The core's outputs after one window."""

    frame: int  # the number of frames that have ended
    scores: Sums | None  # None if the window was skipped as idle
    activity: int
    winner: int | None  # None if the window was skipped or its inference rejected
    gesture: int | None  # the majority filter's output; None while `gesture_valid` is low
    wakeup: bool  # whether this window raises the `gesture` interrupt


def get_margin(scores: Sums) -> float:
    """Return the best score minus the second best, or infinity if there is only one class."""
    if len(scores) == 1:
        return np.inf
    second, best = np.sort(scores)[-2:].tolist()
    return best - second


def select_winner(network: Network, scores: Sums, activity: int) -> int | None:
    """Return the class with the highest score, or None if `network.rejection` rejects it."""
    rejection, winner = network.rejection, int(scores.argmax())
    if activity < rejection.min_activity or get_margin(scores) < rejection.min_margin:
        return None
    is_named = winner < len(network.classes)
    return None if is_named and network.classes[winner] == rejection.background else winner


def _wakes_host(network: Network, index: int) -> bool:
    """A class that was learned at run time has no name in `network`, and always wakes the host."""
    return index >= len(network.classes) or network.rejection.wakes_host(network.classes[index])


def decide_steps(network: Network, steps: Iterable[golden.Step]) -> Iterator[Decision]:
    """Yield a decision for each window from the first that can have scores.

    `gesture` changes to a class, or to None, when that value holds more than half of the last
    `votes` windows. Windows before the start count as rejected.
    """
    rejection = network.rejection
    recent: deque[int | None] = deque([None] * rejection.votes, maxlen=rejection.votes)
    gesture: int | None = None
    for step in steps:
        if step.frame < network.span:
            continue
        winner = None if step.scores is None else select_winner(network, step.scores, step.activity)
        recent.append(winner)
        wakeup = False
        if winner != gesture and 2 * recent.count(winner) > rejection.votes:
            gesture = winner
            wakeup = gesture is not None and _wakes_host(network, gesture)
        yield Decision(step.frame, step.scores, step.activity, winner, gesture, wakeup)


@dataclass
class ClipResult:
    """Accumulates the decisions of one clip in constant memory."""

    winner_counts: Counter[int] = field(default_factory=Counter)
    rejected_count: int = 0
    wakeup_count: int = 0
    confirmed: bool = False  # whether `gesture_valid` was ever high

    def add_decision(self, decision: Decision) -> None:
        if decision.winner is None:
            self.rejected_count += 1
        else:
            self.winner_counts[decision.winner] += 1
        self.wakeup_count += decision.wakeup
        self.confirmed |= decision.gesture is not None

    @property
    def label(self) -> int | None:
        """The vote of the accepted inferences.

        It is None if rejections outnumber them and the majority filter confirmed no gesture, so
        that isolated false positives do not label a long recording.
        """
        if not self.confirmed and self.rejected_count > self.winner_counts.total():
            return None
        return golden.vote(self.winner_counts.elements()) if self.winner_counts else None


def summarise_decisions(decisions: Iterable[Decision]) -> ClipResult:
    result = ClipResult()
    for decision in decisions:
        result.add_decision(decision)
    return result
