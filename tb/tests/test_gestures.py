"""Real recordings through the default core, at full size."""

from dataclasses import replace
from statistics import mean

import numpy as np
import pytest

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import PRESETS
from tritwave_sw.clip import open_clip
from tritwave_sw.events import read_recording, summarise_recording
from tritwave_sw.network_file import load_network
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.stimulus.workloads import make_random_clip

FAST = PRESETS["fast"]
GESTURE = load_network("gesture")


def simulate_cases(*cases, **bench_options):
    outcomes = list(Bench(FAST, **bench_options).run(cases))
    for outcome in outcomes:
        assert outcome.difference is None, outcome.clip.recording.name
        assert (outcome.mismatches, outcome.dropped_events) == (0, 0)
        assert len(outcome.decisions) == outcome.clip.inferences > 0
    return outcomes


@pytest.fixture(scope="module")
def clap_clip(data):
    return open_clip(read_recording(data / "gesture/hand_clapping/clap.npy"), GESTURE)


def test_gesture_clips_match_within_cycle_budget(data, clap_clip):
    other_clips = [
        open_clip(read_recording(path), GESTURE) for path in data.glob("gesture/*/*.csv")
    ]
    outcomes = simulate_cases(*map(Case, [clap_clip, *other_clips]))
    assert (len(outcomes), len(outcomes[0].scores)) == (11, 44)
    cycles = [count for outcome in outcomes for count in outcome.cycles]
    assert mean(cycles) <= 570
    assert max(cycles) <= compile_network(GESTURE, FAST).worst_cycles


def test_every_layer_matches_and_emits_all_three_trits(clap_clip):
    (outcome,) = simulate_cases(
        Case(clap_clip, DriveOptions(trace_range=(4, 8))), keep_outputs=True
    )
    layers = list(zip(*outcome.outputs.values(), strict=True))
    assert [np.unique(layer).tolist() for layer in layers] == [[-1, 0, 1]] * 8


def test_real_clip_matches_through_dvs128_port(data):
    recording = read_recording(data / "gesture/left_hand_wave/user02_natural.csv")
    events = next(recording.chunks())
    first_second = events[events.t < events.t[0] + 1_000_000]
    clip = open_clip(replace(recording, chunks=lambda: iter([first_second])), GESTURE)
    simulate_cases(Case(clip, DriveOptions("dvs128")))


def test_dense_and_empty_scenes_take_expected_cycles():
    network = replace(GESTURE, rejection=replace(GESTURE.rejection, skip_idle=False))
    dense, empty = simulate_cases(
        Case(make_random_clip(network, 1)), Case(make_random_clip(network, 0))
    )
    program = compile_network(GESTURE, FAST)
    assert max(dense.cycles) == program.worst_cycles <= 1600
    assert [layer["cycles"] for layer in dense.layers[0]] == program.layer_cycles
    assert not any(layer["skipped"] for layer in dense.layers[0])
    assert max(empty.cycles) <= 200
    assert [layer["skipped"] for layer in empty.layers[0][:3]] == [32 * 32, 16 * 16, 8 * 8]


def corrupt_weight(channel):
    """Return the shipped network with one weight of `channel` changed in layer 2."""
    layers, weights = list(GESTURE.layers), GESTURE.layers[1].weights.copy()
    weights[channel, 5, 1, 1] = -weights[channel, 5, 1, 1] or 1
    layers[1] = replace(layers[1], weights=weights)
    return replace(GESTURE, layers=tuple(layers))


def test_corrupted_weight_is_detected_and_located():
    clip = make_random_clip(GESTURE, 0.3, 4)

    def compute_scores(network):
        return np.array(list(replace(clip, network=network).golden_scores()))

    channel = next(
        c for c in range(96) if (compute_scores(corrupt_weight(c)) != compute_scores(GESTURE)).any()
    )
    (outcome,) = Bench(FAST).run(
        [Case(clip, program=compile_network(corrupt_weight(channel), FAST))]
    )
    assert outcome.mismatches
    assert f"layer 2, channel {channel}, row " in str(outcome.difference)


def test_recordings_of_every_format_match(data):
    clips = []
    for path in sorted(data.glob("formats/*")):
        summary = summarise_recording(recording := read_recording(path))
        fps = -(-24_000_000 // (summary.last_us - summary.first_us))
        clips.append(open_clip(recording, replace(GESTURE, input=replace(GESTURE.input, fps=fps))))
    assert len(simulate_cases(*map(Case, clips))) >= 6


def test_nmnist_matches_on_default_core(data):
    network = load_network("nmnist")
    paths = [max(directory.iterdir()) for directory in data.glob("nmnist/[0-9]")]
    assert (
        len(simulate_cases(*(Case(open_clip(read_recording(path), network)) for path in paths)))
        == 10
    )
