"""The allocation of feature maps in a graph with branches. No map wraps around."""

from collections.abc import Callable, Iterable, Sequence

from ..limits import Requirement
from ..map_allocation import Buffer, list_buffers
from ..schedule import Schedule

# No one order is best for every graph: the largest first, and the earliest or the latest first.
_SORT_KEYS: tuple[Callable[[Buffer], int], ...] = (
    lambda buffer: -buffer.word_count,
    lambda buffer: buffer.live_range.start,
    lambda buffer: -buffer.live_range.stop,
)


def allocate_branching_maps(schedules: Sequence[Schedule]) -> tuple[dict[str, int], Requirement]:
    """Return each map's base address by tensor name, and the words that all of them span."""
    buffers = list_buffers(schedules)
    orders = (
        sorted(sorted(buffers, key=key), key=lambda buffer: not buffer.is_persistent)
        for key in _SORT_KEYS
    )
    bases = min(map(_allocate_first_fit, orders), key=_count_words)
    requirement = Requirement("map_words", _count_words(bases), "the network", "words of maps")
    return {buffer.tensor_name: base for buffer, base in bases.items()}, requirement


def _allocate_first_fit(buffers: Iterable[Buffer]) -> dict[Buffer, int]:
    """Give each buffer the lowest address that is free throughout its live range."""
    bases: dict[Buffer, int] = {}
    for buffer in buffers:
        base, live_range = 0, set(buffer.live_range)
        for other in sorted(bases, key=bases.__getitem__):
            if (
                live_range.intersection(other.live_range)
                and bases[other] < base + buffer.word_count
            ):
                base = max(base, bases[other] + other.word_count)
        bases[buffer] = base
    return bases


def _count_words(bases: dict[Buffer, int]) -> int:
    return max((base + buffer.word_count for buffer, base in bases.items()), default=1)
