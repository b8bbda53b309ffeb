"""The polynomial encoder and convolutions over past maps, against their definitions."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events.stream import Events, Recording
from tritwave_sw.frames.builder import View, build_frames
from tritwave_sw.ir.polynomial import PolynomialInput, compute_gram_polynomials
from tritwave_sw.network import Classifier, Network, TemporalConv
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.reference import golden

ENCODER = PolynomialInput(1000, 3, 3, 4, 2, clip=2, mix=((1, 0), (0, 1)), lo=(0, -1), hi=(3, 2))


def test_gram_polynomials_match_table():
    assert compute_gram_polynomials(5, 4)[1:].tolist() == [
        [-2, -1, 0, 1, 2],
        [2, -1, -2, -1, 2],
        [-1, 2, 0, -2, 1],
        [1, -4, 6, -4, 1],
    ]
    products = compute_gram_polynomials(10, 4) @ compute_gram_polynomials(10, 4).T
    assert (products == np.diag([10, 330, 132, 8580, 2860])).all()


def test_counts_are_clipped_per_polarity_and_bin():
    # time, x, ON
    rows = [(0, 0, 1)] * 3 + [(0, 1, 0)] + [(1000, 3, 0)] * 5 + [(2000, 1, 1)] * 2 + [(3000, 0, 1)]
    for order in (rows, sorted(rows)):
        t, x, on = np.array(order).T
        events = Events(t, x.astype(np.uint16), np.ones(len(t), np.uint16), on == 1)
        bins = list(build_frames(Recording("", lambda e=events: iter([e])), ENCODER, View(4, 2)))
        assert np.array(bins).tolist() == [[[1, 0]], [[0, -2]], [[2, 0]]]
    assert golden.encode_polynomial(np.array(bins), ENCODER).tolist() == [[[1, -1]], [[0, 0]]]


def create_network():
    newest_minus_oldest = np.array([[[-1, 0, 1], [0, 0, 0]]], np.int8)
    layer = TemporalConv(newest_minus_oldest, np.zeros(1, np.int32), np.ones(1, np.int32))
    return Network(
        ENCODER, (layer, Classifier(np.eye(2, dtype=np.int8).reshape(2, 1, 1, 2))), ("a", "b")
    )


def test_temporal_conv_has_no_output_during_warm_up():
    bins = np.array([[1, 0], [0, 0], [0, 1], [-1, 1]], np.int8).repeat(3, 0)[:, None]
    steps = [step.scores for step in golden.run(create_network(), bins)]
    assert (create_network().steps, steps[:2]) == (3, [None, None])
    assert np.array(steps[2:]).tolist() == [[-1, 1], [-1, 1]]


def test_file_round_trip(tmp_path):
    save_network(create_network(), tmp_path / "network")
    loaded = load_network(tmp_path / "network")
    assert (loaded.input, type(loaded.layers[0])) == (ENCODER, TemporalConv)


@pytest.mark.parametrize(
    "change",
    [
        {"stride": 2},
        {"lo": (1, 0)},
        {"mix": ((1, 0), (128, 0))},
        {"mix": ((1,) * 4,) * 2},
        {"clip": 0},
    ],
)
def test_invalid_encoder_raises(change):
    with pytest.raises(InputError):
        replace(ENCODER, **change)
