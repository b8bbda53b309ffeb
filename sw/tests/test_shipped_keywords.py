"""The shipped network `keywords`, on clips of Speech Commands' test set."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from tritwave_sw.audio import Audio, read_audio
from tritwave_sw.audio.clip import open_audio_clip
from tritwave_sw.datasets.speech import SpokenClip
from tritwave_sw.evaluation.keywords import evaluate_keywords, measure_keyword_stream
from tritwave_sw.ir.cost import count_macs, count_storage
from tritwave_sw.network_file import load_network
from tritwave_sw.reference.decision import summarise_decisions

NETWORK = load_network("keywords")
KEYWORDS = NETWORK.rejection.wake_classes


@pytest.fixture(scope="module")
def clips(data, tmp_path_factory):
    """Every 20th clip of the packed test set, as a file."""
    directory, selected, start = tmp_path_factory.mktemp("clips"), [], 0
    lines = (data / "speech/packed/test_0.txt").read_text().splitlines()
    with soundfile.SoundFile(data / "speech/packed/test_0.flac") as pack:
        for index, (length, name) in enumerate(map(str.split, lines)):
            if index % 20 == 0 and (word := Path(name).parent.name) not in ("on", "off"):
                pack.seek(start)
                soundfile.write(directory / f"{index}.wav", pack.read(int(length), "int16"), 16_000)
                selected.append(SpokenClip(directory / f"{index}.wav", word))
            start += int(length)
    return selected


def classify_audio(audio):
    result = summarise_decisions(open_audio_clip(audio, NETWORK).golden_decisions())
    return None if result.label is None else NETWORK.classes[result.label], result.wakeup_count


def test_size_and_work_are_within_their_budgets():
    assert sum(count_storage(NETWORK.graph)) <= 26_000
    assert sum(map(count_macs, NETWORK.graph.nodes)) * NETWORK.input.fps <= 10e6


def test_clip_accuracy(clips):
    assert evaluate_keywords(NETWORK, clips)["clip_accuracy"] >= 0.92


def test_stream_detection_rate(clips):
    stream = measure_keyword_stream(NETWORK, clips)
    assert stream["detected"] >= 0.85 * stream["keywords"] > 60
    assert stream["other_wakeups"] <= 0.08 * stream["keywords"]


def test_repeated_word_raises_two_interrupts(clips):
    keyword_clips = [clip for clip in clips if clip.word in KEYWORDS]
    correct_count = sum(
        classify_audio(Audio.from_samples(np.tile(read_audio(clip.path).read_samples(), 2)))
        == (clip.word, 2)
        for clip in keyword_clips
    )
    assert correct_count >= 0.85 * len(keyword_clips) > 20


def test_quiet_stereo_copy_at_another_rate_mostly_gives_the_same_result(clips, tmp_path):
    same_count, selected = 0, clips[::4]
    for clip in selected:
        signal = soxr.resample(soundfile.read(clip.path)[0], 16_000, 44_100) / 4 + 0.1
        soundfile.write(tmp_path / "copy.wav", np.outer(signal, [0, 1]), 44_100, "FLOAT")
        copy, original = read_audio(tmp_path / "copy.wav"), read_audio(clip.path)
        same_count += classify_audio(copy) == classify_audio(original)
    assert same_count >= 0.9 * len(selected)


@pytest.mark.parametrize("deviation", [0, 30, 3000])
def test_white_noise_is_silence(deviation):
    samples = np.random.default_rng(0).normal(0, deviation, 320_000).astype(np.int16)
    assert classify_audio(Audio.from_samples(samples)) == (None, 0)
