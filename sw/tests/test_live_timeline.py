"""A live stream's events, against those of the same recording as a file."""

import os
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, ReadOptions, live_input, read_recording
from tritwave_sw.events.live_timeline import order_live_events
from tritwave_sw.events.read import read_stream
from tritwave_sw.events.read_log import ReadLog
from tritwave_sw.events.timeline import order_events
from tritwave_sw.events.writers import WRITERS, generate_random_events

EVENTS = generate_random_events(3000, 2)
START_US = 10**9


def split_events(events, size):
    return (events[start : start + size] for start in range(0, len(events), size))


def assert_equal_events(actual, expected):
    assert len(expected) > 0
    for name, values in vars(expected).items():
        np.testing.assert_array_equal(getattr(actual, name), values)


@pytest.mark.parametrize("chunk_size", [3, 100, 5000])
@pytest.mark.parametrize(
    ("indices", "offsets_us", "dropped_count"),
    [
        (slice(None), np.random.default_rng(0).integers(90_000, size=3000), 0),
        (slice(1000, None), 5_000_000, 0),
        ([1000], 5_000_000, 1),
        ([1000, 1001], [10**10, 2 * 10**10], 2),
        (slice(1000, 1020), 10**9, 20),
        (slice(1000, 1020), -500_000, 20),
        ([0], -START_US, 1),
        ([0], 10**8, 1),
        ([-1], 10**8, 1),
    ],
    ids=[
        "jitter",
        "pause",
        "spike",
        "two spikes",
        "burst",
        "late",
        "first early",
        "first ahead",
        "last",
    ],
)
def test_live_order_equals_file_order(indices, offsets_us, dropped_count, chunk_size):
    t, log = EVENTS.t + START_US, ReadLog()
    t[indices] += offsets_us
    events = replace(EVENTS, t=t)
    actual = Events.join(order_live_events(split_events(events, chunk_size), log))
    assert_equal_events(actual, Events.join(order_events([events], ReadLog())))
    assert log.dropped.total() == dropped_count == len(events) - len(actual)


def test_events_are_released_100_ms_later():
    released = []

    def produce():
        for events in split_events(EVENTS, 50):
            yield events
            assert sum(map(len, released)) == np.sum(events.t[-1] - 100_000 >= EVENTS.t)

    for events in order_live_events(produce(), ReadLog()):
        released.append(events)


def test_clock_reset_is_refused():
    events = generate_random_events(40_000, 2)
    chunks = [replace(events, t=events.t + START_US), *split_events(events, 1000)]
    with pytest.raises(InputError, match="time jumps back"):
        list(order_live_events(chunks, ReadLog()))


def read_as_stream(path):
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield from read_stream(descriptor, "stream", ReadOptions()).chunks()
    finally:
        os.close(descriptor)


@pytest.mark.parametrize(
    "name", ["aedat2.aedat", "aedat3.aedat", "evt2.raw", "evt21.raw", "evt3.raw", "csv.csv"]
)
def test_reads_may_end_anywhere(name, tmp_path, monkeypatch):
    monkeypatch.setattr(live_input, "_READ_BYTES", 3)
    WRITERS[name](path := tmp_path / name, replace(EVENTS, t=EVENTS.t + 10**6)[:200])
    assert_equal_events(
        Events.join(read_as_stream(path)), Events.join(read_recording(path).chunks())
    )


@pytest.mark.parametrize("title", ["", "%geometry:128,128\n", "# one\n# two\n# three\nx y p t\n"])
def test_text_stream_infers_the_columns_of_its_file(title, tmp_path, monkeypatch):
    monkeypatch.setattr(live_input, "_READ_BYTES", 100)
    rows = np.column_stack([EVENTS.x, EVENTS.y, EVENTS.on, EVENTS.t])[:1200]
    (path := tmp_path / "events.txt").write_text(
        title + "\n".join(" ".join(map(str, row)) for row in rows)
    )
    assert_equal_events(Events.join(read_as_stream(path)), EVENTS[:1200])


def test_stream_memory_is_constant(tmp_path):
    WRITERS["aedat2.aedat"](path := tmp_path / "long.aedat", generate_random_events(2_000_000, 100))
    tracemalloc.start()
    try:
        count = sum(map(len, read_as_stream(path)))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 2_000_000 and peak_bytes < path.stat().st_size / 3
