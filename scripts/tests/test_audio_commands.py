"""`info`, `classify`, `eval` and `train` on audio, with two tones in place of words."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import tritwave
from tritwave.cli import main
from tritwave_sw.ir.audio import AudioInput, design_section
from tritwave_sw.ir.quantised import OUTPUT_RANGE, QuantisedClassifier, StateSpace
from tritwave_sw.network import Network, Rejection
from tritwave_sw.reference import golden

TONES_HZ = {"low": 500, "high": 3000}
RECIPE = """
task = "keywords"
batch = 8
layers = [
    { channels = 8, weight_digits = 2 },
    { type = "state_space", decays = [0, 1, 3], weight_digits = 3 },
    { channels = 16, weight_digits = 2 },
    { type = "classifier", weight_digits = 2 },
]
stages = [{ steps = 150, rate = 0.05, optimiser = "adam" }]
[settings]
stream_frames = 70
filter_bank = { band_count = 4, low_hz = 500, high_hz = 3000 }
augment = { gain_db = [0, 0], mask_share = 0, noise_share = 0, reverberation_share = 0 }
"""


def write_tone(path, word, start=0.3, seconds=0.3, rate=16_000):
    time = np.arange(rate) / rate
    is_on = (start <= time) & (time < start + seconds)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, 0.25 * np.sin(2 * np.pi * TONES_HZ.get(word, 0) * time) * is_on, rate)


@pytest.fixture
def network(tmp_path, monkeypatch):
    """`tones.safetensors`: a tone's score is its band's level, and that of silence is 80."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path / "cache"))
    encoder = AudioInput(tuple((design_section(hz, 200),) * 2 for hz in TONES_HZ.values()))
    ones = np.ones(3, np.int32)
    smoothing = StateSpace(np.ones((2, 1), np.int8), ones[:2], 0 * ones[:2], 0, 0, 121, decays=(1,))
    weights = np.eye(3, 2, dtype=np.int8)[..., None, None]
    classifier = QuantisedClassifier(weights, ones, np.int32([0, 0, 80]), 0, *OUTPUT_RANGE)
    rejection = Rejection("silence", min_activity=0)
    result = Network(encoder, (smoothing, classifier), (*TONES_HZ, "silence"), rejection=rejection)
    tritwave.save_network(result, Path("tones.safetensors"))
    return result


