"""The synthesis bank and the denoiser's golden model."""

from dataclasses import astuple, replace
from itertools import batched

import numpy as np
import pytest
import soundfile

from tritwave_sw.audio import Audio
from tritwave_sw.audio.denoising import denoise_audio
from tritwave_sw.errors import InputError
from tritwave_sw.evaluation.speech_quality import measure_quality
from tritwave_sw.ir.audio import AudioInput, design_mel_bands
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.ir.quantised import QuantisedConv2d
from tritwave_sw.network import Network
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.reference import golden
from tritwave_sw.reference.filter_bank import FilterBank, compute_frames
from tritwave_sw.reference.synthesis import Synthesiser, synthesise_chunks, synthesise_samples

NOISE = np.random.default_rng(0).integers(-32768, 32768, 6000, np.int16)
SMALL_ENCODER = AudioInput(design_mel_bands(3, overlap=0.5), hop=8)
SMALL_TASK = Denoising(11, (0, 5, 11), (127, -128, 90))


def make_constant_network(encoder, task, code):
    count = len(encoder.bands)
    zeros = np.zeros(count, np.int32)
    layer = QuantisedConv2d(np.zeros((count, count, 1, 1), np.int8), zeros, zeros + code, 0, 0, 255)
    return Network(encoder, (layer,), (), task=task)


def denoise_samples(samples, network):
    return denoise_audio(Audio.from_samples(samples), network).read_samples()


@pytest.fixture(scope="module")
def shipped():
    return load_network("denoise")


def test_output_follows_documented_arithmetic():
    codes, samples = np.random.default_rng(1).integers(0, 256, (40, 3)), NOISE[:320]
    codes[20:] = 255
    tapped = np.stack([np.pad(samples, (tap, 0))[:320] for tap in SMALL_TASK.taps], 1)
    signals = FilterBank(SMALL_ENCODER).filter_inputs(tapped).tolist()
    targets = [*(codes**2 * SMALL_TASK.weights // 4096).tolist(), [0, 0, 0]]
    expected = []
    for time, row in enumerate(signals):
        frame, index = divmod(time, 8)
        ramps = zip(row, targets[frame - 1], targets[frame], strict=True)
        gains = [(y, start + (index + 1) * (end - start) // 8) for y, start, end in ramps]
        total = sum((y * gain + 512) // 1024 for y, gain in gains)
        expected.append(min(max((total + 2) // 4, -32768), 32767))
    assert {-32768, 32767} < set(expected)
    assert Synthesiser(SMALL_ENCODER, SMALL_TASK).apply_codes(samples, codes).tolist() == expected


@pytest.mark.parametrize("code", [255, 128])
def test_equal_codes_scale_input_without_delay(shipped, code):
    spectrum, frequencies_hz = np.fft.rfft(NOISE / 4), np.fft.rfftfreq(len(NOISE), 1 / 16_000)
    samples = np.fft.irfft(spectrum * (abs(frequencies_hz - 3750) < 3650)).astype(np.int16)
    output = denoise_samples(samples, make_constant_network(shipped.input, shipped.task, code))
    expected = samples * (code / 255) ** 2
    assert np.std(output - expected) < 0.1 * np.std(expected)


def test_output_does_not_depend_on_chunks(shipped):
    chunks = np.split(NOISE, [0, 1, 127, 128, 700])
    expected = synthesise_samples(shipped, NOISE)
    assert len(expected) == 46 * 128
    assert np.array_equal(np.concatenate(list(synthesise_chunks(shipped, chunks))), expected)
    audio = Audio("chunks", lambda: iter(chunks), len(NOISE))
    aligned = denoise_audio(audio, shipped).read_samples()
    assert np.array_equal(aligned[: len(expected) - 288], expected[288:])


def test_codes_are_those_of_golden_run(shipped):
    samples = NOISE[: 40 * 128] >> 4
    steps = golden.run(shipped, compute_frames(shipped.input, samples))
    codes = np.array([step.outputs[-1].ravel() for step in steps])
    expected = Synthesiser(shipped.input, shipped.task).apply_codes(samples, codes)
    assert np.array_equal(synthesise_samples(shipped, samples), expected)


@pytest.mark.parametrize("length", [1, 96, 97, 128, 289, 4097])
def test_output_has_input_length(shipped, length):
    assert len(denoise_samples(NOISE[:length], shipped)) == length


def test_output_is_silent_after_input_ends(shipped):
    assert not denoise_samples(np.zeros(1000, np.int16), shipped).any()
    assert abs(denoise_samples(np.pad(NOISE, (0, 4000)), shipped)[-1000:]).max() <= 1


def test_shipped_network_is_within_limits(shipped):
    assert sum(layer.weights.size for layer in shipped.layers) <= 100_000
    assert shipped.task.compute_delay_ms(shipped.input) == 31


def test_shipped_network_improves_real_speech(shipped, data):
    """The pack holds the test pairs in turn: a clean recording, then its noisy one."""
    pack = data / "speech/packed/voicebank.flac"
    lengths = map(int, pack.with_suffix(".txt").read_text().split()[:20:2])
    with soundfile.SoundFile(pack) as sound:
        recordings = [sound.read(length, "int16") for length in lengths]
    gains = [
        np.subtract(
            astuple(measure_quality(clean, denoise_samples(noisy, shipped))),
            astuple(measure_quality(clean, noisy)),
        )
        for clean, noisy in batched(recordings, 2, strict=True)
    ]
    pesq_gain, stoi_gain, si_sdr_gain_db = np.mean(gains, 0)
    assert pesq_gain > 0.5 and stoi_gain > 0 and si_sdr_gain_db > 3


def test_network_file_keeps_settings(tmp_path):
    save_network(make_constant_network(SMALL_ENCODER, SMALL_TASK, 9), path := tmp_path / "network")
    network = load_network(path)
    assert (network.input, network.task) == (SMALL_ENCODER, SMALL_TASK)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"input": replace(SMALL_ENCODER, hop=10)}, "power of two"),
        ({"task": Denoising(11, (0, 5), (1, 1))}, "each of the 3 bands"),
        ({"classes": ("a",)}, "no classes"),
    ],
)
def test_inconsistent_network_is_rejected(changes, message):
    with pytest.raises(InputError, match=message):
        replace(make_constant_network(SMALL_ENCODER, SMALL_TASK, 9), **changes)


def test_codes_beyond_eight_bits_and_taps_beyond_delay_are_rejected():
    network = make_constant_network(SMALL_ENCODER, SMALL_TASK, 9)
    with pytest.raises(InputError, match="within 0 to 255"):
        replace(network, layers=(replace(network.layers[0], high=256),))
    with pytest.raises(InputError, match="taps must be a whole number from 0 to 11"):
        replace(SMALL_TASK, taps=(0, 5, 12))
