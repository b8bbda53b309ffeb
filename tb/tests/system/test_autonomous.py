"""From sensor pins to interrupt: the core's frame timer, unrelated clocks and an idle host."""

import json
from dataclasses import replace

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_hw.config import PRESETS
from tritwave_sw.clip import open_clip
from tritwave_sw.errors import InputError
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.views import ViewOptions
from tritwave_tb.cosim.options import DriveOptions, adapt_clip_to_port, adapt_config_to_port
from tritwave_tb.cosim.runner import Bench, Case

# Each frame period is close to the port's time to send a frame, so ticks occur between events.
FRAME_CYCLES = {"stream": 700.3, "dvs128": 4000.7, "dvs132s": 3000.1, "evt2": 700.3}


def are_frames_equal(actual, expected):
    return np.array_equal(list(actual), list(expected))


@pytest.mark.parametrize("port", FRAME_CYCLES)
def test_core_runs_without_host_access(cores, cut_clip, port):
    config = cores["axi4lite"]
    clip = adapt_clip_to_port(cut_clip(14), config, port)
    options = DriveOptions(port, clock_hz=round(30 * FRAME_CYCLES[port]), stall_seed=1)
    (outcome,) = Bench(config).run([Case(clip, options)])

    assert (outcome.mismatches, outcome.difference, outcome.dropped_events) == (0, None, 0)
    assert len({tuple(scores) for scores in outcome.scores}) > 2
    assert outcome.counts["events"] == clip.summary.events
    assert not are_frames_equal(outcome.clip.frames(), clip.frames()), (
        "no tick split a frame's events"
    )
    # The interrupt rose once and stayed high, and every result but the last was left unread.
    assert len(outcome.cycles) == 1
    assert outcome.counts["unread"] == len(outcome.scores) - 1
    assert outcome.counts["flags"] == ["gesture", "result", "unread", "window"]


def test_dvs132s_preserves_scores_of_recording_that_fits(cores, cut_clip):
    config, clip = cores["axi4lite"], cut_clip(12, lambda events: events.y < 104)
    case = Case(adapt_clip_to_port(clip, config, "dvs132s"), DriveOptions("dvs132s"))
    (outcome,) = Bench(config).run([case])
    assert outcome.scores == [scores.tolist() for scores in clip.golden_scores()]
    assert outcome.counts["events"] == clip.summary.events
    assert case.clip.notes == clip.notes


@pytest.mark.parametrize("flip", [False, True])
def test_dvs132s_crops_taller_image_to_middle_rows(cores, simulated_clip, flip):
    uncropped, cropped = (
        open_clip(simulated_clip.recording, simulated_clip.network, ViewOptions(crop, flip_y=flip))
        for crop in (None, (0, 12, 128, 104))
    )
    scanned = adapt_clip_to_port(uncropped, cores["axi4lite"], "dvs132s")
    assert are_frames_equal(scanned.frames(), cropped.frames()) and not are_frames_equal(
        scanned.frames(), uncropped.frames()
    )
    assert any("rows 12 to 115" in note for note in scanned.notes)


def test_dvs132s_preserves_frame_count_when_last_events_are_cropped(cores, cut_clip):
    clip = cut_clip(12, lambda events: (events.t < events.t[5000]) | (events.y < 12))
    assert (
        len(list(adapt_clip_to_port(clip, cores["axi4lite"], "dvs132s").frames()))
        == clip.frame_count
    )


def test_dvs132s_rejects_oversized_image(cores, simulated_clip):
    events = Events.join(simulated_clip.recording.chunks())
    wide = replace(events, x=events.x * 2)
    recording = replace(simulated_clip.recording, chunks=lambda: iter([wide]), size=(256, 128))
    clip = adapt_clip_to_port(
        open_clip(recording, simulated_clip.network), cores["axi4lite"], "dvs132s"
    )
    with pytest.raises(InputError, match="beyond the DVS132S port's 132 x 104"):
        next(Bench(cores["axi4lite"]).run([Case(clip, DriveOptions("dvs132s"))]))


def test_adapt_config_adds_only_optional_ports():
    fast = PRESETS["fast"]
    assert adapt_config_to_port(fast, "dvs132s").ports == (*fast.ports, "dvs132s")
    assert adapt_config_to_port(fast, "evt2").ports == (*fast.ports, "evt2")
    assert adapt_config_to_port(fast, "stream") == fast


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sensor_hz": 1_000_000}, "raise sensor_hz"),
        ({"scan_restart_us": 500}, "scan_period_us"),
        ({"scan_y_codes": (1, 2, 3)}, "66 different bytes"),
        ({"scan_x_codes": tuple(range(52))}, "without 0"),
        ({"scan_x_codes": tuple(range(0xB0, 0xB0 + 52))}, "0xb2"),
        ({"scan_x_codes": tuple(range(220, 220 + 52))}, "bytes"),
        ({"scan_x_codes": (1,) * 52}, "different"),
        ({"scan_pixels": (0, 1, 2, 2)}, "scan_pixels"),
    ],
)
def test_invalid_scan_config_is_rejected(fields, message):
    with pytest.raises(InputError, match=message):
        replace(PRESETS["fast"], ports=("dvs132s",), **fields)


@pytest.mark.slow
def test_sim_matches_classify_on_real_clip_through_dvs132s(data, capsys):
    path = str(data / "gesture/hand_clapping/clap.npy")
    assert main(["sim", "--json", "--port", "dvs132s", path]) == 0
    assert main(["classify", "--json", "--crop", "0,12,128,104", path]) == 0
    actual, expected = map(json.loads, capsys.readouterr().out.splitlines())
    assert actual["scores"] == expected["scores"] and actual["label"] == "hand_clapping"