@pytest.fixture
def run_json(network, capsys):
    def run_command(*arguments):
        assert main([*arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run_command


def test_info_describes_audio_and_its_network(run_json, capsys):
    write_tone("a.flac", "low", rate=48_000)
    info = run_json("info", "a.flac")
    assert (info["sample_rate"], info["samples"], info["duration_us"]) == (48_000, 16_000, 10**6)
    assert (info["peak_dbfs"], info["rms_dbfs"]) == pytest.approx((-12, -20.3), abs=0.2)
    write_tone("silent.wav", "silence")
    assert main(["info", "silent.wav", "tones.safetensors"]) == 0
    text = capsys.readouterr().out
    assert "digital silence" in text and "2 bands of 2 sections" in text


def test_sound_at_the_end_of_a_file_raises_its_interrupt(run_json):
    write_tone("late.wav", "high", start=0.92)
    result = run_json("classify", "late.wav", "--network=tones.safetensors")
    assert (result["label"], result["wakeups"], result["times"][-1]) == ("high", 1, 1.4)


@pytest.mark.parametrize("skip_idle", [False, True])
def test_batched_steps_equal_single_steps(network, skip_idle):
    network = replace(network, rejection=Rejection(min_activity=100, skip_idle=skip_idle))
    rng = np.random.default_rng(0)
    samples = rng.integers(-9000, 9000, 100_000) * (rng.random(25) < 0.7).repeat(4000)
    clip = tritwave.open_audio_clip(tritwave.Audio.from_samples(samples.astype(np.int16)), network)
    steps = list(clip.golden_steps())
    assert len(steps) == clip.inferences == 333 and any(s.skipped for s in steps) == skip_idle
    np.testing.assert_equal([*map(vars, steps)], [*map(vars, golden.run(network, clip.frames()))])


def test_eval_counts_clips_stream_interrupts_and_false_wakeups(run_json, capsys):
    for name, word in {"low/1": "low", "low/2": "low", "low/3": "high", "high/1": "high"}.items():
        write_tone(f"clips/{name}.wav", word)
    write_tone("clips/_silence_/1.wav", "silence")
    arguments = "eval", "clips", "--network=tones.safetensors", "--stream", "--negatives=clips/low"
    report = run_json(*arguments)
    assert report["confusion"] == [[2, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert (report["clip_accuracy"], report["window_accuracy"]) == (0.8, pytest.approx(0.75, 0.05))
    assert report["wrong_clips"] == {"clips/low/3.wav": "high"}
    assert report["stream"] == {"seconds": 5, "keywords": 4, "detected": 3, "other_wakeups": 1}
    assert report["false_wakeups"]["by_class"] == {"low": 2, "high": 1}
    assert report["false_wakeups_per_hour"] == pytest.approx(3600)
    assert main(list(arguments)) == 0
    assert "80.0% of 5" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("classify clips/low/a.wav --network=gesture", "a.wav: it is audio, and the network"),
        ("classify a.csv --network=tones.safetensors", "a.csv: cannot be decoded as audio"),
        ("classify - --network=tones.safetensors", "must be in a file"),
        ("classify clips/low/a.wav --network=tones.safetensors --fps=9", "--fps does not apply"),
        ("classify clips/low/a.wav --network=tones.safetensors --flip-x", "do not apply to audio"),
        ("eval clips --network=gesture", "clips: it is audio, and the network"),
        ("eval clips --network=tones.safetensors --noise-hz=1", "--noise-hz does not apply"),
        ("eval clips --network=tones.safetensors", "has no class `other`"),
        ("train keywords", "needs --data"),
        ("train keywords --data=clips", "no training clip of `yes`"),
    ],
)
def test_mismatches_are_refused(network, capsys, arguments, message):
    write_tone("clips/low/a.wav", "low")
    write_tone("clips/other/a.wav", "low")
    Path("a.csv").write_text("t,x,y,p\n" + "0,1,1,1\n" * 9)
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err


def test_trained_network_raises_one_interrupt_for_each_sound(run_json):
    for word in TONES_HZ:
        for index in range(4):
            write_tone(f"clips/{word}/{index}.wav", word, start=0.1 + 0.15 * index)
    write_tone("clips/sounds/quiet/0.wav", "silence")  # noise, which is no class
    Path("tones.toml").write_text(RECIPE + 'noise = ["sounds/*/*.wav"]')
    report = run_json("train", "tones.toml", "--data=clips", "--out=run")
    Path("clips/sounds").rename("sounds")
    assert report["classes"] == ["high", "low", "unknown", "silence"]
    assert (report["clips"], report["clip_accuracy"]) == (2, 1)
    stream = run_json("eval", "clips", "--network", report["network"], "--stream")["stream"]
    assert stream == {"seconds": 8, "keywords": 8, "detected": 8, "other_wakeups": 0}

    baseline = 'base = "tones.toml"\nsettings.baseline = { channels = 8, blocks = 1 }\n'
    Path("baseline.toml").write_text(baseline + "stages = [{ steps = 60, rate = 0.03 }]")
    assert run_json("train", "baseline.toml", "--data=clips", "--out=float")["clip_accuracy"] == 1


def test_a_denoiser_has_no_page(network):
    write_tone("a.wav", "low")
    clip = tritwave.open_audio_clip(tritwave.read_audio("a.wav"), tritwave.load_network("denoise"))
    with pytest.raises(tritwave.InputError, match="needs a classifier or a detector"):
        tritwave.cosimulate(clip, "audio", html="page.html")
