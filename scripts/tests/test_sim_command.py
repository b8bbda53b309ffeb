"""`tritwave sim` as a user runs it, on the smallest core."""

import json
from pathlib import Path

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_sw.events.writers import generate_random_events, to_structured_array

NETWORK = ["--network", str(Path(__file__).parents[2] / "examples/waves.safetensors")]
SIM = ["sim", "--config", "tiny", *NETWORK]


@pytest.fixture
def clip(tmp_path):
    np.save(
        path := tmp_path / "a clip.npy",
        to_structured_array(generate_random_events(9000, 1.5, side=32)),
    )
    return str(path)


def test_json_extends_classify_output_with_cycles(clip, capsys):
    assert main(["classify", clip, "--json", *NETWORK]) == main([*SIM, clip, clip, "--json"]) == 0
    model, first, second = map(json.loads, capsys.readouterr().out.splitlines())
    assert first == second
    assert first.items() >= (model | {"mismatches": 0, "dropped_events": 0}).items()
    assert len(first["cycles"]) == len(model["scores"]) > 0


@pytest.mark.parametrize(
    ("options", "label", "wakeups"),
    [
        ("", "right", 2),
        ("--votes 0", "right", 0),
        ("--votes 7", "right", 1),
        ("--wake-on left", "right", 0),
        ("--min-margin 2", None, 0),
    ],
)
def test_rejection_options_apply_to_rtl_and_model(pixel_run, options, label, wakeups, capsys):
    arguments = [*pixel_run, "--json", *options.split()]
    assert main(["classify", *arguments]) == main([*SIM, *arguments]) == 0
    model, core = map(json.loads, capsys.readouterr().out.splitlines())
    assert core.items() >= model.items()
    assert (core["label"], core["wakeups"], core["skipped_windows"]) == (label, wakeups, 3)
    assert core["times"] == [0.1, 0.2, 0.3, 0.4, 0.8, 0.9, 1.0, 1.1, 1.2]
    assert core["winners"] == [label] * 4 + [None] * 2 + [label] * 3
    assert core["scores"][4] == [0, 0, 1] and len(core["cycles"]) == 9


def test_text_shows_idle_and_rejected_windows_and_interrupts(pixel_run, capsys):
    assert main([*SIM, *pixel_run]) == 0
    assert (
        "    0.10 to     0.40 s  right (4), interrupt at 0.20 s\n"
        "    0.50 to     0.70 s  (idle) (3)\n"
        "    0.80 to     0.90 s  (rejected) (2)\n"
        "    1.00 to     1.20 s  right (3), interrupt at 1.10 s\n"
        "  vote: right\n"
        "  wakeups: 2\n"
        "  12 of 12 windows match the golden model (3 skipped as idle)\n"
    ) in capsys.readouterr().out


def test_recording_without_any_inference(pixel_run, tmp_path, capsys):
    command = [*SIM, *pixel_run, "--min-activity=2"]
    assert main([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["scores"] == result["cycles"] == [] and result["skipped_windows"] == 12
    assert (result["label"], result["wakeups"], result["mismatches"]) == (None, 0, 0)
    assert main([*command, "--html", str(tmp_path / "run.html")]) == 0
    assert "vote: no gesture" in capsys.readouterr().out


@pytest.mark.parametrize("option", ["--votes=16", "--min-margin=65536", "--wake-on=jump"])
def test_bad_rejection_option_gives_one_line(clip, option, capsys):
    assert main([*SIM, clip, option]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert option.partition("=")[2] in line


def test_waves_are_written_as_fst(clip, tmp_path):
    assert main([*SIM, clip, "--waves", str(waves := tmp_path / "new directory/run.fst")]) == 0
    # An FST file begins with a header block of 329 bytes.
    assert waves.read_bytes()[:9] == b"\0" + (329).to_bytes(8, "big")
    assert waves.stat().st_size > 100_000


def test_default_recording_is_simulated_without_real_data(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TRITWAVE_DATA", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert main(SIM) == 0
    captured = capsys.readouterr()
    assert "Playing a simulated" in captured.err
    assert "inferences match the golden model" in captured.out


@pytest.mark.parametrize("text", [None, "", "t,x,y,p\n1,2,three,1\n"])
def test_bad_file_gets_one_line(tmp_path, text, capsys):
    if text is not None:
        (tmp_path / "bad.csv").write_text(text)
    assert main([*SIM, str(tmp_path / "bad.csv")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "bad.csv" in line


def test_waves_never_replace_a_recording(clip, tmp_path, monkeypatch):
    before = Path(clip).read_bytes()
    monkeypatch.chdir(tmp_path)
    assert main([*SIM, "--waves", clip]) == 0
    assert Path("waves.fst").exists()
    assert Path(clip).read_bytes() == before
