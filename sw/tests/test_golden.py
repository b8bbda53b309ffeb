from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network
from tritwave_sw.reference import golden

PAIR = st.tuples(st.integers(1, 2), st.integers(1, 2))


def draw_trits(rng, *shape):
    return rng.integers(-1, 2, shape, np.int8)


def draw_thresholds(rng, channels):
    return np.sort(rng.integers(-4, 5, (2, channels), np.int32), axis=0)


def apply_thresholds(z, layer, channel):
    return -1 if z < layer.lo[channel] else 1 if z >= layer.hi[channel] else 0


@given(
    st.tuples(st.integers(1, 4), st.integers(1, 4)),
    PAIR,
    st.sampled_from(["same", "valid"]),
    PAIR,
    st.sampled_from(["max", "average"]),
)
def test_conv2d_matches_reference_loops(kernel, stride, padding, pool, pooling):
    rng = np.random.default_rng(kernel + stride + pool)
    x = draw_trits(rng, 2, 7, 8)
    layer = Conv2d(
        draw_trits(rng, 3, 2, *kernel), *draw_thresholds(rng, 3), stride, padding, pool, pooling
    )
    top, left = ((k - 1) // 2 if padding == "same" else 0 for k in kernel)
    height, width = (7, 8) if padding == "same" else (8 - kernel[0], 9 - kernel[1])
    rows, columns = range(0, height, stride[0]), range(0, width, stride[1])

    def compute_sum(o, row, column):
        return sum(
            int(layer.weights[o, i, r, c]) * int(x[i, row + r - top, column + c - left])
            for i, r, c in np.ndindex(2, *kernel)
            if 0 <= row + r - top < 7 and 0 <= column + c - left < 8
        )

    expected = np.zeros((3, len(rows) // pool[0], len(columns) // pool[1]), int)
    for o, r, c in np.ndindex(expected.shape):
        window = product(rows[r * pool[0] :][: pool[0]], columns[c * pool[1] :][: pool[1]])
        z = (max if pooling == "max" else sum)(compute_sum(o, *position) for position in window)
        expected[o, r, c] = apply_thresholds(z, layer, o)
    assert np.array_equal(golden.apply_layers([layer], x)[0], expected)
    assert layer.output_shape(x.shape) == expected.shape


@pytest.mark.parametrize(("taps", "dilation"), [(1, 1), (2, 1), (3, 2), (2, 7)])
def test_conv1d_is_causal_with_the_newest_tap_last(taps, dilation):
    rng = np.random.default_rng(taps)
    x, layer = (
        draw_trits(rng, 9, 6),
        Conv1d(draw_trits(rng, 4, 9, taps), *draw_thresholds(rng, 4), dilation),
    )
    expected = np.zeros((4, 6), int)
    for o, step in np.ndindex(4, 6):
        z = sum(
            int(layer.weights[o, i, -1 - back]) * int(x[i, step - back * dilation])
            for i, back in np.ndindex(9, taps)
            if step >= back * dilation
        )
        expected[o, step] = apply_thresholds(z, layer, o)
    assert np.array_equal(golden.apply_layers([layer], x)[0], expected)


def test_run_matches_precomputed_scores():
    one = np.ones(1, np.int32)
    newest_frame = Conv2d(np.array([0, 1], np.int8).reshape(1, 2, 1, 1), 0 * one, one)
    step_before = Conv1d(np.array([[[1, 0]]], np.int8), 0 * one, one)
    each_step = Classifier(np.eye(3, dtype=np.int8).reshape(3, 1, 3))
    stage = FrameInput(frames=2, stride=3, width=1, height=1, downsample=False)
    network = Network(stage, (newest_frame, step_before, each_step), ("a", "b", "c"))
    frames = np.array([0, 1, 0, 0, -1, 0, 0, 1, 0, 0, 0, 1], np.int8).reshape(-1, 1, 1)
    steps = list(golden.run(network, frames))
    assert [step.frame for step in steps] == [2, 5, 8, 11]
    assert [step.outputs[0].item() for step in steps] == [1, -1, 1, 0]
    assert steps[0].scores is steps[1].scores is None
    # The padding restarts in each window: the last one does not see the first step's 1.
    assert [step.scores.tolist() for step in steps[2:]] == [[0, 1, -1], [0, -1, 1]]


def test_large_sums_do_not_wrap():
    weights = np.ones((2, 96, 32, 32), np.int8)
    weights[1] = -1
    assert golden.apply_layers([Classifier(weights)], weights[0])[0].tolist() == [98_304, -98_304]


def test_tied_vote_selects_lowest_class():
    assert golden.vote([4, 4, 0, 2, 2]) == 2
