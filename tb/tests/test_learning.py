"""The prototype head against the golden model, and the commands that use it."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_hw.config_file import load_config
from tritwave_sw.clip import open_clip
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events
from tritwave_sw.frames.builder import frames_as_recording
from tritwave_sw.learning import learn_entry
from tritwave_sw.network import Classifier, Network
from tritwave_sw.network_file import save_network
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.regression import Batch
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.learning import runner
from tritwave_tb.learning.operations import REFUSED, Operation

NAME = "tiny+learn"
CONFIG = load_config(NAME)


def draw_recording(network, frame_count, seed):
    frames = np.random.default_rng(seed).integers(-1, 2, (frame_count, 6, 6), np.int8)
    return frames_as_recording(frames, network.input)


def test_random_operations_match_golden_model(monkeypatch):
    counts, draw_operations = Counter(), runner.draw_operations

    def draw_and_count(seed, clip, config):
        script = draw_operations(seed, clip, config)
        for operation, expected in script:
            counts[REFUSED if expected == REFUSED else operation.name] += 1
            if operation.name == "read_example":
                counts.update(name for name, is_set in expected.items() if is_set)
            elif operation.name == "read_decision":
                counts["wins"] += (expected["winner"] or 0) >= len(clip.network.built_in_classes)
        return script

    monkeypatch.setattr(runner, "draw_operations", draw_and_count)
    results = Batch(NAME, CONFIG, range(8), inference_count=6).run()
    assert [result for result in results if result.failure or result.error] == []
    names = "learn load delete read_while_busy learned no_activity table_full wins", REFUSED
    assert [name for name in " ".join(names).split() if not counts[name]] == []


def test_wrong_learned_state_fails_the_case(monkeypatch):
    draw_operations = runner.draw_operations

    def draw_with_wrong_count(*arguments):
        *script, (operation, (values, count)) = draw_operations(*arguments)
        return [*script, (operation, [values, count + 1])]

    monkeypatch.setattr(runner, "draw_operations", draw_with_wrong_count)
    (result,) = Batch(NAME, CONFIG, range(1), inference_count=1).run()
    assert "frames, read(" in result.failure


def test_long_example_saturates_the_count(small_network):
    clip = open_clip(draw_recording(small_network, 270, 0), small_network)
    values, count = runner.learn_on_core(small_network, CONFIG, 0, [clip])
    assert (values.tolist(), count) == (learn_entry(small_network, 0, [clip])[0].tolist(), 127)
    with pytest.raises(InputError, match="table is full: set learned_classes = 9"):
        runner.learn_on_core(small_network, CONFIG, 8, [clip])


def test_network_without_hidden_layer_locks_the_head(small_network):
    encoder = replace(small_network.input, frames=1, width=2, height=1)
    network = Network(encoder, (Classifier(np.eye(2, dtype=np.int8)[..., None]),), ("a", "b"))
    clip = open_clip(frames_as_recording(np.ones((2, 1, 2), np.int8), encoder), network)
    operations = (
        Operation(0, "learn", (2, 1)),
        Operation(0, "write_register", ("learning_example", {"windows": 1})),
    )
    case = Case(clip, DriveOptions(operations=operations))
    assert list(runner.run_operations(Bench(CONFIG), [case])) == [[REFUSED, REFUSED]]


def test_learn_through_rtl_and_simulate(small_network, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_network(small_network, Path("network"))
    for seed in range(2):
        events = Events.join(draw_recording(small_network, 8, seed).chunks())
        np.savez(str(seed), t=events.t, x=events.x, y=events.y, p=events.on)
    options = ["0.npz", "1.npz", "--sensor", "6x6", "--json"]
    for name, config in (("golden", []), ("rtl", ["--config", "tiny"])):
        learn = ["learn", "--network", "network", "--class", "new", "--out", name]
        assert main([*learn, *options, *config]) == 0
    assert Path("rtl").read_bytes() == Path("golden").read_bytes()

    capsys.readouterr()
    assert main(["sim", "--network", "rtl", "--config", "tiny", *options]) == 2
    assert "set learned_classes = 1" in capsys.readouterr().err
    assert main(["sim", "--network", "rtl", "--config", NAME, *options]) == 0
    scores = json.loads(capsys.readouterr().out.splitlines()[0])["scores"]
    assert scores and {len(row) for row in scores} == {5}
