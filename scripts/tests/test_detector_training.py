"""`tritwave data`, `train` and `eval` on data sets with boxes."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tritwave.cli import main
from tritwave_sw.boxes import BOX, create_box
from tritwave_sw.datasets.detection.prophesee import write_prophesee_labels
from tritwave_sw.events.stream import Events
from tritwave_sw.events.writers import write_with_faery
from tritwave_sw.network_file import load_network

pytest.importorskip("torch")

SMALL_LAYERS = """
layers = [
    { channels = 8, kernel = [4, 4], stride = [4, 4], padding = "valid", weight_digits = 3 },
    { channels = 12, kernel = [3, 3], stride = [2, 2], weight_digits = 3 },
    { kernel = [3, 3], weight_digits = 3 },
    { weight_digits = 3 },
]
"""


@pytest.fixture
def run_json(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path / "cache"))

    def run(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def write_gen1_file(stem, rng):
    """A wide `car` and a tall `pedestrian` at new positions every 50 ms, on a 304 x 240 sensor."""
    chunks, rows = [Events(*(np.zeros(1, dtype) for dtype in ("i8", "u2", "u2", "?")))], []
    for start_us in range(0, 400_000, 50_000):
        for index, (width, height) in enumerate([(56, 40), (24, 56)]):
            left, top = (
                rng.integers(90) + 150 * ((index + start_us // 50_000) % 2),
                rng.integers(180),
            )
            x, y = (rng.integers(size, size=width * height, dtype="u2") for size in (width, height))
            t = rng.integers(start_us, start_us + 50_000, len(x))
            chunks.append(Events(t, x + int(left), y + int(top), np.full(len(x), index == 0)))
            rows.append(create_box(start_us + 50_000, (left, top, width, height), index))
    events = Events.join(
        [*chunks, Events(chunks[0].t + 400_000, *list(vars(chunks[0]).values())[1:])]
    )
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_with_faery(Path(f"{stem}_td.dat"), events[events.t.argsort()], (304, 240))
    write_prophesee_labels(Path(f"{stem}_bbox.npy"), np.array(rows, BOX))


@pytest.fixture
def gen1(run_json):
    rng = np.random.default_rng(0)
    for index, split in enumerate(["train", "train", "val", "test"]):
        write_gen1_file(Path("gen1", split, f"17-04-0{index}_11-00-13_500000_60500000"), rng)


def test_the_gen1_recipe_learns_a_set_of_its_layout(gen1, run_json):
    recipe = 'base = "gen1"\nbatch = 4\nstages = [{ steps = 150, rate = 0.04 }]'
    Path("small.toml").write_text(recipe + SMALL_LAYERS + "[settings]\nwindows = 1")
    trained = run_json("train", "small.toml", "--data", "gen1")
    assert trained["map50"] > 0.6 and trained["data"] == "its test split"
    assert [each["label_count"] for each in trained["classes"].values()] == [8, 8]
    evaluated = run_json("eval", "gen1", "--network", trained["network"], "--jobs=1")
    assert evaluated["classes"] == trained["classes"]
    arguments = "eval", "gen1", "--network", trained["network"], "--jobs=1"
    assert run_json(*arguments, "--label-names=pedestrian,car")["map50"] < 0.1


def test_the_gen1_recipe_s_own_layers_train(gen1, run_json):
    Path("short.toml").write_text('base = "gen1"\nbatch = 1\nstages = [{ steps = 1 }]')
    network = load_network(run_json("train", "short.toml", "--data", "gen1")["network"])
    assert (network.classes, network.graph.output.shape) == (("car", "pedestrian"), (10, 32, 40))


def test_a_detector_learns_images_with_yolo_labels(run_json):
    rng = np.random.default_rng(0)
    Path("squares").mkdir()
    Path("squares/classes.txt").write_text("square\n")
    for index in range(20):
        pixels, (x, y) = rng.integers(60, size=(48, 64), dtype=np.uint8), rng.integers(24, size=2)
        pixels[y : y + 24, x : x + 24] += 180
        Image.fromarray(pixels).save(f"squares/{index}.png")
        Path(f"squares/{index}.txt").write_text(f"0 {(x + 12) / 64} {(y + 12) / 48} 0.375 0.5")
    recipe = 'task = "detection"\nbatch = 8\nstages = [{ steps = 60, rate = 0.04 }]' + SMALL_LAYERS
    settings = "[settings]\nimage = { width = 32, height = 32 }\naugment = { shift = 6 }"
    Path("images.toml").write_text(recipe + settings)
    result = run_json("train", "images.toml", "--data", "squares")
    assert result["classes"]["square"]["ap50"] > 0.7 and result["data"] == "the last 4 files"


def test_written_scenes_give_the_results_of_the_simulated_ones(run_json):
    run_json("data", "--scenes=2")
    assert run_json("data", "--scenes=1")["scenes"] == {"train": 1, "val": 1, "test": 1}
    assert len(list(Path("scenes/train").glob("train_*"))) == 2
    written, simulated = (
        run_json("eval", source, "--network=people", "--jobs=1")
        for source in ("scenes", "--simulated=1")
    )
    assert written["classes"] == simulated["classes"] and written["classes"]["hand"]["label_count"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("eval --network=people", "give a directory"),
        ("eval --network=people --simulated=0", "at least 1"),
        ("eval --network=people --simulated=1 --stream", "--stream does not apply"),
        ("eval --network=people --simulated=1 --votes=3", "--votes does not apply"),
        ("eval --simulated=1 --label-names=a", "only to a detector"),
        ("train gen1", "needs --data"),
    ],
)
def test_invalid_options_are_refused(run_json, capsys, arguments, message):
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_eval_selects_people_for_boxes_and_takes_the_validation_split(gen1, run_json):
    report = run_json("eval", "gen1", "--label-names=car,person", "--split=validation", "--jobs=1")
    assert "validation" in report["data"] and report["classes"]["person"]["label_count"] == 8
