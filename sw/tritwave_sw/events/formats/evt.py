"""Decoders of Prophesee's EVT 2.0, 2.1 and 3.0 words.

faery's decoders stop at an address outside the sensor and overwrite timestamps that step back,
so with them an invalid event can be neither dropped nor counted.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..outliers import MAX_LATE_US
from ..read_log import ReadLog
from ..stream import CHUNK

type Columns = tuple[NDArray, NDArray, NDArray, NDArray]  # t, x, y and polarity

EVT2_PERIOD_US = 1 << 34
# A word's type is its top four bits. In EVT 2, types 0 and 1 are OFF and ON events.
TIME_HIGH = 8
_TRIGGER = 10
_ADDRESS_Y, _ADDRESS_X, _VECTOR_BASE, _VECTOR_12, _VECTOR_8, _TIME_LOW = 0, 2, 3, 4, 5, 6
_EVT3_PERIOD = 1 << 12  # of TIME_HIGH
_INCOMPLETE = "events before the first complete timestamp and address"


def decode_evt2(chunks: Iterable[NDArray], log: ReadLog) -> Iterator[Columns]:
    """Decode chunks of 32-bit words, or for EVT 2.1 of rows (word, mask of 32 columns)."""
    time_high = None
    for chunk in _join_first_chunks(chunks):
        words = chunk if chunk.ndim == 1 else np.ascontiguousarray(chunk[:, 0])
        is_event = words < 2 << 28
        other_indices = np.flatnonzero(~is_event)
        others = words[other_indices]
        log.skip("triggers", int(np.count_nonzero(others >> 28 == _TRIGGER)))
        is_high = others >> 28 == TIME_HIGH
        highs = (others[is_high] & 0xFFF_FFFF).astype(np.int64)
        starts = (other_indices - np.arange(len(others)))[is_high]  # in event words
        time_high = _get_initial_high(highs) if time_high is None else time_high
        words = words[is_event]
        t = _fill_forward(time_high << 6, highs << 6, starts, len(words))
        time_high = int(highs[-1]) if len(highs) else time_high
        t |= (words >> 22).astype(np.uint8) & 0x3F
        x, y = (words >> 11).astype(np.uint16) & 0x7FF, words.astype(np.uint16) & 0x7FF
        on = words >= 1 << 28
        if chunk.ndim > 1:
            rows, bits = _find_set_bits(chunk[:, 1][is_event].astype("<u4"))
            t, x, y, on = t[rows], x[rows] + bits, y[rows], on[rows]
        yield _skip_prefix((t, x, y, on), int((t < 0).sum()) if len(t) and t[0] < 0 else 0, log)


def decode_evt3(chunks: Iterable[NDArray], log: ReadLog) -> Iterator[Columns]:
    """Decode chunks of 16-bit words. Each sets a part of the state, or emits events with it."""
    clock, row, vector_base = _Evt3Clock(), -1, -1
    for words in _join_first_chunks(chunks):
        types, payloads = (words >> 12).astype(np.uint8), words & 0xFFF
        log.skip("triggers", int(np.count_nonzero(types == _TRIGGER)))
        is_vector = types | 1 == _VECTOR_8
        indices = np.flatnonzero((types == _ADDRESS_X) | is_vector)

        is_row = types == _ADDRESS_Y
        rows = np.concatenate([[row], payloads.compress(is_row) & 0x7FF], dtype=np.int16)
        y, row = rows.take(_count_preceding(is_row, indices)), int(rows[-1])
        t = clock.decode_times(types, payloads, indices)
        values = payloads.take(indices)
        x, on = (values & 0x7FF).astype(np.int16), values >= 0x800

        bases, vector_base = _decode_vector_bases(types, payloads, vector_base)
        if len(bases):
            positions = np.flatnonzero(is_vector.take(indices))
            masks = values[positions] & np.where(
                types[indices[positions]] == _VECTOR_8, 0xFF, 0xFFF
            )
            masks[bases < 0] = 0
            x[positions], on[positions] = bases >> 1, bases & 1
            counts = np.ones(len(indices), np.intp)
            counts[positions] = np.bitwise_count(masks)
            sources = np.arange(len(indices)).repeat(counts)
            t, x, y, on = (column.take(sources) for column in (t, x, y, on))
            from_vectors = np.flatnonzero(is_vector.take(indices).take(sources))
            x[from_vectors] += _find_set_bits(masks.astype("<u2"))[1]
        has_prefix = len(t) and (t[0] < 0 or y[0] < 0)
        yield _skip_prefix((t, x, y, on), int(((t < 0) | (y < 0)).sum()) if has_prefix else 0, log)


class _Evt3Clock:
    """The 24-bit clock, which wraps every 16.8 s. Times are negative until it is known."""

    def __init__(self) -> None:
        self._high: int | None = None  # unwrapped
        self._previous_high = -1  # the value before `_high`
        self._low = 0

    def decode_times(self, types: NDArray, payloads: NDArray, indices: NDArray) -> NDArray:
        """Return the time at each of the word `indices`, and advance to the end of the chunk."""
        high_indices = np.flatnonzero(types == TIME_HIGH)
        highs = payloads[high_indices].astype(np.int64)
        initial = _get_initial_high(highs) if self._high is None else self._high
        self._high = initial
        # A camera repeats TIME_HIGH. Only a new value clears the low bits.
        is_new = np.diff(highs, prepend=initial % _EVT3_PERIOD if initial >= 0 else -1) != 0
        high_indices = high_indices[is_new]
        highs = self._unwrap_all(highs[is_new])
        t = _fill_forward(
            initial << 12, highs << 12, indices.searchsorted(high_indices), len(indices)
        )

        sets_low, lows = types == _TIME_LOW, payloads.copy()
        sets_low[high_indices], lows[high_indices] = True, 0
        lows = np.concatenate([[self._low], lows.compress(sets_low)], dtype=np.int16)
        self._low = int(lows[-1])
        t |= lows.take(_count_preceding(sets_low, indices))
        return t

    def _unwrap_all(self, stored: NDArray) -> NDArray:
        if len(stored) < 3 or (np.diff(stored) % _EVT3_PERIOD > MAX_LATE_US >> 12).any():
            return np.array([self._unwrap(high) for high in stored.tolist()], np.int64)
        highs = np.insert(np.diff(stored) % _EVT3_PERIOD, 0, self._unwrap(int(stored[0]))).cumsum()
        self._previous_high, self._high = highs[-2:].tolist()
        return highs

    def _unwrap(self, stored: int) -> int:
        current, previous = self._high or 0, self._previous_high
        step = stored - current % _EVT3_PERIOD
        if current < 0:
            high = stored
        elif previous >= 0 and (stored - previous) % _EVT3_PERIOD <= 1:
            high = previous + (stored - previous) % _EVT3_PERIOD  # `current` was an outlier
        elif step <= -_EVT3_PERIOD // 2:
            high = current + step + _EVT3_PERIOD
        elif step > _EVT3_PERIOD - (MAX_LATE_US >> 12) and current >= _EVT3_PERIOD:
            high = current + step - _EVT3_PERIOD  # a late word from before the wrap
        else:
            high = current + step
        self._previous_high, self._high = current, high
        return high


def _decode_vector_bases(types: NDArray, payloads: NDArray, state: int) -> tuple[NDArray, int]:
    """Return `2 * x + polarity` for each vector word and for the next chunk, or -1 if unknown."""
    indices = np.flatnonzero((types >= _VECTOR_BASE) & (types <= _VECTOR_8))
    if not len(indices):
        return indices, state
    types, payloads = types.take(indices), payloads.take(indices).astype(np.int64)
    is_base = types == _VECTOR_BASE
    increments = np.array([0, 2 * 12, 2 * 8]).take(types - _VECTOR_BASE)
    advance = np.insert(increments.cumsum(), 0, 0)
    origins = ((payloads & 0x7FF) * 2 + (payloads >> 11) - advance[:-1]).compress(is_base)
    initial = state if state >= 0 else -1 << 40
    bases = _fill_forward(initial, origins, np.flatnonzero(is_base), len(advance)) + advance
    bases = bases.clip(-1, 1 << 14)  # outside every sensor, and within int16
    return bases[:-1].compress(~is_base), int(bases[-1])


def _join_first_chunks(chunks: Iterable[NDArray]) -> Iterator[NDArray]:
    """Extend a live stream's first chunk to a TIME_HIGH word, which decides the initial time."""
    chunks, head, count = iter(chunks), [], 0
    for chunk in chunks:
        head.append(chunk)
        count += len(chunk)
        words = chunk if chunk.ndim == 1 else chunk[:, 0]
        if count >= CHUNK or (words >> 8 * words.itemsize - 4 == TIME_HIGH).any():
            break
    if head:
        yield np.concatenate(head)
    yield from chunks


