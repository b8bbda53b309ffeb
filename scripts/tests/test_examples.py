"""The API's examples and `tritwave import`, as a user runs them."""

import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import tritwave
from tritwave.cli import main
from tritwave_sw.events import Events

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)

    def run(name, run_name="__main__"):
        monkeypatch.setattr(sys, "argv", [name])
        return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=run_name)

    return run


@pytest.mark.parametrize(
    ("name", "expected_pattern"),
    [
        ("golden_scores", "9 inferences vote for left_arm_clockwise"),
        ("cosimulate", "^0 of 11 inferences differ"),
        ("lamp_amaranth", "as in the golden model; light 1"),
        ("lamp_cocotb", "TESTS=1 PASS=1"),
        ("own_model", "^([7-9].|100)% right"),
    ],
)
def test_example(name, expected_pattern, run_example, capsys):
    run_example(name)
    assert re.search(expected_pattern, capsys.readouterr().out)


def test_api_names_exist_and_are_documented():
    page = (EXAMPLES.parent / "docs/api.md").read_text()
    assert len(dir(tritwave)) > 20 and not hasattr(tritwave, "no_such_name")
    for name in dir(tritwave):
        assert getattr(tritwave, name).__name__ == name
        assert re.search(rf"`{name}\b", page), name


def test_rtl_scores_match_brevitas_model(run_example, capsys):
    torch.manual_seed(1)
    module = run_example("brevitas_model", "library")
    model, encoder = module["Model"](), tritwave.FrameInput(frames=4, width=32, height=32)
    events = Events.join(tritwave.simulate_gesture("arm_roll", seconds=2).chunks())
    np.savez("roll.npz", t=events.t, x=events.x, y=events.y, p=events.on)
    recording = tritwave.read_recording("roll.npz", tritwave.ReadOptions(sensor=(128, 128)))
    inputs = torch.tensor(np.stack(list(tritwave.windows(recording, encoder, 3)))).float()
    for _ in range(40):
        model(inputs)  # accumulates the batch-norm statistics
    module["export_qonnx"](model.eval(), inputs[:1], "m.onnx")
    capsys.readouterr()

    common_options = ["--config", "tiny", "--json", "--sensor", "128x128"]
    assert (
        main(["import", "m.onnx", "--classes", "a,b,c", "--check", "roll.npz", *common_options])
        == 0
    )
    assert main(["sim", "roll.npz", "--network", "m.safetensors", *common_options]) == 0
    imported, simulated = map(json.loads, capsys.readouterr().out.splitlines())
    assert imported["fits"] and imported["checked_inputs"] == 16 + len(inputs)
    actual, expected = np.array(simulated["scores"]), model(inputs).detach().numpy()
    assert len(np.unique(actual, axis=0)) > 10 and simulated["label"] in "abc"
    np.testing.assert_allclose(
        expected / abs(expected).max() * abs(actual).max(), actual, atol=0.01
    )


def test_import_error_is_one_line_and_writes_nothing(run_example, capsys):
    run_example("brevitas_model")
    Path("text.onnx").write_text("not a model")
    Path("empty.onnx").touch()
    for arguments, message in [
        (["none.onnx"], "none.onnx: No such file"),
        (["text.onnx"], "text.onnx: not an ONNX file"),
        (["empty.onnx"], "empty.onnx: a model needs one input"),
        (["model.onnx", "--classes", "a,b"], "3 scores, but 2 classes"),
        (["model.onnx", "--out", "model.onnx"], "is an input of this command"),
        (["model.onnx", "--fps", "0"], "fps must be"),
    ]:
        capsys.readouterr()
        assert main(["import", *arguments]) == 2
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert not list(Path().glob("*.safetensors"))
