"""One interface to folded and float networks: frames in, decisions out."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import tee
from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

from ..network import BACKGROUND, MAX_THRESHOLD, FrameInput, Network, Rejection
from ..reference import golden
from ..reference.decision import Decision, decide_steps

# The swept margins from 10 to 99. Other decades are multiples of them.
_DECADE_STEPS = 10, 11, 12, 13, 14, 16, 18, 20, 22, 25, 28, 32, 36, 40, 45, 50, 56, 63, 70, 80, 90


class Streaming(Protocol):
    """A classifier other than a folded network, such as a float one."""

    @property
    def input(self) -> FrameInput: ...
    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def span(self) -> int: ...
    def winners(self, frames: Iterable[NDArray]) -> Iterator[int]: ...


@dataclass(frozen=True)
class _DecisionInputs:
    """The attributes of a `Network` that `decide_steps` reads."""

    classes: tuple[str, ...]
    span: int
    rejection: Rejection


def get_rejection(network: Network | Streaming) -> Rejection:
    """Return the rejection settings. A float network rejects by its background class only."""
    if isinstance(network, Network):
        return network.rejection
    return Rejection(BACKGROUND if BACKGROUND in network.classes else None, min_activity=0)


def count_offsets(encoder: FrameInput) -> int:
    """Return the number of frame offsets to run. Adjacent fine time bins are nearly identical."""
    return 1 if encoder.has_time_bins else encoder.stride


def list_margins(network: Network | Streaming) -> list[int]:
    """Return the `min_margin` values to sweep, in ascending order, with the network's own."""
    margins = {0, get_rejection(network).min_margin}
    if isinstance(network, Network):
        # No margin exceeds twice the number of weights of one score.
        limit = min(2 * network.layers[-1].weights[0].size, MAX_THRESHOLD)
        series = (step * 10**power // 10 for power in range(5) for step in _DECADE_STEPS)
        margins.update(margin for margin in series if margin <= limit)
    return sorted(margins)


def run_decisions(network: Network | Streaming, frames: Iterable[NDArray]) -> Iterator[Decision]:
    """Yield one decision for each window after the warm-up."""
    return _decide(network, _run_steps(network, frames), get_rejection(network).min_margin)


def sweep_decisions(
    network: Network | Streaming, frames: Iterable[NDArray]
) -> Iterator[dict[int, Decision]]:
    """Run the network once, and yield each window's decision at every value of `list_margins`."""
    margins = list_margins(network)
    copies = zip(tee(_run_steps(network, frames), len(margins)), margins, strict=True)
    for decisions in zip(*(_decide(network, *copy) for copy in copies), strict=True):
        yield dict(zip(margins, decisions, strict=True))


def filter_winners(decisions: Iterable[Decision], length: int) -> Iterator[Decision]:
    """Replace each winner with the most frequent of the last `length`, rejections included.

    A tie goes to the lowest class index, and to a class before a rejection.
    """
    recent: deque[int | None] = deque(maxlen=length)
    for decision in decisions:
        recent.append(decision.winner)
        accepted = [winner for winner in recent if winner is not None]
        winner = golden.vote(accepted) if accepted else None
        is_rejected = recent.count(None) > recent.count(winner)
        yield replace(decision, winner=None if is_rejected else winner)


def _run_steps(network: Network | Streaming, frames: Iterable[NDArray]) -> Iterator[golden.Step]:
    """Yield steps without their layer outputs, which `tee` would buffer."""
    if isinstance(network, Network):
        return (replace(step, outputs=[]) for step in golden.run(network, frames))
    one_hot = np.eye(len(network.classes), dtype=np.int32)
    return (
        golden.Step(network.span + index * network.input.stride, [], one_hot[winner], 0, False)
        for index, winner in enumerate(network.winners(frames))
    )


def _decide(
    network: Network | Streaming, steps: Iterable[golden.Step], min_margin: int
) -> Iterator[Decision]:
    rejection = replace(get_rejection(network), min_margin=min_margin)
    inputs = _DecisionInputs(network.classes, network.span, rejection)
    return decide_steps(cast(Network, inputs), steps)
