"""Runs one clip, in memory that does not depend on its duration."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, repeat, tee, zip_longest

import numpy as np
from numpy.typing import NDArray

from ..network import Network
from ..reference.decision import ClipResult
from .inference import (
    Streaming,
    count_offsets,
    filter_winners,
    get_rejection,
    run_decisions,
    sweep_decisions,
)


@dataclass
class GestureOutcome:
    """The results of one gesture clip. A winner or a vote of None is a rejection."""

    name: str
    true_class: int
    winner_counts: Counter[int | None] = field(default_factory=Counter)  # at every frame offset
    window_count: int = 0  # at offset 0, as are the votes
    early_votes: dict[int, int | None] = field(default_factory=dict)  # after 1, 2, 4 ... windows
    vote: int | None = None
    # Seconds from onset to the first wake-up with `true_class`, by `min_margin`; absent if missed.
    latencies: dict[int, float] = field(default_factory=dict)
    wrong_wakeup_count: int = 0


@dataclass
class NegativeOutcome:
    """The results of one clip without a gesture."""

    name: str
    scene: str
    winner_counts: Counter[int | None] = field(default_factory=Counter)
    wakeup_counts: Counter[int] = field(default_factory=Counter)  # by `min_margin`


def run_gesture(
    network: Network | Streaming,
    outcome: GestureOutcome,
    frames: Iterable[NDArray],
    majority: int,
    lead_in: Sequence[NDArray],
    phase: int,
) -> None:
    """Fill in `outcome`: accuracy from reset at each frame offset, and wake-ups after `lead_in`.

    Empty frames pad `lead_in`. `phase` more of them move the onset within a stride.
    """
    onset_frame = _count_lead_in_frames(network) + phase
    stream, *copies = tee(frames, 1 + count_offsets(network.input))
    sweep = sweep_decisions(network, _prepend_lead_in(stream, lead_in, onset_frame))
    runs = [
        filter_winners(run_decisions(network, islice(copy, offset, None)), majority)
        for offset, copy in enumerate(copies)
    ]
    result, min_margin = ClipResult(), get_rejection(network).min_margin
    # The runs advance together, so that `tee` buffers few frames.
    for swept, decisions in zip_longest(sweep, zip_longest(*runs)):
        decisions = decisions or (None,)
        outcome.winner_counts.update(decision.winner for decision in decisions if decision)
        if decisions[0]:
            result.add_decision(decisions[0])
            outcome.window_count += 1
            if outcome.window_count.bit_count() == 1:
                outcome.early_votes[outcome.window_count] = result.label
        for margin, decision in (swept or {}).items():
            if decision.wakeup and decision.frame > onset_frame:
                if decision.gesture == outcome.true_class:
                    seconds = (decision.frame - onset_frame) / network.input.fps
                    outcome.latencies.setdefault(margin, seconds)
                elif margin == min_margin:
                    outcome.wrong_wakeup_count += 1
    outcome.vote = result.label


def run_negative(
    network: Network | Streaming, outcome: NegativeOutcome, frames: Iterable[NDArray]
) -> list[NDArray]:
    """Fill in `outcome` from one run from reset. Return the last frames, for use as a lead-in."""
    last_frames: deque[NDArray] = deque(maxlen=_count_lead_in_frames(network))

    def record_frames() -> Iterator[NDArray]:
        for frame in frames:
            last_frames.append(frame)
            yield frame

    min_margin = get_rejection(network).min_margin
    for swept in sweep_decisions(network, record_frames()):
        outcome.winner_counts[swept[min_margin].winner] += 1
        outcome.wakeup_counts.update(margin for margin in swept if swept[margin].wakeup)
    return list(last_frames)


def _count_lead_in_frames(network: Network | Streaming) -> int:
    """Return the number of frames that fill the network's buffers and the majority filter."""
    return network.span + get_rejection(network).votes * network.input.stride


def _prepend_lead_in(
    frames: Iterator[NDArray], lead_in: Sequence[NDArray], length: int
) -> Iterator[NDArray]:
    if (first := next(frames, None)) is not None:
        padding = repeat(np.zeros_like(first), length - len(lead_in))
        yield from chain(padding, lead_in, [first], frames)
