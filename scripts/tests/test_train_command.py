"""`tritwave train`, as a user runs it, on a bar that moves left or right."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import filelock
import numpy as np
import pytest
from safetensors.numpy import load_file

from tritwave.cli import main
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.support.outputs import MANIFEST_NAME

pytest.importorskip("torch")

from tritwave_sw.training import stage_loop
from tritwave_sw.training.learner import Learner

SMALL = """
batch = 16
epoch = 320
held_out = 1
[input]
frames = 3
stride = 1
width = 8
height = 8
downsample = false
[network]
cnn = [{ channels = 8 }, { channels = 12, pool = [4, 4] }]
tcn = [{ channels = 12 }]
steps = 2
quiet = 1
"""
FLOAT = {"epochs": 1, "weights": "float", "activations": "float", "optimiser": "adam"}
STAGES = {
    "two parts": [{"epochs": 2, "part": "cnn", "activity": 0.1}, {"epochs": 2, "part": "tcn"}],
    "inq": [FLOAT, {"epochs": 3, "weights": "inq", "freeze": [[0.5, 0.5], [2, 1]]}],
    "distilled": [FLOAT, {"epochs": 3, "weights": "learned", "distil": 0.5, "window_loss": 0.3}],
}


def write_recipe(stages, header=SMALL):
    tables = (
        "[[stages]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in stage.items())
        for stage in stages
    )
    Path("small.toml").write_text(header + "".join(tables))


@pytest.fixture(autouse=True)
def bars(write_bars):
    write_bars(17, 33_334)
    write_recipe(STAGES["two parts"])


@pytest.fixture
def train(capsys):
    def run(*arguments, recipe="small.toml", data="bars"):
        status = main(["train", recipe, "--data", data, "--json", *arguments])
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return json.loads(captured.out)

    return run


@pytest.fixture
def get_error(capsys):
    def run(*arguments):
        assert main(["train", *arguments]) == 2
        return capsys.readouterr().err.splitlines()[-1]

    return run


@pytest.mark.parametrize("method", STAGES)
def test_training_converges_and_resumes_identically(train, monkeypatch, method):
    write_recipe(STAGES[method])
    uninterrupted = train("--out", "whole")
    assert uninterrupted["clip_accuracy"] == 1 and uninterrupted["window_accuracy"] > 0.9
    assert load_network(uninterrupted["network"]).layers[0].quiet
    assert list(Path("whole/curves").glob("events.out.tfevents.*"))

    update, calls = Learner.update, []

    def update_or_interrupt(*arguments):
        calls.append(None)
        if len(calls) % 21 == 0:  # within both stages, and right between them
            raise KeyboardInterrupt
        return update(*arguments)

    monkeypatch.setattr(stage_loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(Learner, "update", update_or_interrupt)
    statuses = [main(["train", "small.toml", "--data", "bars"]) for _ in range(4)]
    assert statuses == [130, 130, 130, 0]
    assert (
        Path("runs/small/network.safetensors").read_bytes()
        == Path(uninterrupted["network"]).read_bytes()
    )


def test_edited_clip_invalidates_checkpoint(train, get_error):
    write_recipe([{"epochs": 0.1}])
    train()
    clip = Path("bars/leftwards/0.csv")
    clip.write_text(clip.read_text().replace("333340,6,3,1", "333340,2,3,1"))
    assert "data content differs" in get_error("small.toml", "--data", "bars")


def test_stored_checkpoint_resumes(data, monkeypatch):
    stored = data.parent / "stored/v1"
    Path("run").mkdir()
    shutil.copyfile(stored / "checkpoint.safetensors", "run/checkpoint.safetensors")
    epochs = []

    def interrupt(learner, windows, labels, epoch):
        epochs.append(epoch)
        raise KeyboardInterrupt

    monkeypatch.setattr(Learner, "update", interrupt)
    options = "--data", str(data / "nmnist"), "--out", "run"
    assert main(["train", str(stored / "digits.toml"), *options]) == 130
    assert epochs == [0.466]  # it was stopped after 466 batches, and an epoch has 1,000


def test_seed_changes_network(train):
    write_recipe([{"epochs": 0.1}])
    first, second = (load_network(train("--seed", n, "--out", n)["network"]) for n in "12")
    assert not np.array_equal(first.layers[0].weights, second.layers[0].weights)


def test_fine_tuning_keeps_the_topology_and_learns_new_classes(train):
    start = train()["network"]
    shutil.copytree("bars/leftwards", "mine/west")
    shutil.copytree("bars/rightwards", "mine/east")
    write_recipe([{"epochs": 3, "part": "tcn"}], header="batch = 16\nepoch = 320\n")
    tuned = train("--init", start, "--out", "tuned", data="mine")
    assert tuned["classes"] == ["east", "west"] and tuned["clip_accuracy"] == 1
    before, after = (load_network(path).layers[1] for path in (start, tuned["network"]))
    assert all(np.array_equal(value, vars(after)[key]) for key, value in vars(before).items())


def test_training_only_classes_resume_and_fold_to_an_offset(train):
    write_recipe(
        [{"epochs": 1, "part": "cnn"}, {"epochs": 3}],
        SMALL + "[transfer]\nsplices = true\noffset_bias = 5\n",
    )
    result = train()
    assert result["classes"] == ["leftwards", "rightwards"] and result["clip_accuracy"] == 1
    state = load_file("runs/small/checkpoint.safetensors")
    assert state["model.transfer.means"].any(1).tolist() == [True] * 4
    offset = round(12 * 2 * state["model.transfer.offsets"][0].item())
    assert load_network(train()["network"]).stored_learning.offset == offset + 5


def test_keep_classes_preserves_class_indices(train, get_error):
    start = train()["network"]
    shutil.copytree("bars/leftwards", "mine/Leftwards")
    Path("mine/idle").mkdir()
    for index in range(4):
        rows = (f"{frame * 33_334},{x},{index},1\n" for frame in range(17) for x in range(8))
        Path(f"mine/idle/{index}.csv").write_text("t,x,y,p\n" + "".join(rows))
    write_recipe([{"epochs": 4, "part": "tcn"}], header="batch = 16\nepoch = 320\n")
    options = "--init", start, "--keep-classes", "--out", "tuned"
    assert "`rightwards` is neither" in get_error("small.toml", "--data", "mine", *options)
    shutil.copytree("bars/rightwards", "mine/rightwards")
    assert train(*options, data="mine")["classes"] == ["leftwards", "rightwards", "idle"]


def test_recipe_option_with_simulated_data(capsys):
    header = "[simulated]\nclips = 1\nseconds = 0.4\ntest_people = 1\ntest_seconds = 0.4\n"
    header += "[network]\ncnn = [{ channels = 4, pool = [8, 8] }]\ntcn = []\nsteps = 1\n"
    write_recipe([{"epochs": 1}], header)
    assert main(["train", "--recipe", "small.toml"]) == 0
    assert "1 unseen simulated people" in capsys.readouterr().out
    assert "simulated" in load_network("runs/small/network.safetensors").description


def test_oversized_topology_is_rejected_before_training(get_error):
    write_recipe(STAGES["inq"], SMALL.replace("channels = 8", "channels = 200"))
    assert "channels" in get_error("small.toml", "--data", "bars")
    assert not Path("runs").exists()


def test_foreign_locked_or_damaged_run_directory_is_rejected(train, get_error):
    write_recipe([{"epochs": 0.1}])
    train()
    same = "small.toml", "--data", "bars"
    assert "seed differs" in get_error(*same, "--seed", "1")
    with filelock.FileLock("runs/small/.lock"):
        assert "another training" in get_error(*same)
    Path("runs/small/checkpoint.safetensors").write_bytes(b"\0" * 50)
    assert "damaged" in get_error(*same)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["paper"], "needs --data"),
        (["papr"], "did you mean `paper`"),
        (["paper", "--recipe", "default"], "not allowed with"),
        (["small.toml", "--data", "nowhere"], "no such directory"),
        (["small.toml", "--data", "bars", "--seed", "-1"], "the seed"),
        (["small.toml", "--data", "bars", "--out", "small.toml"], "not a directory"),
        (["--data", "bars", "--keep-classes"], "needs --init"),
        (["--data", "bars"], "20 frames"),
    ],
)
def test_bad_input_gets_one_line(get_error, arguments, message):
    assert message in get_error(*arguments)


def test_missing_torch_error_names_extra():
    code = "import sys; sys.modules['torch'] = None; from tritwave.cli import main; exit(main())"
    command = [sys.executable, "-c", code, "train", "small.toml", "--data", "bars"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 3 and "[train]" in result.stderr


def test_foreign_or_edited_network_needs_force(train, get_error):
    write_recipe([{"epochs": 0.1}])
    arguments, network = ("small.toml", "--data", "bars"), Path("network.safetensors")
    network.write_text("the user's network")
    assert "did not write" in get_error(*arguments, "--out", ".")
    assert not Path("checkpoint.safetensors").exists()
    train("--out", ".", "--force")
    first = network.read_bytes()
    train("--out", ".", "--force", "--seed", "1")
    network.write_bytes(first)
    assert "edited" in get_error(*arguments, "--out", ".", "--seed", "1")
    assert network.read_bytes() == first


def test_directory_without_manifest_resumes_and_keeps_its_network(train, get_error):
    write_recipe([{"epochs": 0.1}])
    path = Path(train()["network"])
    path.with_name(MANIFEST_NAME).unlink()
    save_network(replace(load_network(path), description="another header"), path)
    train()
    assert load_network(path).description == "another header"
    save_network(load_network("nmnist"), path)
    assert "did not write" in get_error("small.toml", "--data", "bars")
