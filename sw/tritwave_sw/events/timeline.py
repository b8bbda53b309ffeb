"""Conversion of stored timestamps to a monotonic sequence: unwrap, drop outliers, then sort."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from .outliers import MAX_GAP_US, MAX_LATE_US, Chunk, drop_outliers, make_jump_error
from .read_log import ReadLog
from .stream import Events

WRAP_PERIODS_32 = (1 << 31, 1 << 32)  # some loggers keep the sign bit clear
_MAX_WRAP_STEP_US = 60_000_000
MAX_BUFFERED = 1 << 21  # events in the reorder buffer, at any event rate


def order_events(
    chunks: Iterable[Events], log: ReadLog, wrap_periods: tuple[int, ...] = ()
) -> Iterator[Events]:
    """Sort by time, stably. The stored clock may wrap at any of `wrap_periods`."""
    return check_gaps(_sort(drop_outliers(unwrap_times(chunks, wrap_periods), log), log))


def unwrap_times(chunks: Iterable[Events], periods: tuple[int, ...]) -> Iterator[Chunk]:
    previous, offset = None, 0
    for events in filter(len, chunks):
        t = events.t
        previous = int(t[0]) if previous is None else previous
        is_sorted = not (t[1:] < t[:-1]).any()
        low, high = (t[0], t[-1]) if is_sorted else (t.min(), t.max())
        if periods and max(high, previous) - min(low, previous) > min(periods) // 2:
            steps = np.diff(t, prepend=previous)
            for period in periods:
                # A wrap starts near the counter's maximum. The correction is symmetric, so that
                # an outlier or a late event cannot shift the times after it.
                margin = min(period // 8, _MAX_WRAP_STEP_US)
                indices = np.flatnonzero(abs(abs(steps) - period) < margin)
                upper = t[indices] - np.minimum(steps[indices], 0)
                indices = indices[upper % min(periods) >= min(periods) - margin]
                steps[indices] -= np.sign(steps[indices]) * period
            events = replace(events, t=steps.cumsum() + (previous + offset))
            offset, is_sorted = int(events.t[-1]) - int(t[-1]), steps[1:].min(initial=0) >= 0
        elif offset:
            events = replace(events, t=t + offset)
        previous = int(t[-1])
        yield events, is_sorted


def _sort(chunks: Iterable[Chunk], log: ReadLog) -> Iterator[Events]:
    buffer: deque[Events] = deque()
    count, released_us = 0, None
    for events, is_sorted in chunks:
        if released_us is not None and (events.t[0] if is_sorted else events.t.min()) < released_us:
            is_late = events.t < released_us
            log.drop("too late to reorder", int(is_late.sum()), f"t = {events.t[is_late][0]} us")
            events = events[~is_late]
        if not len(events):
            continue
        count += len(events)
        if not is_sorted or (buffer and events.t[0] < buffer[-1].t[-1]):
            events = _merge(buffer, events)
        buffer.append(events)
        while buffer[0].t[-1] < events.t[-1] - MAX_LATE_US or (
            count - len(buffer[0]) > MAX_BUFFERED
        ):
            count, released_us = count - len(buffer[0]), int(buffer[0].t[-1])
            yield buffer.popleft()
    yield from buffer


def _merge(buffer: deque[Events], events: Events) -> Events:
    """Remove from `buffer` the events that overlap `events` in time, and sort both together."""
    parts, earliest_us = [events], events.t.min()
    while buffer and buffer[-1].t[-1] > earliest_us:
        last = buffer.pop()
        index = int(last.t.searchsorted(earliest_us, "right"))
        parts.insert(0, last[index:])
        if index:
            buffer.append(last[:index])
    merged = Events.join(parts)
    return merged[merged.t.argsort(kind="stable")]


def check_gaps(chunks: Iterable[Events]) -> Iterator[Events]:
    previous = None
    for events in chunks:
        previous = int(events.t[0]) if previous is None else previous
        if int(events.t[-1]) - previous > MAX_GAP_US:
            steps = np.diff(events.t, prepend=previous)
            if steps.max() > MAX_GAP_US:
                after_us = int(events.t[steps.argmax()])
                raise make_jump_error(after_us - int(steps.max()), after_us)
        previous = int(events.t[-1])
        yield events
