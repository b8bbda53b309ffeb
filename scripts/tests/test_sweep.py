"""`tritwave sweep`, compared with the commands that measure one core."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imread

import tritwave
from tritwave.cli import main
from tritwave.workflows.sweep import select_best
from tritwave_sw.errors import InputError

WAVES = str(Path(__file__).parents[2] / "examples/waves.safetensors")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        assert main([*arguments, "--network", WAVES, "--json"]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def test_smaller_array_has_more_cycles_and_less_storage(run):
    tiny, small = run("sweep", "tiny", "2x2", "--base", "tiny", "--no-area", "--out", "my sweep")
    assert (tiny["multipliers"], small["multipliers"]) == (8 * 8 * 2 * 9, 2 * 2 * 2 * 9)
    assert small["worst_cycles"] > tiny["worst_cycles"]
    assert 1500 < small["storage_bits"] < tiny["storage_bits"]
    assert imread("my sweep/sweep.png").std() > 0

    # On frames that leave nothing to skip, the RTL takes the cycles that were predicted.
    network = tritwave.load_network(WAVES)
    frames = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (network.span, 16, 16))
    clip = tritwave.open_clip(tritwave.frames_as_recording(frames, network.input), network)
    assert tritwave.cosimulate(clip, tiny["config"]).cycles == [tiny["worst_cycles"]]


def test_each_network_is_measured_on_the_cores_that_it_fits(tmp_path, capsys):
    options = "--simulated=1", "--json"
    networks = "--network", WAVES, "--network", "gesture"
    assert main(["sweep", "tiny", "--no-area", *networks, *options, "--out", str(tmp_path)]) == 0
    out, error = capsys.readouterr()
    row = json.loads(out)
    assert "gesture is left out on tiny" in error and Path(row["config"]).name == "waves-tiny.toml"
    assert main(["eval", *options, "--network", WAVES, "--jobs=1"]) == 0
    assert row["accuracy"] == json.loads(capsys.readouterr().out)["window_accuracy"] > 0


@pytest.mark.slow
def test_metrics_match_report_and_generate(run, data):
    cells = [f"--liberty={file}" for file in sorted(data.glob("asap7/*.lib.gz"))]
    assert cells
    clap = str(data / "gesture/hand_clapping/clap.npy"), "--sensor", "128x128", "--inferences", "1"
    row, best = run(
        "sweep", "2x2", "--base", "tiny", "--max-area=1e6", "--recording", *clap, *cells
    )
    (report,) = run("report", *clap, "--config", row["config"], *cells)
    (generated,) = run("generate", "--config", row["config"], "--out", "rtl")
    for key in ("area_um2", "average_power_uw", "idle_power_uw"):
        assert row[key] == pytest.approx(report[key])
    assert row["storage_bits"] == generated["storage_bits"] and best == {"best": row}


ROWS = [
    dict(zip(("core", "network", "accuracy", "average_power_uw", "area_um2"), row, strict=True))
    for row in (
        ("a", "small", 0.9, 6.0, 5000),
        ("b", "small", 0.9, 4.5, 7000),
        ("c", "large", 0.95, 49.0, 59000),
    )
]


@pytest.mark.parametrize(
    ("limits", "expected_core"),
    [
        ({"average_power_uw": 49}, "c"),
        ({"average_power_uw": 10}, "b"),
        ({"area_um2": 6000}, "a"),
        ({"area_um2": 8000, "average_power_uw": 100}, "b"),
    ],
)
def test_best_is_most_accurate_then_least_power(limits, expected_core):
    assert select_best(ROWS, limits)["core"] == expected_core


def test_unmet_limits_name_the_closest_core():
    message = (
        "no core is within 4.9 uW and 6,000 um2: the closest is b with small, at 4.5 uW and 7,0"
    )
    with pytest.raises(InputError, match=message):
        select_best(ROWS, {"average_power_uw": 4.9, "area_um2": 6000})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--max-area=0", "must be above 0"),
        ("--max-power-uw=nan", "must be above 0"),
        ("--max-power-uw=5 --no-area", "--no-area excludes"),
        ("--mhz=0.001", "raise --mhz"),
        ("--recording=nowhere.npy", "nowhere.npy"),
    ],
)
def test_invalid_option_is_reported_before_any_output(options, message, tmp_path, capsys):
    assert main(["sweep", "fast", *options.split(), "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("core", "message"),
    [("tiny", "does not fit"), ("8x3", "slices must be"), ("fats", "did you mean `fast`")],
)
def test_invalid_core_is_reported_before_any_output(core, message, tmp_path, capsys):
    assert main(["sweep", "fast", core, "--no-area", "--out", str(tmp_path / "out")]) == 2
    error = capsys.readouterr().err
    assert f"core {core}: " in error and message in error and not (tmp_path / "out").exists()
