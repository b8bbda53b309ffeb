"""`info` and `classify` on one real gesture, stored as various writers and faulty cameras do."""

import json

import numpy as np
import pytest

import tritwave
from tritwave.cli import main
from tritwave_sw.events import Events

EVENT_COUNT, LABEL = 31_964, "left_arm_clockwise"


@pytest.fixture
def run_case(data, capsys):
    def run(command, case, status=0):
        name, *options = case.split()
        assert main([command, str(data.parent / "cases" / name), *options, "--json"]) == status
        output, error = capsys.readouterr()
        return error if status else json.loads(output)

    return run


@pytest.mark.parametrize(
    "case",
    [
        "jaer.aedat4",
        "reference.csv.gz",
        "e2vid.txt",
        "pandas_header.csv",
        "nanoseconds.csv --time-unit ns",
    ],
)
def test_case_has_the_reference_events(data, run_case, case):
    name, *options = case.split()
    read_options = tritwave.ReadOptions(time_unit="ns" if options else None)
    recording = tritwave.read_recording(data.parent / "cases" / name, read_options)
    events = Events.join(recording.chunks())
    expected = np.loadtxt(data.parent / "cases/reference.csv", int, delimiter=",", skiprows=1)
    expected[:, 0] -= expected[0, 0]
    actual = np.column_stack([events.t - events.t[0], events.x, events.y, events.on])
    assert np.array_equal(actual, expected)
    info = run_case("info", case)
    assert (info["events"], info["has_polarity"]) == (EVENT_COUNT, name != "pandas_header.csv")
    assert run_case("classify", case)["label"] == LABEL


@pytest.mark.parametrize(
    ("case", "dropped_count"),
    [
        ("reference.csv", 0),
        ("v2e_640x480.aedat --sensor 640x480", 0),
        ("v2e_640x480.aedat", 0),
        ("dvs240.aedat", 0),
        ("grouped_ms.tsv --decimal-mark point", 0),
        ("stray_address.aedat", 1),
        ("late_event.aedat", 1),
        ("stale_start.aedat", 20),
    ],
)
def test_case_has_the_reference_label(run_case, case, dropped_count):
    info, result = run_case("info", case), run_case("classify", case)
    assert (info["events"], result["label"]) == (EVENT_COUNT - dropped_count, LABEL)
    assert info["duration_us"] == pytest.approx(1_000_000, rel=0.01)
    for output in (info, result):
        assert output["discarded_events"] == dropped_count
        has_note = any(note.startswith(f"dropped {dropped_count} ") for note in output["notes"])
        assert has_note == bool(dropped_count)


@pytest.mark.parametrize("command", ["info", "classify"])
@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("nanoseconds.csv", "--time-unit"),
        ("rounded_times.csv", "rounded"),
        ("grouped_ms.tsv", "ambiguous"),
    ],
)
def test_case_is_refused(run_case, command, case, message):
    (line,) = run_case(command, case, status=2).splitlines()
    assert message in line.partition(case)[2]


def test_empty_scene_is_read(run_case):
    info = run_case("info", "empty_scene.csv")
    assert (info["events"], info["duration_us"], info["discarded_events"]) == (2, 3_000_000, 0)
    assert run_case("classify", "empty_scene.csv")["label"] is None


def test_path_parameters_accept_str(tmp_path):
    network_path, config_path = str(tmp_path / "a.safetensors"), tmp_path / "core.toml"
    network = tritwave.load_network("gesture")
    tritwave.save_network(network, network_path)
    assert tritwave.load_network(network_path).classes == network.classes
    config_path.write_text('preset = "tiny"\n')
    assert tritwave.load_config(str(config_path)) == tritwave.load_config("tiny")
