"""A seeded subset of the random regression, and its detection of injected faults."""

import json
import re
import shlex
from dataclasses import replace
from functools import partial
from itertools import count
from xml.etree import ElementTree

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_hw.compiler import compile_network
from tritwave_hw.config import PRESETS
from tritwave_sw.errors import ToolError
from tritwave_sw.reference import golden
from tritwave_tb.build import core_files
from tritwave_tb.cosim import regression
from tritwave_tb.cosim.checks import find_failures
from tritwave_tb.cosim.runner import Bench
from tritwave_tb.cosim.scoreboard import compare_layers
from tritwave_tb.cosim.skipping import find_missed_skips
from tritwave_tb.simulators.icarus import build_icarus
from tritwave_tb.stimulus.random_cases import random_case, random_config
from tritwave_tb.stimulus.random_networks import random_network

TINY = PRESETS["tiny"]


def run_regress(capsys, *options):
    status = main(["regress", "--json", *options])
    out, err = capsys.readouterr()
    return status, json.loads(out), err


def test_seeded_subset_passes_and_covers_every_feature(capsys):
    status, totals, _ = run_regress(capsys, "--networks", "50")
    assert (status, totals["networks"]) == (0, 50) and totals["inferences"] >= 200
    assert totals["layers_with_all_trits"] > 0.75 * totals["layers"]
    assert totals["layers_that_skipped"] > 0.1 * totals["layers"] and totals["scores_vary"] > 40
    assert all(count for name, count in totals.items() if name not in ("failures", "errors"))
    assert {f"port_{port}" for port in (*TINY.ports, "host")} <= set(totals)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(k, marks=pytest.mark.slow) for k in (3, 12, 19, 23))]
)
def test_random_cores_pass(capsys, seed):
    status, totals, _ = run_regress(capsys, "--config", f"random:{seed}", "--networks", "15")
    assert (status, totals["networks"]) == (0, 15)


def test_nano_passes(capsys):
    status, totals, _ = run_regress(capsys, "--config", "nano", "--networks", "10")
    assert (status, totals["networks"]) == (0, 10)
    assert totals["layers_pool_first"] and totals["layers_last_group"] and totals["scores_vary"] > 5


def test_random_configs_cover_memory_options():
    configs = [random_config(seed) for seed in range(28)]
    options = {(config.patch_size, config.ram_ports, config.taps > 1) for config in configs}
    assert {each[:2] for each in options} == {(1, 1), (1, 2), (3, 1), (3, 2)}
    assert {(size, has_taps) for size, _, has_taps in options} >= {(1, True), (3, True)}


def test_random_cases_cover_size_limits():
    configs = [random_config(seed) for seed in range(8)]
    limits = {"units": 256, "channels": 1024, "layers": 64, "steps": 255, "width": 256}
    for name, limit in limits.items():
        assert {1, limit} <= {getattr(config, name) for config in configs}
    clips = [random_case(TINY, seed).clip for seed in range(150)]
    networks = [clip.network for clip in clips]
    for limit, sizes in [
        (TINY.layers, [len(n.layers) for n in networks]),
        (TINY.steps, [n.steps for n in networks]),
        (TINY.classes, [len(n.classes) for n in networks]),
        (TINY.channels, [len(layer.weights) for n in networks for layer in n.layers[:-1]]),
        (TINY.frames, [n.input.shape[0] for n in networks]),
        (TINY.height, [n.input.shape[1] for n in networks]),
        (TINY.width, [n.input.shape[2] for n in networks]),
    ]:
        assert (min(sizes), max(sizes)) == (1, limit)
    # In at least one layer, all products of a unit have the same sign.
    sums = (
        abs(golden.conv2d(x, layer)).max()
        for clip in clips
        for step in [next(golden.run(clip.network, clip.frames()))]
        for x, layer in zip(step.outputs, clip.network.spatial[1:], strict=False)
        if hasattr(layer, "pool")
    )
    assert max(sums) >= TINY.slices * TINY.slice_trits


def negate_first_layer(case, config):
    first, *rest = case.clip.network.layers
    negated = replace(case.clip.network, layers=(replace(first, weights=-first.weights), *rest))
    return replace(case, program=compile_network(negated, config))


