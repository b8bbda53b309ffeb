import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, Recording, summarise_recording
from tritwave_sw.frames.builder import View, build_grids, downsample, split_frames
from tritwave_sw.frames.views import ViewOptions, choose_view, describe_view
from tritwave_sw.network import FrameInput


def recording(rows, chunk=100, **attributes):
    t, x, y, on = np.array(rows).T
    events = Events(t, x.astype(np.uint16), y.astype(np.uint16), on == 1)
    starts = range(0, len(rows), chunk)
    return Recording("r", lambda: (events[start : start + chunk] for start in starts), **attributes)


def test_frames_have_fixed_period_and_keep_last_event():
    # At 30 fps, frames start 0, 33,334, 66,667 and 100,000 us after the first event.
    rows = [(7, 0, 0, 1), (33_340, 0, 0, 0), (33_341, 1, 0, 1), (100_007, 1, 0, 0)]
    grids = build_grids(recording(rows), FrameInput(width=2, height=2), View(2, 2))
    assert [grid[0].tolist() for grid in grids] == [[-1, 0], [0, 1], [0, 0]]


def test_labelled_start_aligns_frames():
    rows = [(90, 0, 0, 1), (2100, 0, 0, 1), (3099, 0, 0, 1), (3100, 0, 0, 1)]
    runs = split_frames(recording(rows, start_us=100), 1000)
    assert [(run.t.tolist(), ended) for run, ended in runs] == [([2100, 3099], 2), ([3100], 1)]


SMALL = st.integers(0, 3)
SIDE = st.integers(1, 14)


@given(
    st.builds(View, SIDE, SIDE, SMALL, SMALL, st.booleans(), st.booleans(), SMALL, SMALL, SMALL),
    st.integers(1, 300),
    st.integers(10, 200),
)
def test_grids_match_reference_loop(view, chunk, fps):
    rng = np.random.default_rng(chunk)
    columns = np.sort(rng.integers(300_000, size=300)), *rng.integers(18, size=(2, 300))
    rows = np.column_stack([*columns, rng.integers(2, size=300)]).tolist()
    expected = np.zeros(((rows[-1][0] - rows[0][0]) * fps // 10**6 + 1, 6, 8), int)
    for t, x, y, on in rows:
        x, y = x - view.left, y - view.top
        if 0 <= x < view.width and 0 <= y < view.height:
            x = (view.width - 1 - x if view.flip_x else x) // 2**view.shift + view.offset_x
            y = (view.height - 1 - y if view.flip_y else y) // 2**view.shift + view.offset_y
            if x < 8 and y < 6:
                expected[(t - rows[0][0]) * fps // 10**6, y, x] = 1 if on else -1
    grids = build_grids(recording(rows, chunk), FrameInput(fps, width=8, height=6), view)
    assert np.array_equal(list(grids), expected[:-1])


def test_downsampling_thresholds_the_sum_of_each_block():
    grid = np.array([[1, 1, 1, 0, -1, -1, 1, 1], [0, 0, 0, 0, -1, 1, 1, -1]], np.int8)
    assert downsample(grid, FrameInput()).tolist() == [[1, 0, -1, 1]]
    assert downsample(grid, FrameInput(on_sum=1, off_sum=-3)).tolist() == [[1, 1, 0, 1]]
    assert np.array_equal(downsample(grid, FrameInput(downsample=False)), grid)


def select_view(size, corner=(20, 20), **options):
    source = recording([(0, *corner, 1)], size=size)
    view = choose_view(source, summarise_recording(source), FrameInput(), ViewOptions(**options))
    return view, describe_view(view, source, FrameInput())


@pytest.mark.parametrize(
    ("size", "options", "expected", "words"),
    [
        ((128, 128), {}, View(128, 128), "taken as it is"),
        (None, {}, View(128, 128), "taken as it is"),
        ((34, 34), {}, View(34, 34, offset_x=47, offset_y=47), "centred at (47, 47)"),
        ((132, 104), {}, View(128, 104, left=2, offset_y=12), "cropped to 128 x 104"),
        ((640, 480), {}, View(512, 480, left=64, shift=2, offset_y=4), "binned 4 x 4"),
        ((1280, 720), {}, View(1024, 720, left=128, shift=3, offset_y=19), "binned 8 x 8"),
        ((4096, 4096), {}, View(4096, 4096, shift=5), "binned 32 x 32"),
        ((1280, 720), {"bin": 4}, View(512, 512, 384, 104, shift=2), "at (384, 104)"),
        (
            (640, 480),
            {"crop": (10, 20, 256, 200), "flip_y": True},
            View(256, 200, 10, 20, flip_y=True, shift=1, offset_y=14),
            "flipped in y",
        ),
    ],
)
def test_sensor_is_centred_and_binned(size, options, expected, words):
    view, description = select_view(size, **options)
    assert view == expected
    assert words in description


@pytest.mark.parametrize(("size", "shift"), [(None, 1), ((256, 256), 2)])
def test_network_sensor_size_applies_unless_recording_states_one(size, shift):
    source = recording([(0, 100, 20, 1)], size=size)
    encoder = FrameInput(width=64, height=64, sensor=(128, 128))
    view = choose_view(source, summarise_recording(source), encoder, ViewOptions())
    assert view == View(64 << shift, 64 << shift, shift=shift)


@pytest.mark.parametrize(
    ("size", "options", "message"),
    [
        (None, {"corner": (128, 5)}, "give --sensor"),
        ((640, 480), {"bin": 3}, "--bin must be"),
        ((640, 480), {"crop": (600, 0, 41, 10)}, "--crop must lie within 640 x 480"),
    ],
)
def test_invalid_view_raises(size, options, message):
    with pytest.raises(InputError, match=message):
        select_view(size, **options)
