"""Removal of timestamp outliers from a stream of event chunks, in bounded memory.

Where time steps back by more than `MAX_LATE_US`, either the events before the step are too far
ahead or the events after it are late. The smaller group is dropped.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .read_log import MAX_DROPPED_SHARE, ReadLog
from .stream import Events

MAX_LATE_US = 100_000
MAX_GAP_US = 600_000_000  # a real sensor's noise alone produces many events a second
MAX_BURST = 1 << 14  # consecutive outliers
_WINDOW = 2 * MAX_BURST  # events of context on each side of a step
MIN_ISOLATION_US = 60_000_000
OUTLIER = "with an outlying timestamp"  # a key of `ReadLog.dropped`

type Chunk = tuple[Events, bool]  # the flag is true if the events are known to be sorted


def drop_outliers(chunks: Iterable[Chunk], log: ReadLog) -> Iterator[Chunk]:
    """Yield non-empty chunks in which no event is more than `MAX_LATE_US` late."""
    buffer: deque[Chunk] = deque()
    count = 0
    newest_us: int | None = None  # the largest time that was accepted
    released_us: int | None = None  # the largest time that was yielded
    for (events, is_sorted), lookahead in _with_lookahead(chunks):
        if has_late_event(events.t, is_sorted, newest_us):
            window = Events.join([*(chunk for chunk, _ in buffer), events])
            t = np.concatenate([window.t, *(chunk.t for chunk, _ in lookahead)])
            events = window[find_inliers(t, len(window), released_us, log)]
            buffer, count, newest_us, is_sorted = deque(), 0, released_us, False
        if len(events):
            buffer.append((events, is_sorted))
            count += len(events)
            newest_us = _get_newest(buffer[-1], newest_us)
        while lookahead and count >= 2 * _WINDOW:
            if released_us is None:
                count -= _drop_isolated(buffer, log, at_start=True, at_end=False)
            chunk = _pop_front(buffer, count - _WINDOW)
            count, released_us = count - len(chunk[0]), _get_newest(chunk, released_us)
            yield chunk
    _drop_isolated(buffer, log, at_start=released_us is None, at_end=True)
    yield from buffer


def describe_jump(before_us: int, after_us: int) -> str:
    direction = "ahead" if after_us > before_us else "back"
    return f"time jumps {direction} from {before_us} to {after_us} us"


def make_jump_error(before_us: int, after_us: int) -> InputError:
    limit_us = MAX_GAP_US if after_us > before_us else MAX_LATE_US
    return InputError(
        f"{describe_jump(before_us, after_us)}, and the limit is {limit_us / 1e6:g} s: "
        "a clock reset, two recordings in one file, or a wrong --time-unit"
    )


def _with_lookahead(chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, deque[Chunk]]]:
    """Pair each chunk with the chunks after it: at least `_WINDOW` events, or all that remain."""
    queue: deque[Chunk] = deque()
    count = 0
    for chunk in chunks:
        queue.append(chunk)
        count += len(chunk[0])
        while count - len(queue[0][0]) >= _WINDOW:
            count -= len(queue[0][0])
            yield queue.popleft(), queue
    while queue:
        yield queue.popleft(), queue


def _pop_front(buffer: deque[Chunk], max_count: int) -> Chunk:
    events, is_sorted = buffer.popleft()
    if len(events) > max_count:
        buffer.appendleft((events[max_count:], is_sorted))
    return events[:max_count], is_sorted


def _get_newest(chunk: Chunk, previous_us: int | None) -> int:
    events, is_sorted = chunk
    newest_us = int(events.t[-1] if is_sorted else events.t.max())
    return newest_us if previous_us is None else max(newest_us, previous_us)


def has_late_event(t: NDArray, is_sorted: bool, newest_us: int | None) -> bool:
    if newest_us is not None and (t[0] if is_sorted else t.min()) < newest_us - MAX_LATE_US:
        return True
    return not is_sorted and bool((np.maximum.accumulate(t) - t).max() > MAX_LATE_US)


def find_inliers(t: NDArray, count: int, released_us: int | None, log: ReadLog) -> NDArray:
    """Return a mask of the first `count` times. The rest of `t` is lookahead."""
    keep = np.ones(len(t), bool)
    accepted: list[tuple[int, int]] = []  # index ranges whose times ascend
    steps_back = np.flatnonzero(np.diff(t) < -MAX_LATE_US) + 1
    example = ""
    for start, stop in pairwise([0, *steps_back.tolist(), len(t)]):
        if start >= count:
            break
        newest_us = int(t[accepted[-1][1] - 1]) if accepted else None
        if newest_us is not None and t[start] < newest_us - MAX_LATE_US:
            example = example or describe_jump(newest_us, int(t[start]))
            late_count = int(t[start:stop].searchsorted(newest_us - MAX_LATE_US)) or 1
            limit_us = int(t[start]) + MAX_LATE_US
            ahead = _find_ranges_after(t, accepted, limit_us, late_count)
            ahead_count = sum(end - begin for begin, end in ahead)
            if released_us is not None and released_us > limit_us:
                ahead_count = len(t)
            if min(ahead_count, late_count) > MAX_BURST:
                raise make_jump_error(newest_us, int(t[start]))
            # On a tie, the events ahead are the outliers only if accepted events precede them.
            is_at_start = bool(ahead) and ahead[-1][0] == accepted[0][0]
            if ahead_count + is_at_start <= late_count:
                for begin, end in ahead:
                    keep[begin:end] = False
                    if (first := accepted.pop()[0]) < begin:
                        accepted.append((first, begin))
            else:
                keep[start : start + late_count] = False
                start += late_count
        if start < stop:
            accepted.append((start, stop))
    # Time that runs backwards in small steps has no single step that exceeds the limit.
    indices = np.flatnonzero(keep[:count])
    newest = np.maximum.accumulate(t[indices])
    newest = newest if released_us is None else np.maximum(newest, released_us)
    if (is_late := newest - t[indices] > MAX_LATE_US).any():
        first = int(is_late.argmax())
        example = example or describe_jump(int(newest[first]), int(t[indices[first]]))
        keep[indices[is_late]] = False
    log.drop(OUTLIER, count - int(np.count_nonzero(keep[:count])), example)
    return keep[:count]


def _find_ranges_after(
    t: NDArray, accepted: list[tuple[int, int]], limit_us: int, max_count: int
) -> list[tuple[int, int]]:
    """Return the index ranges with times over `limit_us`, newest first, until over `max_count`."""
    ranges, count = [], 0
    for start, stop in reversed(accepted):
        begin = start + int(t[start:stop].searchsorted(limit_us, "right"))
        if begin < stop:
            ranges.append((begin, stop))
            count += stop - begin
        if begin > start or count > max_count:
            break
    return ranges


def _drop_isolated(buffer: deque[Chunk], log: ReadLog, *, at_start: bool, at_end: bool) -> int:
    """Drop leading or trailing events that a long gap separates from the rest. Return the count."""
    if not buffer or buffer[-1][0].t[-1] - buffer[0][0].t[0] <= MIN_ISOLATION_US:
        return 0
    window = Events.join(events for events, _ in buffer)
    count, steps = len(window), np.diff(window.t)
    # A sparse scene has long gaps throughout, so the threshold scales with the typical step.
    threshold_us = min(max(MIN_ISOLATION_US, 1000 * float(np.median(steps))), MAX_GAP_US)
    start, stop, example = 0, count, ""
    for index in (np.flatnonzero(steps > threshold_us) + 1).tolist():
        is_small = min(index, count - index) <= MAX_DROPPED_SHARE * count
        if not is_small and steps[index - 1] <= MAX_GAP_US:
            continue
        if at_start and index <= count // 2:
            start = index
        elif at_end and index > count // 2:
            stop = min(stop, index)
        example = example or describe_jump(int(window.t[index - 1]), int(window.t[index]))
    if dropped_count := count - (stop - start):
        log.drop(OUTLIER, dropped_count, example)
        buffer.clear()
        buffer.append((window[start:stop], False))
    return dropped_count