def _get_initial_high(highs: NDArray) -> int:
    """Return TIME_HIGH before its first word: -1 if unknown, 0 if a writer may have omitted it."""
    return 0 if not len(highs) or highs[0] == 1 else -1


def _fill_forward(initial: int, values: NDArray, starts: NDArray, count: int) -> NDArray[np.int64]:
    """Return `count` elements: `initial`, then each of `values` from its index in `starts`."""
    lengths = np.diff(np.concatenate([[0], starts, [count]]))
    return np.concatenate([[initial], values]).repeat(lengths)


def _count_preceding(mask: NDArray, indices: NDArray) -> NDArray:
    return mask.cumsum(dtype=np.int32).take(indices)


def _find_set_bits(masks: NDArray) -> tuple[NDArray, NDArray]:
    """Return the element index and the bit number of every set bit of little-endian `masks`."""
    positions = np.flatnonzero(np.unpackbits(masks.view(np.uint8), bitorder="little").view(bool))
    width = 8 * masks.itemsize
    return positions >> width.bit_length() - 1, (positions & width - 1).astype(np.uint8)


def _skip_prefix(columns: Columns, count: int, log: ReadLog) -> Columns:
    """A recording can start in mid-stream, before the decoder's state is complete."""
    log.skip(_INCOMPLETE, count)
    t, x, y, on = columns
    return t[count:], x[count:], y[count:], on[count:]
