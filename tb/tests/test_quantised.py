"""A seeded subset of the quantised operators' regression, and its detection of injected faults."""

import json
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_hw.compiler import compile_network
from tritwave_sw.ir.quantised import (
    QUANTISED_TYPES,
    STATE_FRACTION_BITS,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
)
from tritwave_sw.network import FrameInput, Network
from tritwave_sw.reference import golden
from tritwave_tb.cosim.checks import find_failures
from tritwave_tb.cosim.heads.maps import compare_maps
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.cosim.scoreboard import compare_layers
from tritwave_tb.stimulus.quantised.cases import draw_quantised_case
from tritwave_tb.stimulus.quantised.configs import COMPLETE_CORE, draw_quantised_config
from tritwave_tb.stimulus.quantised.operators import GENERATORS
from tritwave_tb.stimulus.random_cases import random_case
from tritwave_tb.stimulus.workloads import make_random_clip

MAP_CORE = draw_quantised_config(1)


def run_regress(capsys, seed, network_count):
    options = f"--config=quantised:{seed}", f"--networks={network_count}"
    assert main(["regress", "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def draw_deep_case(config):
    """Return a case of three or more layers, whose host reads every window."""
    for seed in range(99):
        clip = draw_quantised_case(config, seed, 2, "noise").clip
        network = clip.network
        is_lowered = compile_network(network, config).network is not network
        if len(network.layers) > 2 and not (network.rejection.skip_idle or is_lowered):
            return Case(clip, DriveOptions(trace_range=(0, 99)))


def test_every_operator_has_a_generator():
    assert GENERATORS.keys() == QUANTISED_TYPES.keys()


def test_seeded_subset_passes_and_covers_every_feature(capsys):
    totals = run_regress(capsys, 0, 30)
    prefix = "quantised_"
    counts = {name.removeprefix(prefix): totals[name] for name in totals if name.startswith(prefix)}
    assert counts["layers_that_vary"] > 0.7 * counts["layers"] > 70
    assert [name for name, count in counts.items() if not count] == ["map_outputs"]
    digits = {f"{kind}_digits_{count}" for kind in ("input", "weight") for count in range(1, 7)}
    assert digits | {"conv2d", "streaming_conv", "state_space", "classifier"} <= set(counts)
    assert totals["layers"] and totals["own_timer"] and totals["scores_vary"] > 20


def test_short_empty_blocks_before_long_blocks_lose_no_output(simulate_and_check):
    """A depthwise block reads the map RAM in every cycle, unless zeros let it omit digits."""
    rng, cases = np.random.default_rng(0), []
    for channel_count, tap_count in product((1, 3, 4), (1, 2, 3)):
        ones = np.ones(channel_count, np.int32)
        weights = rng.integers(122, 128, (channel_count, 1, 1, tap_count), np.int8)
        layers = (
            QuantisedConv2d(np.ones((channel_count, 1, 1, 1), np.int8), ones, 0 * ones, 0, -1, 1),
            QuantisedConv2d(weights, ones, 4 * ones, 2, -128, 127, depthwise=True),
            QuantisedClassifier(
                np.ones((channel_count,) * 2 + (1, 1), np.int8), ones, ones, 0, 0, 9999
            ),
        )
        encoder = FrameInput(frames=1, stride=1, width=8, height=8, downsample=False)
        network = Network(encoder, layers, tuple("abcd"[:channel_count]))
        cases.append(Case(make_random_clip(network, 0.2), DriveOptions(trace_range=(0, 2))))
    assert not list(simulate_and_check(Bench(COMPLETE_CORE), cases))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [1, 2, 3, 5])
def test_corner_cores_pass(capsys, seed):
    assert run_regress(capsys, seed, 25)["networks"] == 25


@pytest.mark.slow
def test_slowest_state_reaches_both_extremes_and_zero(simulate_and_check):
    cases = (draw_quantised_case(MAP_CORE, seed, 40, "steps") for seed in range(99))
    case = next(c for c in cases if c.clip.network.layers[0].output_range == (-128, 255))
    # With these parameters, the output is the slowest state's integer part.
    first, states = case.clip.network.layers
    weights = np.zeros_like(states.weights)
    weights[:, 0] = 1
    ones = np.ones_like(states.bias)
    first = replace(first, multiplier=ones << STATE_FRACTION_BITS + 1, bias=0 * ones, shift=0)
    states = replace(states, weights=weights, multiplier=ones, bias=0 * ones, shift=0)
    layers = first, replace(states, low=-999, high=999)
    clip = replace(case.clip, network=replace(case.clip.network, layers=layers))
    outputs = np.array([step.outputs[-1] for step in golden.run(clip.network, clip.frames())])
    assert (outputs.min(), outputs.max(), outputs[-1].any()) == (-128, 255, False)
    assert not list(simulate_and_check(Bench(MAP_CORE), [replace(case, clip=clip)]))


def test_cases_fit_a_core_whose_states_lack_depthwise_weights():
    config = replace(COMPLETE_CORE, depthwise=False)
    for seed in range(40):
        layers = random_case(config, seed, 1).clip.network.layers
        assert not any(isinstance(layer, StateSpace) for layer in layers)


def test_random_configs_cover_features_and_heads():
    configs = [draw_quantised_config(seed) for seed in range(16)]
    for name in ("depthwise", "pooling", "upsampling", "skip_empty", "states", "residual_bits"):
        assert {bool(getattr(config, name)) for config in configs} == {False, True}
    kinds = {(config.frontend, bool(config.output_words)) for config in configs}
    assert len(kinds) == 4 and any(config.boxes for config in configs)
    for config in configs:
        assert random_case(config, 0).clip.network.graph.is_quantised


def test_wrong_bias_is_located_and_wrong_counters_are_failures():
    case = draw_deep_case(COMPLETE_CORE)
    network = case.clip.network
    first, second, *rest = network.layers
    layers = first, replace(second, bias=second.bias - (1 << second.shift)), *rest
    wrong_program = compile_network(replace(network, layers=layers), COMPLETE_CORE)
    bench = Bench(COMPLETE_CORE, keep_outputs=True)
    outcome, wrong_outcome = bench.run([case, replace(case, program=wrong_program)])
    difference = wrong_outcome.difference
    assert (difference.layer, difference.actual) == (1, difference.expected - 1)

    program = compile_network(network, COMPLETE_CORE)
    assert not list(find_failures(case, program, outcome))
    for name in ("cycles", "skipped"):
        layers = [[{**layer, name: 99_999} for layer in run] for run in outcome.layers]
        assert "layer 1" in next(find_failures(case, program, replace(outcome, layers=layers)))


def test_missing_repeated_and_stray_layer_outputs_are_differences():
    clip = draw_deep_case(COMPLETE_CORE).clip
    outputs = next(golden.run(clip.network, clip.frames())).outputs[:-1]
    samples = [
        [layer, y, x, 0, channel, 1, [int(value), 0]]
        for layer, output in enumerate(outputs)
        for (channel, y, x), value in np.ndenumerate(output)
    ]
    assert not list(compare_layers(clip, clip.network, [(0, samples)], 2))
    stray_lane = [*samples[0][:-1], [samples[0][-1][0], 1]]
    for wrong_samples in (samples[1:], [samples[0], *samples], [stray_lane, *samples[1:]]):
        (difference,) = compare_layers(clip, clip.network, [(0, wrong_samples)], 2)
        assert (difference.layer, difference.index) == (0, (0, 0, 0))
        assert None in (difference.actual, difference.expected)


def test_wrong_misordered_missing_and_extra_maps_are_differences():
    networks = (random_case(MAP_CORE, seed).clip.network for seed in range(99))
    network = next(each for each in networks if min(each.graph.output.shape) > 1)
    shape = network.graph.output.shape
    expected = np.arange(np.prod(shape)).reshape(shape)
    samples = [[c, y, x, int(v)] for (y, x, c), v in np.ndenumerate(np.moveaxis(expected, 0, -1))]
    assert not list(compare_maps(network, [samples], [None, expected]))
    for maps, fields in (
        ([[[0, 0, 0, 7], *samples[1:]]], (1, 7, 0)),
        ([samples[::-1]], (1, None, 0)),
        ([samples[:-1]], (1, None, expected.max())),
        ([[*samples, samples[0]]], (1, 0, None)),
        ([], (1, None, 0)),
        ([samples, samples], (2, 0, None)),
    ):
        (difference,) = compare_maps(network, maps, [None, expected])
        assert (difference.window, difference.actual, difference.expected) == fields
