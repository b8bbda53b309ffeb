"""Audio files of any rate, width and channel count give the samples of a clean file."""

import os
import tracemalloc

import numpy as np
import pytest
import soundfile

from tritwave_sw.audio import Audio, is_audio_file, read_audio
from tritwave_sw.audio.write import write_audio
from tritwave_sw.errors import InputError


def make_signal(rate=16_000, seconds=0.4):
    """Two tones under a Hann window, which is band-limited at every tested rate."""
    time = np.arange(round(rate * seconds)) / rate
    tones = 0.3 * np.sin(2 * np.pi * 440 * time) + 0.1 * np.sin(2 * np.pi * 2500 * time)
    return tones * np.sin(np.pi * time / seconds) ** 2


def write_and_read(tmp_path, signal, rate=16_000, subtype="FLOAT", name="sound.wav"):
    soundfile.write(tmp_path / name, signal, rate, subtype)
    return read_audio(tmp_path / name)


def get_error(audio, expected=None):
    """Return the largest difference from the clean signal, in 16-bit steps."""
    samples = audio.read_samples()
    assert samples.dtype == np.int16 and len(samples) == audio.sample_count
    return np.abs(samples - 32768 * (make_signal() if expected is None else expected)).max()


def test_clean_file_is_read_unchanged(tmp_path):
    samples = np.array([0, 32767, -32768, 5, -1, 0], np.int16)
    audio = write_and_read(tmp_path, samples, subtype="PCM_16")
    assert audio.read_samples().tolist() == samples.tolist()
    assert audio.notes == ()


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "tolerance"),
    [
        ("a.wav", 8_000, "PCM_16", 3),
        ("a.wav", 44_100, "PCM_24", 1),
        ("a.wav", 96_000, "PCM_32", 1),
        ("a.wav", 22_050, "DOUBLE", 1),
        ("a.wav", 16_000, "PCM_U8", 257),
        ("a.wav", 16_000, "ULAW", 300),
        ("a.flac", 48_000, "PCM_24", 1),
        ("a.aiff", 11_025, "PCM_16", 3),
        ("a.ogg", 48_000, "OPUS", 1500),
        ("a.mp3", 44_100, "MPEG_LAYER_III", 1500),
    ],
)
def test_rates_and_widths(tmp_path, name, rate, subtype, tolerance):
    audio = write_and_read(tmp_path, make_signal(rate), rate, subtype, name)
    assert get_error(audio) <= tolerance
    assert (audio.source.sample_rate, audio.source.encoding) == (rate, subtype)
    assert is_audio_file((tmp_path / name).rename(tmp_path / "unnamed.mp3"))


@pytest.mark.parametrize(
    "gains", [(1, 1), (1, 0), (0, 1), (1, -1), (0.3, 1), (0, 0, 1, 0, 0, 0), (1, 1, 0, -1)]
)
def test_channel_layouts(tmp_path, gains):
    noise = np.random.default_rng(0).normal(0, 1e-3, (6400, len(gains))) * np.equal(gains, 0)
    assert get_error(write_and_read(tmp_path, np.outer(make_signal(), gains) + noise)) <= 1


def test_different_sources_on_two_channels_are_both_kept(tmp_path):
    first, second = np.pad(make_signal(), (0, 6400)), np.pad(make_signal(), (6400, 0))
    audio = write_and_read(tmp_path, np.stack([first, second], 1))
    assert get_error(audio, (first + second) / np.sqrt(2)) <= 1


def test_offset_is_removed_and_does_not_count_as_signal(tmp_path):
    signal = np.stack([np.full(19_200, -0.5), make_signal(48_000) + 0.25], 1)
    audio = write_and_read(tmp_path, signal, 48_000)
    assert get_error(audio) <= 1
    assert "a DC offset of 25.0% of full scale is removed" in audio.notes


@pytest.mark.parametrize("scale", [2**15, 2**23, 2**31])
def test_float_file_with_integer_values(tmp_path, scale):
    assert get_error(write_and_read(tmp_path, make_signal() * scale)) <= 1


def test_float_file_above_full_scale_is_not_clipped(tmp_path):
    signal = make_signal() * 5
    assert get_error(write_and_read(tmp_path, signal), signal / np.abs(signal).max()) <= 1


def test_silent_stereo_file(tmp_path):
    assert get_error(write_and_read(tmp_path, np.zeros((50, 2))), np.zeros(50)) == 0


@pytest.mark.parametrize("name", ["no_suffix", "wrong.raw", "wrong.mp3"])
def test_format_is_selected_by_content(tmp_path, name):
    soundfile.write(tmp_path / "a.flac", make_signal(), 16_000)
    path = (tmp_path / "a.flac").rename(tmp_path / name)
    assert is_audio_file(path) and get_error(read_audio(path)) <= 1


