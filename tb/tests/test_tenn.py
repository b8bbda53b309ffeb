"""The RTL's recurrent polynomial encoder and temporal convolutions against the golden model."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_hw.compiler import DoesNotFit, compile_network, fit
from tritwave_hw.config import PRESETS
from tritwave_hw.verilog.writer import count_storage_bits_in_files
from tritwave_sw.clip import open_clip
from tritwave_sw.events import read_recording
from tritwave_sw.events.stream import Events, Recording
from tritwave_sw.frames.builder import frames_as_recording
from tritwave_sw.ir.polynomial import PolynomialInput, compute_gram_polynomials
from tritwave_sw.network import Classifier, Conv1d, FrameInput, Network, TemporalConv
from tritwave_sw.network_file import load_network
from tritwave_tb.build import core_files
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.stimulus.random_cases import random_case

SMALL = replace(PRESETS["tiny"], frames=6, taps=4, bins=7, degree=3, map_words=96)


def simulate_cases(*cases):
    outcomes = list(Bench(SMALL).run(cases))
    for outcome in outcomes:
        assert (outcome.difference, outcome.dropped_events) == (None, 0)
    return outcomes


def test_random_networks_match_in_every_layer():
    cases = [random_case(SMALL, seed) for seed in range(40)]
    networks = [outcome.clip.network for outcome in simulate_cases(*cases)]
    assert sum(isinstance(network.input, PolynomialInput) for network in networks) >= 8
    assert sum(TemporalConv in map(type, network.layers) for network in networks) >= 20


@pytest.mark.parametrize("degree", range(4))
def test_saturated_counts_do_not_overflow_sums(degree):
    """Two pixels saturate their event counts, each in the bins of one sign of the polynomial."""
    values = compute_gram_polynomials(7, 3)[degree]
    max_sum, min_sum = (6 * 127 * int(values[sign * values > 0].sum()) for sign in (1, -1))
    mix = ((0,) * degree + (127,),) * 2
    limits = {"lo": (min(min_sum + 1, 0), min_sum), "hi": (max_sum, max_sum + 1)}
    encoder = PolynomialInput(1000, 7, 7, 2, 1, False, clip=3, off_weight=1, mix=mix, **limits)
    network = Network(
        encoder, (Classifier(np.eye(4, dtype=np.int8).reshape(4, 2, 1, 2)),), tuple("abcd")
    )
    bins = np.append(np.arange(7).repeat(200), 7)
    x = (values[bins % 7] < 0).astype(np.uint16)
    events = Events(1000 * bins, x, np.zeros_like(x), np.arange(len(x)) % 2 == 0)
    (outcome,) = simulate_cases(
        Case(open_clip(Recording("saturated", lambda: iter([events]), (2, 1)), network))
    )
    assert outcome.scores == [[1, -1 if degree else 0, 0, 0]]


def test_host_writes_vectors_to_temporal_network():
    rng, encoder = (
        np.random.default_rng(0),
        FrameInput(30, 1, 1, width=9, height=2, downsample=False),
    )
    limit = np.full(12, 2, np.int32)
    tcn = Conv1d(rng.integers(-1, 2, (12, 18, 3), np.int8), -limit, limit, dilation=2)
    network = Network(
        encoder, (tcn, Classifier(rng.integers(-1, 2, (3, 12, 6), np.int8))), tuple("abc")
    )
    vectors = rng.integers(-1, 2, (20, 18), np.int8)
    clip = open_clip(frames_as_recording(vectors.reshape(20, 2, 9), encoder), network)
    (outcome,) = simulate_cases(Case(clip, DriveOptions("host", trace_range=(0, 20))))
    assert outcome.scores == [scores.tolist() for scores in clip.golden_scores()]
    assert len(np.unique(outcome.scores, axis=0)) == 15


@pytest.mark.slow
def test_shipped_network_matches_on_real_gestures(data):
    network = load_network("tenn")
    clips = [open_clip(read_recording(path), network) for path in data.glob("gesture/*/*")]
    outcomes = list(Bench(PRESETS["tenn"]).run([Case(clip) for clip in clips]))
    assert {(outcome.mismatches, outcome.dropped_events) for outcome in outcomes} == {(0, 0)}


@pytest.mark.slow
def test_tenn_preset_storage_is_within_budget():
    assert count_storage_bits_in_files(core_files(PRESETS["tenn"])) <= 1_500_000


def test_polynomial_input_requires_bins_and_fit_sets_minimum():
    cases = (random_case(SMALL, seed) for seed in range(40))
    network = next(
        c.clip.network for c in cases if isinstance(c.clip.network.input, PolynomialInput)
    )
    with pytest.raises(DoesNotFit, match=r"polynomial .*bins = "):
        compile_network(network, PRESETS["fast"])
    assert fit(network, PRESETS["fast"]).bins == network.input.frames
