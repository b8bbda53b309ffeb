"""The filter bank against its documented arithmetic and its transfer function."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.ir.audio import AudioInput, design_mel_bands, design_section
from tritwave_sw.ir.filter_bounds import compute_word_widths
from tritwave_sw.ir.synthesis_design import compute_responses
from tritwave_sw.reference.filter_bank import (
    FilterBank,
    compute_frames,
    compute_levels,
    stream_frames,
)

ENCODER = AudioInput(design_mel_bands())
NOISE = np.random.default_rng(0).integers(-32768, 32768, 4000, np.int16)


def run_band(band, samples, fraction_bits):
    """Return the last section's y, and every value of each kind, in Python's integers."""
    signal = [int(sample) << fraction_bits for sample in samples]
    words = {"v": [], "u": [], "y": signal.copy(), "operand": []}
    for damping, tuning, shift in band:
        v = u = 0
        for time, x in enumerate(signal):
            words["operand"] += [x - v, (u << 2) >> shift]
            p = damping * (x - v)
            away_from_zero = -(-p // 256) if p > 0 else p // 256
            next_v = v + away_from_zero - tuning * ((u << 2) >> shift) // 256
            signal[time], v, u = (v + next_v) // 2, next_v, u + next_v
            words["v"].append(v)
            words["u"].append(u)
        words["y"] += signal
    return signal, words


def count_signed_bits(values):
    return max(max(values), ~min(values)).bit_length() + 1


@pytest.mark.parametrize(("section_count", "fraction_bits"), [(1, 0), (2, 2), (4, 8)])
def test_sums_follow_documented_arithmetic(section_count, fraction_bits):
    encoder = AudioInput(design_mel_bands(5, section_count, overlap=0.5), 100, fraction_bits)
    outputs = [run_band(band, NOISE[:600], fraction_bits)[0] for band in encoder.bands]
    expected = np.abs(outputs).reshape(5, 6, 100).sum(2).T
    assert np.array_equal(FilterBank(encoder).compute_sums(NOISE[:650]), expected)


def test_level_is_leading_one_index_and_following_bits():
    encoder = replace(ENCODER, offset=0, high=255)
    sums = np.array([0, 1, 2, 3, 8, 15, 16, 0b1011_1111, 2**30 - 1, 2**40])
    assert compute_levels(encoder, sums).tolist() == [0, 0, 8, 12, 24, 31, 32, 59, 239, 255]
    signed = replace(ENCODER, log_bits=0, offset=5, low=-2, high=2)
    assert compute_levels(signed, 1 << np.arange(2, 9)).tolist() == [-2, -2, -1, 0, 1, 2, 2]


def test_frames_do_not_depend_on_chunks():
    chunks = np.split(NOISE, [0, 1, 319, 320, 2000])
    assert np.array_equal(list(stream_frames(ENCODER, chunks)), compute_frames(ENCODER, NOISE))
    assert compute_frames(ENCODER, NOISE[:319]).shape == (0, 24, 1, 1)


@pytest.mark.parametrize("frequency_hz", [100, 1000, 6500])
def test_tone_follows_transfer_function(frequency_hz):
    tone = (20_000 * np.sin(2 * np.pi * frequency_hz / 16_000 * np.arange(6400))).astype(np.int16)
    gains = FilterBank(ENCODER).compute_sums(tone)[-1] / (320 * 4 * 20_000 * 2 / np.pi)
    expected = np.abs(compute_responses(ENCODER, np.array([frequency_hz])))[:, 0]
    assert gains == pytest.approx(expected, rel=0.03, abs=3e-4)


@pytest.mark.parametrize(("centre_hz", "bandwidth_hz"), [(100, 100), (1000, 200), (6000, 800)])
def test_designed_section_has_requested_centre_and_bandwidth(centre_hz, bandwidth_hz):
    encoder = AudioInput(((design_section(centre_hz, bandwidth_hz),),))
    gains = np.abs(compute_responses(encoder, np.arange(8000))[0])
    assert (gains.max(), gains.argmax()) == pytest.approx((1, centre_hz), rel=0.005)
    assert (gains > 0.5**0.5).sum() == pytest.approx(bandwidth_hz, rel=0.05)


@pytest.mark.parametrize("band", [ENCODER.bands[0], ENCODER.bands[12], ENCODER.bands[-1]])
def test_worst_case_inputs_fit_word_widths_within_one_bit(band):
    """The worst input for a word has the signs of that word's reversed impulse response."""
    widths, length = compute_word_widths(AudioInput((band,))), 800
    _, responses = run_band(band, [32767] + [0] * (length - 1), 16)
    for name, response in responses.items():
        series = np.reshape(response, (-1, length, 2 if name == "operand" else 1))
        inputs = np.where(series.transpose(0, 2, 1).reshape(-1, length) > 0, 32767, -32768)
        bits = max(count_signed_bits(run_band(band, x[::-1], 2)[1][name]) for x in inputs)
        assert getattr(widths, name) - 1 <= bits <= getattr(widths, name), name


@pytest.mark.parametrize("attenuation_bits", range(0, 15, 2))
def test_levels_fall_to_lowest_in_silence(attenuation_bits):
    samples = np.pad(NOISE >> attenuation_bits, (0, 3200))
    assert not compute_frames(ENCODER, samples)[-3:].any()


def test_activity_sums_excess_levels():
    encoder = replace(ENCODER, low=-121, activity_level=-10)
    assert encoder.measure_activity(np.array([-121, -10, -9, 121], np.int8)) == 132


@pytest.mark.parametrize(
    ("bands", "message"),
    [
        ((), "the band count"),
        (((),), "section count"),
        ((((10, 198, 11),), ((10, 198, 11),) * 2), "same number of sections"),
        ((((10, 198),),), r"\(damping, tuning, shift\)"),
        ((((0, 198, 11),),), "damping"),
        ((((200, 255, 0),),), "a pole of radius 2.6841"),
        ((((255, 1, 15),),), "a pole of radius 1.0000"),
    ],
)
def test_invalid_bands_are_rejected(bands, message):
    with pytest.raises(InputError, match=message):
        AudioInput(bands)


def test_float_samples_are_rejected():
    with pytest.raises(InputError, match="int16"):
        compute_frames(ENCODER, np.zeros(320))
