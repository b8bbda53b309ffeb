"""Unwrapping, sorting and outlier removal, at any chunk size."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events
from tritwave_sw.events.outliers import MAX_BURST
from tritwave_sw.events.read_log import ReadLog
from tritwave_sw.events.stream import CHUNK
from tritwave_sw.events.timeline import WRAP_PERIODS_32, order_events

TIMES = 700_000_000 + 40 * np.arange(3 * CHUNK)


def order_times(times, chunk_size, wrap_periods=()):
    """Return the output times, their indices in `times`, and the count of dropped events."""
    indices, log = np.arange(len(times)), ReadLog()
    events = Events(np.array(times), indices, indices, indices > 0)
    chunks = (events[start : start + chunk_size] for start in range(0, len(times), chunk_size))
    ordered = Events.join(order_events(chunks, log, wrap_periods))
    return ordered.t, ordered.x, log.dropped.total()


@given(
    st.lists(st.tuples(st.integers(0, 70_000), st.integers(0, 99_999)), min_size=1, max_size=60),
    st.integers(1, 9),
    st.sampled_from([None, 1 << 23, 1 << 32]),
)
def test_late_events_are_sorted_stably_across_a_wrap(steps, chunk_size, period):
    clock, times = (period or 0) - 400_000, []
    for step, delay in steps:
        clock += step
        times.append(clock - delay)
    stored = [time % period for time in times] if period else times
    t, indices, dropped_count = order_times(stored, chunk_size, (period,) if period else ())
    expected = sorted((time, index) for index, time in enumerate(times))
    assert (list(zip(t, indices, strict=True)), dropped_count) == (expected, 0)


@pytest.mark.parametrize("chunk_size", [CHUNK, 5000])
@pytest.mark.parametrize("length", [1, 20, 1500])
@pytest.mark.parametrize("error_us", [-650_000_000, -1_000_000, 1_000_000, 1 << 31, 10**14])
def test_exactly_the_outliers_are_dropped(chunk_size, length, error_us):
    starts = [2000, CHUNK - length, CHUNK - length // 2, CHUNK, len(TIMES) - 2000 - length]
    # One second before the first event or after the last is a valid time.
    starts += [0] * (error_us != -1_000_000) + [len(TIMES) - length] * (error_us != 1_000_000)
    for start in starts:
        times, is_outlier = TIMES.copy(), np.zeros(len(TIMES), bool)
        is_outlier[start : start + length] = True
        times[is_outlier] += error_us
        t, _, dropped_count = order_times(times, chunk_size, WRAP_PERIODS_32)
        assert dropped_count == length, start
        assert np.array_equal(t, TIMES[~is_outlier]), start


def test_scattered_outliers_in_both_directions_are_dropped():
    rng, times = np.random.default_rng(0), TIMES.copy()
    indices = np.arange(10, len(times) - 10, 200)
    times[indices] += rng.choice([-1, 1], len(indices)) * rng.integers(10**6, 10**9, len(indices))
    assert np.array_equal(order_times(times, CHUNK)[0], np.delete(TIMES, indices))


@pytest.mark.parametrize("value", [0x7FFF_FFFF, 0xFFFF_FFFF])
def test_an_all_ones_timestamp_is_not_a_wrap(value):
    times = 2_000_000 + 40 * np.arange(1000)
    t, _, dropped_count = order_times(np.insert(times, 500, value), 100, WRAP_PERIODS_32)
    assert (list(t), dropped_count) == (list(times), 1)


@pytest.mark.parametrize(
    "times",
    [[0, 3_000_000], np.arange(500) * 100_000_000, [0, *range(30_000_000, 30_001_000), 70_000_000]],
)
def test_sparse_events_are_kept(times):
    assert list(order_times(times, 7)[0]) == list(times)


@pytest.mark.parametrize(("step_us", "direction"), [(-5_000_000, "back"), (10**9, "ahead")])
def test_a_permanent_clock_jump_is_refused(step_us, direction):
    times = TIMES + step_us * (np.arange(len(TIMES)) > 5 * MAX_BURST)
    with pytest.raises(InputError, match=f"time jumps {direction}"):
        order_times(times, CHUNK)
