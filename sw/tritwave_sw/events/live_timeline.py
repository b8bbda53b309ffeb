"""The rules of `timeline` for a live stream, which cannot wait for thousands of later events."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from .outliers import (
    MAX_LATE_US,
    MIN_ISOLATION_US,
    OUTLIER,
    describe_jump,
    find_inliers,
    has_late_event,
)
from .read_log import MAX_DROPPED_SHARE, ReadLog
from .stream import Events
from .timeline import MAX_BUFFERED, check_gaps, unwrap_times

_CONFIRMING_EVENTS = 8  # after a jump ahead, until the new time counts as the stream's


def order_live_events(
    chunks: Iterable[Events], log: ReadLog, wrap_periods: tuple[int, ...] = ()
) -> Iterator[Events]:
    """Sort as `order_events` does. An event is yielded once time is `MAX_LATE_US` past it."""
    unwrapped = (events for events, _ in unwrap_times(chunks, wrap_periods))
    return check_gaps(filter(len, _release_events(unwrapped, log)))


def _release_events(chunks: Iterable[Events], log: ReadLog) -> Iterator[Events]:
    buffer = _ReorderBuffer(log)
    for events in chunks:
        yield buffer.release(events)
    yield buffer.release(None)


class _ReorderBuffer:
    """Holds the last events in arrival order. Which of them are outliers may still change."""

    def __init__(self, log: ReadLog) -> None:
        self._log, self._pending = log, Events.join([])
        self._released_us: int | None = None
        self._released_count = 0

    def release(self, events: Events | None) -> Events:
        """Add `events`, and return the sorted ones that are final. `None` ends the stream."""
        pending = self._pending if events is None else Events.join([self._pending, events])
        t, provisional_log = pending.t, ReadLog()
        keep = np.ones(len(t), bool)
        if len(t) and has_late_event(t, False, self._released_us):
            keep = find_inliers(t, len(t), self._released_us, provisional_log)
        if self._released_us is not None:
            keep &= t >= self._released_us
        example = provisional_log.examples.get(OUTLIER) or self._drop_isolated(t, keep, not events)

        if events is None or len(t) > MAX_BUFFERED or not keep.any():
            is_released, is_dropped = keep, ~keep
        else:
            is_released = keep & (t <= _get_confirmed_time(t[keep]) - MAX_LATE_US)
            is_dropped = ~keep & np.logical_or.accumulate(is_released[::-1])[::-1]
        if is_dropped.any():
            self._log.drop(OUTLIER, int(is_dropped.sum()), example or f"t = {t[is_dropped][0]} us")
        self._pending, released = pending[~(is_released | is_dropped)], pending[is_released]
        if len(released):
            self._released_us = int(released.t.max())
            self._released_count += len(released)
        return released[released.t.argsort(kind="stable")]

    def _drop_isolated(self, t: NDArray, keep: NDArray, has_ended: bool) -> str | None:
        """Clear `keep` for a few first or last events that a long gap separates from the rest."""
        indices, example = np.flatnonzero(keep), None
        for gap in np.flatnonzero(np.diff(t[indices]) > MIN_ISOLATION_US).tolist():
            before, after = indices[: gap + 1], indices[gap + 1 :]
            if not self._released_count and len(before) <= len(after):
                keep[before] = False
            elif has_ended and len(after) <= MAX_DROPPED_SHARE * self._released_count:
                keep[after] = False
            else:
                continue
            example = example or describe_jump(int(t[before[-1]]), int(t[after[0]]))
        return example


def _get_confirmed_time(t: NDArray) -> int:
    """Return the latest of the times `t`, not counting a jump ahead among the last few."""
    clock = np.maximum.accumulate(t)[-_CONFIRMING_EVENTS - 1 :]
    jumps = np.flatnonzero(np.diff(clock) > MAX_LATE_US)
    return int(clock[jumps[0] if len(jumps) else -1])
