"""`eval` on hand-built networks and recordings, whose metrics follow from their frames."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_sw.network import Classifier, FrameInput, Network, Rejection
from tritwave_sw.network_file import save_network

# A class's score is the number of ON pixels in its row of a 4 x 3 sensor. A window is 0.1 s.
NETWORK = Network(
    FrameInput(10, frames=1, stride=1, width=4, height=3, downsample=False),
    (Classifier(np.eye(3, dtype=np.int8)[:, None, :, None].repeat(4, 3)),),
    ("wave", "clap", "background"),
    rejection=Rejection("background", votes=3),
)
# A frame's row and number of ON pixels, which is also its margin. A dot is an empty frame.
FRAMES = {"W": (0, 4), "w": (0, 1), "C": (1, 4), "c": (1, 2), "b": (2, 4), ".": (0, 0)}


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_eval(capsys):
    """Write `clips` under `set`, and return the JSON report, or else the text or the error."""

    def run(clips, options="--json", network=NETWORK, status=0, **rejection):
        for name, frames in clips.items():
            write_clip(Path("set", f"{name}.csv"), frames)
        network = replace(network, rejection=replace(network.rejection, **rejection))
        save_network(network, Path("network.safetensors"))
        command = f"eval {'set' * bool(clips)} --network network.safetensors --jobs 1 {options}"
        assert main([*command.split(), "--time-unit", "us"]) == status
        output, error = capsys.readouterr()
        return error if status else json.loads(output) if "--json" in options else output

    return run


def write_clip(path, frames):
    """The first frame must have events. An event after the last frame ends it."""
    rows = [
        f"{index * 100_000},{x},{FRAMES[letter][0]},1\n"
        for index, letter in enumerate(frames + "w")
        for x in range(FRAMES[letter][1])
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("t,x,y,p\n" + "".join(rows))


def test_rejected_and_skipped_windows_are_wrong(run_eval):
    clips = {"wave/1": "WWb.CW", "clap/1": "Cbbb"}
    for skip_idle in (False, True):
        report = run_eval(clips, skip_idle=skip_idle)
        assert report["confusion"] == [[3, 1, 0], [0, 1, 0], [0, 0, 0]]
        assert report["rejected_windows"] == [2, 3, 0]
        assert (report["windows"], report["window_accuracy"]) == (10, 0.4)
        assert (report["clip_accuracy"], report["wrong_clips"]) == (0.5, {"set/clap/1.csv": None})
        assert report["false_wakeups_per_hour"] is None
    assert "set/clap/1.csv: rejected" in run_eval(clips, "")


def test_false_wakeups_are_counted_by_directory(run_eval):
    clips = {
        "wave/1": "WWW",
        "BackGround/1": "b" * 36,
        "BackGround/street/1": "bww..cc.w.bb",
        "jumping/1": "CCC" + "b" * 21,
    }
    report = run_eval(clips)
    assert (report["clips"], report["windows"], report["window_accuracy"]) == (1, 3, 1)
    expected = {"count": 3, "hours": 0.002, "per_hour": 1500, "clips": 3}
    assert report["false_wakeups"] == pytest.approx(expected)
    rates = {name: scene["per_hour"] for name, scene in report["scenes"].items()}
    assert rates == pytest.approx({"BackGround": 0, "BackGround/street": 6000, "jumping": 1500})
    street = report["scenes"]["BackGround/street"]
    assert (street["accepted_windows"], street["rejected_windows"]) == ([3, 2, 0], 7)
    assert report["negative_classes"] == ["BackGround", "jumping"]
    text = run_eval(clips, "")
    assert "so negatives: jumping" in text and "1,500.0 wake-ups an hour: 3 in 0.002 hours" in text


def test_only_negatives_on_a_network_without_a_background_class(run_eval):
    network = replace(NETWORK, classes=("wave", "clap", "bow"), rejection=Rejection(votes=3))
    clips = {"background/1": "bb..bb"}
    report = run_eval(clips, "--json --stream --plot plot.svg", network)
    assert report["false_wakeups"]["count"] == 2
    for key in ("window_accuracy", "clip_accuracy", "miss_rate", "wakeup_latency"):
        assert report[key] is None
    assert "false wake-ups an hour" in Path("plot.svg").read_text()
    assert "background/1.csv: 2" in run_eval(clips, "", network)


def test_background_beside_a_split_is_evaluated(run_eval):
    report = run_eval({"train/wave/1": "WW", "test/wave/1": "WW", "Background/1": "ww"})
    assert (report["clips"], report["false_wakeups"]["count"]) == (1, 1)


def test_miss_rate_and_latency(run_eval):
    clips = {"wave/1": "WWW", "wave/2": "bbWW", "wave/3": "CCCCCCCWW", "clap/1": "CbbCbb"}
    report = run_eval(clips)
    assert (report["miss_rate"], report["missed_clips"]) == (0.25, ["set/clap/1.csv"])
    assert report["wrong_wakeups"] == 1
    # The latencies are 0.2, 0.4 and 0.9 s.
    expected = {"median_seconds": 0.4, "p90_seconds": 0.8, "clips": 3}
    assert report["wakeup_latency"] == pytest.approx(expected)
    masked = run_eval(clips, wake_classes=("wave",))
    assert (masked["miss_rate"], masked["wake_clips"], masked["wrong_wakeups"]) == (0, 3, 0)


def test_latency_is_measured_in_a_stream_from_a_negative(run_eval):
    """A score sums three frames, so the second of a gesture wins only after a background."""
    layer = Classifier(NETWORK.layers[0].weights.repeat(3, 1))
    network = replace(NETWORK, input=replace(NETWORK.input, frames=3), layers=(layer,))
    for clips, expected in (({"wave/1": "W" * 6}, 0.2), ({"background/1": "b" * 9}, 0.3)):
        assert run_eval(clips, network=network)["wakeup_latency"]["median_seconds"] == expected


def test_trade_off_equals_a_run_at_each_margin(run_eval):
    clips = {"wave/1": "www", "clap/1": "CCC", "background/1": "bwwbbccbbCCbb"}
    curve = run_eval(clips, "--json --plot plot.svg", min_margin=2)["trade_off"]
    expected = [(0, 0, 3), (1, 0, 3), (2, 0.5, 2), (3, 0.5, 1), (4, 0.5, 1), (5, 1, 0)]
    assert [(p["min_margin"], p["miss_rate"], p["false_wakeups"]) for p in curve] == expected
    assert "current setting: min_margin 2" in Path("plot.svg").read_text()
    for margin, miss_rate, count in expected:
        report = run_eval(clips, f"--json --min-margin {margin}")
        assert (report["miss_rate"], report["false_wakeups"]["count"]) == (miss_rate, count)


def test_stream_counts_a_rejection_as_wrong(run_eval):
    clips = {f"wave/user{n}": "WWbW" + "W" * 7 for n in (1, 2)}
    clips |= {f"clap/user{n}": "CC.C" + "C" * 7 for n in (1, 2)}
    curve = run_eval(clips, "--json --stream")["stream"]
    assert [point["seconds"] for point in curve if point["accuracy"] < 1] == [0.33]


@pytest.mark.parametrize(
    ("offset", "row", "rejected_count"),
    [("0,1", [0, 3, 0], 0), ("-1,0", [2, 0, 0], 1), ("0,-1", [0, 0, 0], 3)],
)
def test_offset_moves_events_and_keeps_the_duration(run_eval, offset, row, rejected_count):
    report = run_eval({"wave/1": "WWw"}, f"--json --offset {offset}")
    assert (report["confusion"][0], report["rejected_windows"][0]) == (row, rejected_count)


def test_results_do_not_depend_on_jobs(run_eval):
    clips = {f"{name}/{n}": "wcb" * 9 for name in NETWORK.classes for n in range(3)}
    options = "--json --noise-hz 5 --simulated-background 0.01 --scenes noise"
    serial = run_eval(clips, options)
    assert run_eval(clips, f"{options} --jobs 2") == serial
    assert serial["confusion"] != run_eval(clips)["confusion"]


def test_simulated_background_is_observed_for_the_requested_time(run_eval):
    report = run_eval({}, "--json --simulated-background 0.05 --scenes noise,hot_pixels")
    assert list(report["scenes"]) == ["background/noise", "background/hot_pixels"]
    for scene in report["scenes"].values():
        assert 1.5 <= round(scene["hours"] * 3600, 6) <= 1.7


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("wave claps", "", "no class `claps`: did you mean `clap`?"),
        ("jumping", "", "no class `jumping`"),
        ("wave", "--noise-hz nan", "--noise-hz must be from 0 to 1000"),
        ("wave", "--offset 5", "not two integers"),
        ("wave", "--offset 70000,0", "--offset must be from"),
        ("wave", "--scenes noise", "--scenes needs"),
        ("", "", "give a directory"),
        ("", "--simulated-background 0", "must be above 0"),
        ("", "--simulated-background 1 --scenes noize", "did you mean `noise`?"),
    ],
)
def test_bad_input_is_refused(run_eval, labels, options, message):
    assert message in run_eval({f"{label}/1": "WWW" for label in labels.split()}, options, status=2)


def test_a_similar_name_is_a_negative_if_the_class_has_its_own_directory(run_eval):
    assert run_eval({"clap/1": "CC", "claps/1": "CC"})["negative_classes"] == ["claps"]