def test_failure_reports_layer_and_reproduction_command(capsys, monkeypatch, tmp_path):
    def generate_faulty_case(config, seed, inferences):
        case = random_case(config, seed, inferences)
        return negate_first_layer(case, config) if seed == 42 else case

    monkeypatch.setattr(regression, "random_case", generate_faulty_case)
    report = tmp_path / "report.xml"
    status, totals, err = run_regress(capsys, "--seed=40", "--networks=5", f"--junit={report}")
    assert (status, totals["failures"]) == (1, 1) and "seed 42: window 0, layer 1," in err
    (suite,) = ElementTree.parse(report).getroot()
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("5", "1", "0")
    assert [case.get("name") for case in suite.findall("*[failure]")] == ["seed 42"]
    command = shlex.split(re.search("tritwave regress .*", err)[0])
    assert command[:2] == ["tritwave", "regress"]
    assert run_regress(capsys, *command[2:])[::2] == (1, err)


def test_wrong_counters_flags_and_cycles_are_failures():
    case = next(
        case
        for case in (random_case(TINY, seed) for seed in range(99))
        if case.options.port == "stream" and not case.options.clock_hz
        if not case.clip.network.rejection.skip_idle
    )
    program = compile_network(case.clip.network, TINY)
    (outcome,) = Bench(TINY, keep_outputs=True).run([case])
    assert not list(find_failures(case, program, outcome))
    for changed_fields in (
        *(
            {"counts": outcome.counts | {name: -1}}
            for name in ("events", "ignored", "frames", "lost", "skipped")
        ),
        {"counts": outcome.counts | {"flags": ["overrun", "window"]}},
        {"cycles": np.add(outcome.cycles, 1).tolist()},
        {"layers": [[{**layer, "skipped": 999} for layer in run] for run in outcome.layers]},
    ):
        assert list(find_failures(case, program, replace(outcome, **changed_fields)))


def test_missed_skip_is_reported():
    cases = [random_case(TINY, seed) for seed in range(12)]
    messages = []
    for outcome in Bench(TINY, keep_outputs=True).run(cases):
        program = compile_network(outcome.clip.network, TINY)
        empty_masks = {
            window: [np.zeros_like(mask) for mask in masks]
            for window, masks in outcome.skipped.items()
        }
        assert not list(find_missed_skips(program, outcome))
        messages += find_missed_skips(program, replace(outcome, skipped=empty_masks))
    # Layer 1 reads frames, and the others read feature maps.
    assert {"layer 1:"} < set(re.findall(r"layer \d:", " ".join(messages)))


def test_out_of_bounds_output_is_reported():
    clip = next(
        c.clip for c in map(partial(random_case, TINY), count()) if c.clip.network.layers[1:]
    )
    for sample in ([0, 17, 0, 0, 0, 1, 0], [0, 0, 0, 0, 30, 1, 0], [7, 0, 0, 0, 0, 1, 0]):
        (difference,) = compare_layers(clip, clip.network, [(0, [sample])], TINY.units)
        assert (difference.layer, difference.expected) == (sample[0], None)


def test_icarus_regression_passes_without_x(capsys, program):
    program("iverilog")
    status, totals, _ = run_regress(capsys, "--simulator", "icarus", "--networks", "3")
    assert (status, totals["networks"]) == (0, 3)


def test_icarus_detects_x_on_output(program, tmp_path):
    program("iverilog")
    for file in core_files(TINY):
        text = re.sub("gesture_valid <= .*;", "gesture_valid <= gesture_valid;", file.read_text())
        (tmp_path / file.name).write_text(text)
    simulator = build_icarus(TINY, sorted(tmp_path.iterdir()))
    with pytest.raises(ToolError, match="X on the output gesture_valid"):
        list(Bench(TINY, simulator=simulator).run([random_case(TINY, 0)]))


@pytest.mark.parametrize(
    "options", ["--networks=0", "--jobs=x", "--seed=-1", "--config=random:x", "--junit=/dev/null/a"]
)
def test_invalid_option_prints_one_line_error(capsys, options):
    assert main(["regress", options]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_random_network_terminates_when_no_temporal_layer_fits():
    config = replace(TINY, layers=2, taps=5)
    network = random_network(np.random.default_rng(36), config)
    assert 1 <= len(compile_network(network, config).descriptors) <= config.layers