def test_event_table_is_not_audio(tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y,p\n")
    assert not is_audio_file(tmp_path / "a.csv") and not is_audio_file(tmp_path / "missing")


@pytest.mark.parametrize("length", [1, 2, 3, 1001, 131_073])
@pytest.mark.parametrize("rate", [11_025, 32_000])
def test_sample_count_matches_the_resampler(tmp_path, length, rate):
    audio = write_and_read(tmp_path, np.zeros(length), rate)
    assert len(audio.read_samples()) == audio.sample_count


def test_mp3_does_not_depend_on_block_boundaries(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("tritwave_sw.audio.decoder._BLOCK_VALUES", 1000)
    noise = np.random.default_rng(0).normal(0, 0.1, 16_000)
    audio = write_and_read(tmp_path, noise, subtype="MPEG_LAYER_III", name="a.mp3")
    assert get_error(audio, soundfile.read(tmp_path / "a.mp3")[0]) <= 1
    assert not capfd.readouterr().err


def overwrite_bytes(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def test_flac_without_sample_count(tmp_path):
    soundfile.write(path := tmp_path / "a.flac", make_signal(), 16_000)
    overwrite_bytes(path, 22, bytes(4))  # as when an encoder writes to a pipe
    assert get_error(read_audio(path)) <= 1


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_joined_files_are_refused(tmp_path, name):
    soundfile.write(
        path := tmp_path / name, np.random.default_rng(0).normal(0, 0.1, 32_000), 16_000
    )
    path.write_bytes(2 * path.read_bytes())
    with pytest.raises(InputError, match=r"decoding ends after 2\.00 s"):
        read_audio(path)


@pytest.mark.parametrize("data_size", [0, 3200])
def test_wav_with_stale_header_is_refused(tmp_path, data_size):
    soundfile.write(path := tmp_path / "a.wav", make_signal(), 16_000)
    overwrite_bytes(path, 4, (data_size + 38).to_bytes(4, "little"))
    overwrite_bytes(path, 40, data_size.to_bytes(4, "little"))
    with pytest.raises(InputError, match="the header's length is missing or too short"):
        read_audio(path)


def test_wav_with_trailing_metadata(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", make_signal(), 16_000)
    path.write_bytes(path.read_bytes() + b"iXML" + (9000).to_bytes(4, "little") + bytes(9000))
    overwrite_bytes(path, 4, (path.stat().st_size - 8).to_bytes(4, "little"))
    assert get_error(read_audio(path)) <= 1


def test_truncation_is_noted_unless_the_size_is_a_placeholder(tmp_path):
    soundfile.write(path := tmp_path / "a.wav", make_signal(), 16_000)
    os.truncate(path, 1044)
    assert read_audio(path).notes == ("the file is truncated: it has 1,000 of 12,800 data bytes",)
    overwrite_bytes(path, 40, b"\xff" * 4)
    assert read_audio(path).notes == ()


def test_16_bit_values_in_32_bit_file_are_noted(tmp_path):
    audio = write_and_read(tmp_path, np.int32([0, 2**14, -(2**14)]), subtype="PCM_32")
    assert audio.notes == ("the peak is -102 dBFS, so every 16-bit sample is zero",)


@pytest.mark.parametrize("samples", [np.zeros(9), np.zeros((9, 2), np.int16), [1, 2]])
def test_array_must_be_mono_int16(samples):
    with pytest.raises(InputError, match="must be an int16 array of rank 1"):
        Audio.from_samples(samples)


def test_audio_can_be_written_to_its_source_file(tmp_path):
    write_audio(write_and_read(tmp_path, make_signal(48_000), 48_000), tmp_path / "sound.wav")
    assert get_error(read_audio(tmp_path / "sound.wav")) <= 1


def test_long_file_is_streamed(tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros(5_000_000, np.int16), 16_000)
    tracemalloc.start()
    sample_count = sum(map(len, read_audio(tmp_path / "long.wav").chunks()))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sample_count == 5_000_000 and peak_bytes < 8_000_000


@pytest.mark.parametrize(
    ("create_file", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "Is a directory"),
        (os.mkfifo, "not a pipe"),
        (lambda path: path.touch(), "the file is empty"),
        (lambda path: path.write_text("some text " * 9), "cannot be decoded as audio"),
        (lambda path: soundfile.write(path, [], 16_000), "contains no samples"),
        (lambda path: soundfile.write(path, [0.0], 16), "sample rate is 16 Hz"),
        (lambda path: soundfile.write(path, [0, np.nan], 16_000, "FLOAT"), "sample 1 .* is nan"),
    ],
)
def test_invalid_files(tmp_path, create_file, message):
    create_file(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=f"bad.wav: .*{message}"):
        read_audio(tmp_path / "bad.wav")
