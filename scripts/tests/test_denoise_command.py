"""`tritwave denoise`, and `eval` and `train` for a denoiser."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tritwave.cli import main
from tritwave_hw.config_file import format_config
from tritwave_sw.audio import read_audio
from tritwave_sw.audio.denoising import denoise_audio
from tritwave_sw.evaluation.speech_quality import measure_quality
from tritwave_sw.ir.audio import AudioInput, design_mel_bands
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.ir.quantised import QuantisedConv2d
from tritwave_sw.network import Network
from tritwave_sw.network_file import load_network, save_network
from tritwave_tb.stimulus.audio import AUDIO_CORE

RECIPE = """
task = "denoising"
batch = 4
settings = { bands = 16, sections = 2, low_hz = 150, held_out = 1, mixing.frames = 64 }
layers = [
    { type = "state_space", decays = [0, 5], range = [-121, 121], weight_digits = 4 },
    { range = [0, 255], unit = [48], bias = [3], weight_digits = 4 },
]
stages = [{ steps = 40, rate = 0.05 }]
"""


def synthesise_pair(seed, seconds=1.6):
    """Return bursts of a harmonic tone, without and with white noise."""
    random, time = np.random.default_rng(seed), np.arange(int(seconds * 16_000)) / 16_000
    phase = 2 * np.pi * random.uniform(110, 220) * (time + 0.01 * np.sin(9 * time))
    envelope = np.sin(2 * np.pi * 1.3 * time + 4).clip(0) ** 0.5
    clean = 3000 * envelope * sum(np.sin(k * phase) / k for k in range(1, 20))
    return clean.astype(np.int16), (clean + random.normal(0, 300, len(time))).astype(np.int16)


def write_pairs(suffix, *names):
    for seed, name in enumerate(names):
        for kind, samples in zip(("clean", "noisy"), synthesise_pair(seed), strict=True):
            Path("pairs", kind + suffix).mkdir(parents=True, exist_ok=True)
            soundfile.write(Path("pairs", kind + suffix, f"{name}.wav"), samples, 16_000)


@pytest.fixture(autouse=True)
def noisy_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", synthesise_pair(0)[1][:5001], 16_000)


@pytest.fixture
def run_json(capsys):
    def run(*words):
        assert main([*words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("name", ["out.wav", "new/out.FLAC"])
def test_output_is_golden_model_at_input_length(run_json, name):
    result = run_json("denoise", "in.wav", name)
    assert (result["delay_ms"], result["samples"]) == (31, 5001)
    samples, rate = soundfile.read(name, dtype="int16")
    expected = denoise_audio(read_audio("in.wav"), load_network("denoise")).read_samples()
    assert (rate, len(samples)) == (16_000, 5001) and np.array_equal(samples, expected)


def test_info_gives_delay_instead_of_classes(capsys):
    assert main(["info", "denoise"]) == 0
    text = capsys.readouterr().out
    assert "a delay of 31 ms" in text and "classes" not in text and "rejects" not in text


def test_rtl_writes_same_file_as_golden_model(run_json):
    encoder = AudioInput(design_mel_bands(4, 2, 500, 5000), hop=16, offset=60)
    weights, ones = np.eye(4, dtype=np.int8).reshape(4, 4, 1, 1), np.ones(4, np.int32)
    layer = QuantisedConv2d(weights, ones, 100 * ones, 0, 0, 255)
    task = Denoising(20, (0, 7, 20, 13), (64, -64, 90, 30))
    save_network(Network(encoder, (layer,), (), task=task), "small.safetensors")
    Path("core.toml").write_text(format_config(AUDIO_CORE))
    soundfile.write("in.wav", synthesise_pair(0)[1][:70], 16_000)
    arguments = "denoise", "--network=small.safetensors", "in.wav"
    run_json(*arguments, "model.wav")
    result = run_json(*arguments, "rtl.wav", "--config=core.toml", "--port=i2s")
    assert (result["mismatches"], len(result["cycles"]) > 0) == (0, True)
    assert Path("rtl.wav").read_bytes() == Path("model.wav").read_bytes()
    assert soundfile.read("rtl.wav")[0].any()


def test_other_rate_keeps_duration(capsys):
    soundfile.write("wide.wav", np.random.default_rng(0).normal(0, 0.1, (4800, 2)), 48_000)
    assert main(["denoise", "wide.wav", "out.wav"]) == 0
    assert soundfile.info("out.wav").duration == 0.1
    assert "resampled from 48,000 Hz" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in.wav in.wav --force", "is an input"),
        ("in.wav link.wav --force", "is an input"),
        ("in.wav other.wav", "did not write it"),
        ("in.wav out.mp3", "must end in one of .wav"),
        ("missing.wav out.wav", "missing.wav"),
        ("other.wav out.wav", "cannot be decoded"),
        ("in.wav out.wav --network nmnist", "not a denoiser"),
        ("in.wav out.wav --port i2s", "needs --config"),
    ],
)
def test_bad_arguments_change_no_file(capsys, arguments, message):
    Path("link.wav").hardlink_to("in.wav")
    Path("other.wav").write_text("not audio")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert main(["denoise", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_eval_selects_split_and_reports_skipped_pairs(run_json):
    write_pairs("_train", "a_1", "a_2", "b_1")
    write_pairs("_test", "c_1", "c_2")
    soundfile.write("pairs/clean_test/c_2.wav", np.zeros(25_600), 16_000)
    result = run_json("eval", "pairs", "--jobs=1")
    assert (result["pairs"], result["skipped"]) == (1, ["pairs/clean_test/c_2.wav"])
    assert result["noisy_pesq"] == measure_quality(*synthesise_pair(0)).pesq
    result = run_json("eval", "pairs", "--jobs=1", "--held-out=1")
    assert result["noisy_pesq"] == measure_quality(*synthesise_pair(2)).pesq


def test_pairs_in_subdirectory_select_denoiser_unless_beside_speech_commands(run_json):
    write_pairs("", "a")
    assert run_json("eval", ".", "--jobs=1")["pairs"] == 1
    Path("words/yes").mkdir(parents=True)
    Path("words/testing_list.txt").write_text("yes/in.wav")
    Path("in.wav").rename("words/yes/in.wav")
    assert run_json("eval", ".", "--jobs=1")["clips"] == 1


def test_eval_rejects_unpaired_files_and_event_options(capsys):
    write_pairs("", "a")
    assert main(["eval", "pairs", "--noise-hz=1"]) == 2
    assert "--noise-hz does not apply" in capsys.readouterr().err
    Path("in.wav").replace("pairs/noisy/a.wav")
    assert main(["eval", "pairs", "--jobs=1"]) == 2
    assert "it has 5001 samples" in capsys.readouterr().err
    Path("pairs/noisy/a.wav").rename("pairs/noisy/b.wav")
    assert main(["eval", "pairs"]) == 2
    assert "pairs/noisy has no file of this name" in capsys.readouterr().err


def test_measures_have_their_limits():
    clean, noisy = synthesise_pair(0)
    perfect = measure_quality(clean, clean)
    assert (perfect.pesq, perfect.stoi, perfect.si_sdr_db) == pytest.approx((4.644, 1, 100), 1e-3)
    snr_db = 20 * np.log10(clean.std() / 300)
    assert measure_quality(clean, noisy // 2).si_sdr_db == pytest.approx(snr_db, abs=0.2)
    assert measure_quality(clean, 0 * clean).stoi == 0
    assert measure_quality(clean[:3000], noisy[:3000]) is None


def test_training_reduces_noise_of_held_out_speaker(run_json, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path / "cache"))
    write_pairs("", "a_1", "b_1", "c_1", "d_1")
    Path("small.toml").write_text(RECIPE)
    result = run_json("train", "small.toml", "--data=pairs", "--out=run")
    assert (result["split"], result["pairs"]) == ("held-out speakers", 1)
    clean, noisy = synthesise_pair(3)
    network = load_network(result["network"])
    output = denoise_audio(read_audio("pairs/noisy/d_1.wav"), network).read_samples()
    noise_gain, tone_gain = (output[i].std() / noisy[i].std() for i in (clean == 0, clean != 0))
    assert noise_gain < 0.5 * tone_gain
