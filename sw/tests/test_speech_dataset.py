"""The layouts of spoken words, and of clean and noisy pairs."""

import pytest

from tritwave_sw.datasets.audio_pairs import open_pairs
from tritwave_sw.datasets.speech import describe_unknown_words, holds_audio, open_speech_dataset
from tritwave_sw.errors import InputError

CLASSES = "yes", "unknown", "silence"


def create_files(root, names):
    for name in names.split():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def get_names(clips):
    return [f"{clip.word}/{clip.path.name[0]}" for clip in clips]


@pytest.fixture
def full_set(tmp_path):
    root = tmp_path / "speech_commands_v0.02"
    create_files(root, "yes/a_nohash_0.wav yes/b_nohash_0.wav yes/c_nohash_0.flac README.md")
    create_files(root, "bed/a_nohash_0.wav bed/d_nohash_1.wav on/a_nohash_0.wav on/c_nohash_0.wav")
    create_files(root, "_background_noise_/pink.wav _background_noise_/README.md")
    (root / "validation_list.txt").write_text("\ufeffyes\\b_nohash_0.wav\r\n\r\n")
    (root / "testing_list.txt").write_text("yes/c_nohash_0.wav\non/c_nohash_0.wav\n")
    return root


def test_lists_select_the_splits(full_set):
    data = open_speech_dataset(full_set).drop_optional_keywords(CLASSES)
    assert get_names(data.train) == ["bed/a", "bed/d", "yes/a"]
    assert (get_names(data.validation), get_names(data.test)) == (["yes/b"], ["yes/c"])
    assert [path.name for path in data.noise_paths] == ["pink.wav"]
    assert [clip.get_class_index(CLASSES) for clip in data.train] == [1, 1, 0]
    assert get_names(open_speech_dataset(full_set).drop_optional_keywords(["on"]).test)[0] == "on/c"
    assert holds_audio(full_set)
    with pytest.raises(InputError, match="its own split"):
        open_speech_dataset(full_set, held_out=0.5)


def test_test_set_replaces_the_test_list_and_excludes_its_speakers(full_set, tmp_path):
    create_files(tmp_path / "test", "_silence_/1.wav _unknown_/dog_d_nohash_0.wav off/e.wav")
    data = open_speech_dataset(tmp_path).drop_optional_keywords(CLASSES)
    assert [clip.get_class_index(CLASSES) for clip in data.test] == [2, 1]
    assert get_names(data.train) == ["bed/a", "yes/a"]
    assert len(open_speech_dataset(tmp_path / "test").test) == 3


def test_class_directories_keep_on_and_hold_out_files(tmp_path):
    create_files(tmp_path, "on/1.wav on/2.mp3 background/1.wav background/2.wav")
    data = open_speech_dataset(tmp_path).drop_optional_keywords(CLASSES)
    assert (data.words, get_names(data.test)) == (("on",), ["background/2", "on/2"])


def test_class_directories_hold_out_named_speakers(tmp_path):
    create_files(tmp_path, "yes/a_nohash_0.wav yes/b_nohash_0.wav silence/1.wav silence/2.wav")
    create_files(tmp_path, "bed/b_nohash_0.wav bed/c_nohash_0.wav bed/c_nohash_1.wav")
    data = open_speech_dataset(tmp_path, held_out=1)
    assert sorted(get_names(data.test)) == ["bed/c", "bed/c", "silence/2"]
    assert describe_unknown_words(CLASSES, data.train) == ("counted as `unknown`: bed",)


@pytest.mark.parametrize("test_names", [[], ["yes/c"]])
def test_validation_directory_is_the_validation_split(tmp_path, test_names):
    create_files(tmp_path, "train/yes/a.wav val/yes/b.wav" + " test/yes/c.wav" * len(test_names))
    data = open_speech_dataset(tmp_path)
    splits = data.train, data.validation, data.test
    assert [*map(get_names, splits)] == [["yes/a"], ["yes/b"], test_names] and not data.notes


@pytest.mark.parametrize("name", ["a.wav", "yes/a.m4a"])
def test_audio_without_readable_classes_is_refused(tmp_path, name):
    create_files(tmp_path, name)
    assert holds_audio(tmp_path)
    with pytest.raises(InputError, match="no labelled audio"):
        open_speech_dataset(tmp_path)


@pytest.mark.parametrize(
    ("clean", "noisy", "is_test"),
    [
        ("Clean", "Noisy", False),
        ("clean_latest", "noisy_latest", False),
        ("test_clean", "test_noisy", True),
        ("CleanTest", "NoisyTest", True),
        ("Testing/clean", "Testing/noisy", True),
    ],
)
def test_pair_directory_names(tmp_path, clean, noisy, is_test):
    create_files(tmp_path, f"{clean}/a.wav {noisy}/a.wav {noisy}/.checkpoints/a.wav")
    pairs = open_pairs(tmp_path)
    assert (len(pairs.train), len(pairs.test)) == (not is_test, is_test)


def test_last_speakers_of_pairs_are_held_out(tmp_path):
    create_files(tmp_path, "clean/p9_1.wav noisy/p9_1.wav clean/p10_1.wav noisy/p10_1.wav")
    pairs = open_pairs(tmp_path)
    assert [pair.speaker for pair in pairs.hold_out_speakers(1).test] == ["p10"]
    for amount in (-1, 1.5, float("nan")):
        with pytest.raises(InputError, match="held_out must be"):
            pairs.hold_out_speakers(amount)


def test_event_directory_with_a_sound_file_is_not_audio(tmp_path):
    create_files(tmp_path, "wave/1.csv wave/1.wav wave/2.csv")
    assert not holds_audio(tmp_path)
