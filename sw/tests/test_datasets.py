"""Data set layouts, their splits, and IBM's label files."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.datasets import (
    LabelledClip,
    find_class_index,
    open_dataset,
    open_example_recording,
)
from tritwave_sw.datasets.label_file import Span, read_labels
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events
from tritwave_sw.events.simulator import CLASSES
from tritwave_sw.events.writers import WRITERS, generate_random_events

HEADINGS = "class,startTime_usec,endTime_usec\n"
EVENTS = generate_random_events(200_000, 20)  # several chunks
# Class 1 is missing, 5 is listed before 4, 8 comes twice, and 9 and 10 overlap.
SECONDS = [(5, 3, 4), (4, 1, 2), (8, 5, 9), (8, 9, 10), (9, 11, 16), (10, 15, 19)]
ROWS = [(label, start * 10**6, end * 10**6) for label, start, end in SECONDS]


def write_trial(directory, name, rows=ROWS):
    directory.mkdir(exist_ok=True)
    WRITERS["aedat3.aedat"](directory / f"{name}.aedat", EVENTS)
    text = HEADINGS + "".join("{},{},{}\n".format(*row) for row in rows)
    (directory / f"{name}_labels.csv").write_text(text)


def touch(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def list_subjects(clips):
    return sorted({clip.person for clip in clips})


@pytest.mark.parametrize("order", [list, reversed])
def test_ibm_clips_are_exact_in_any_order(tmp_path, order):
    write_trial(tmp_path / "DvsGesture", "user01_led")
    rows = sorted(ROWS, key=lambda row: row[1])
    clips = list(zip(open_dataset(tmp_path).clips, rows, strict=True))
    for clip, (label, start, end) in order(clips):
        recording = clip.open()
        assert (clip.label, recording.start_us) == (CLASSES[label - 1], start)
        expected = EVENTS[(EVENTS.t >= start) & (EVENTS.t < end)]
        np.testing.assert_equal(vars(Events.join(recording.chunks())), vars(expected))


def test_ibm_split_follows_trial_lists_or_user_numbers(tmp_path):
    for name in ("user02_lab", "user23_led", "user24_led"):
        write_trial(tmp_path, name)
    assert list_subjects(open_dataset(tmp_path).test) == ["user24"]
    (tmp_path / "trials_to_test.txt").write_text("user02_lab.aedat\r\n\r\n", "utf-8-sig")
    data = open_dataset(tmp_path)
    assert (list_subjects(data.train), list_subjects(data.test)) == (
        ["user23", "user24"],
        ["user02"],
    )
    (tmp_path / "trials_to_train.txt").write_text("user02_lab.aedat\n")
    with pytest.raises(InputError, match="user02 is among the trials to train on and those"):
        open_dataset(tmp_path)


@pytest.mark.parametrize("missing_name", ["user02_led.aedat", "user02_led_labels.csv"])
def test_missing_ibm_file_is_refused(tmp_path, missing_name):
    write_trial(tmp_path, "user01_led")
    write_trial(tmp_path, "user02_led")
    (tmp_path / missing_name).unlink()
    with pytest.raises(InputError, match=f"{missing_name} is missing"):
        open_dataset(tmp_path)


def test_a_label_past_the_end_of_its_recording_is_refused(tmp_path):
    write_trial(tmp_path, "user01_led", [(1, 18_000_000, 25_000_000)])
    with pytest.raises(InputError, match="ends before its label does"):
        open_dataset(tmp_path).clips[0].open()


def test_the_real_label_files_keep_every_row(data):
    paths = sorted((data / "gesture_labels").glob("*_labels.csv"))
    assert len(paths) == 6
    for path in paths:
        labels = sorted(span.label + 1 for span in read_labels(path, 11))
        assert labels == sorted([*range(1 + ("user02_lab_" in path.name), 12), 8])


@pytest.mark.parametrize(
    "text",
    [
        "2,1500000,2000000\n",
        '\ufeffClass;Start;End;\r\n"2";1.500.000;2.000.000;\r\n;;;\r\n',
        "end (s),note,label,start (s)\n2,good,2,1.5\n",
    ],
)
def test_label_file_dialects(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    assert read_labels(tmp_path / "labels.csv", 11) == [Span(1_500_000, 2_000_000, 1)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,1,2", "classes count from 1 to 11, but one is 0"),
        ("1,5,5", "runs from 5 to 5"),
        ("1,0.5,2.5", "integer microseconds"),
        ("", "labels no clips"),
    ],
)
def test_wrong_labels_are_refused(tmp_path, rows, message):
    (tmp_path / "labels.csv").write_text(HEADINGS + rows)
    with pytest.raises(InputError, match=f"labels.csv: .*{message}"):
        read_labels(tmp_path / "labels.csv", 11)


def test_tonic_labels_and_time_unit(tmp_path):
    names = ["ibmGestureTrain/user01_led/10.npy", "ibmGestureTest/user24_led/0.npy"]
    touch(tmp_path, *names)
    for name in names:
        np.save(tmp_path / name, np.array([[9, 4, 1, 2], [5, 7, 0, 30], [6, 2, 1, 41.0]]))
    data = open_dataset(tmp_path)
    actual = [(clip.label, clip.person) for clip in (*data.train, *data.test)]
    assert actual == [("other_gestures", "user01"), ("hand_clapping", "user24")]
    assert Events.join(data.test[0].open().chunks()).t.tolist() == [2000, 30_000, 41_000]
    assert len(open_dataset(tmp_path / "ibmGestureTest").test) == 1
    touch(tmp_path, "ibmGestureTest/user24_led/11.npy")
    with pytest.raises(InputError, match="name must be a class index"):
        open_dataset(tmp_path)


def test_spikingjelly_class_numbers_map_to_names(tmp_path):
    for number in range(11):
        touch(tmp_path, f"train/{number}/user01_led_0.npz", f"test/{number}/user24_led_0.npz")
    data = open_dataset(tmp_path)
    assert (data.classes, list_subjects(data.test), data.has_own_split) == (
        CLASSES,
        ["user24"],
        True,
    )
    touch(tmp_path, "test/0/user01_lab_0.npz")
    with pytest.raises(InputError, match="user01 is in both"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "train_parts", "test_part"),
    [
        ("{part}/{label}/a.csv", ["train"], "val"),
        ("{part}/{label}/a.csv", ["Training"], "Validation"),
        ("{part}/{label}/a.csv", ["train_set"], "dvs-test"),
        ("{part}/{label}/a.csv", ["train", "valid"], "test"),
        ("{label}/{part}/a.csv", ["train"], "test"),
        ("archive/{part}/{label}/a.csv", ["Train"], "Test"),
        ("{part}/{label}/a.csv", ["train/user01"], "test/user02"),
        ("{part}/{label}/a.csv", ["user01", "user02_led"], "User_10"),
        ("{part}/{label}/a.csv", ["S1", "S2"], "S10"),
        ("{part}/day1/{label}/a.csv", ["subject1"], "subject2"),
        ("train/{part}/{label}/a.csv", ["p01"], "p02"),
        ("{part}/{label}/a.csv", ["session1"], "session2"),
        ("{label}/{part}/a.csv", ["alice"], "bob"),
    ],
)
def test_splits_and_subjects_are_not_classes(tmp_path, pattern, train_parts, test_part):
    labels = "Background", "clap", "wave"

    def make_paths(*parts):
        return {str(tmp_path / pattern.format(part=p, label=c)) for p in parts for c in labels}

    touch(tmp_path, *make_paths(*train_parts, test_part))
    data = open_dataset(tmp_path)
    assert data.classes == labels
    assert {clip.name for clip in data.train} == make_paths(*train_parts)
    assert {clip.name for clip in data.test} == make_paths(test_part)
    assert all(f"/{clip.label}/" in clip.name for clip in data.clips)
    assert ("validation" in "".join(data.notes)) == ("valid" in train_parts)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train/a.csv val/a.csv", "in no class directory"),
        ("user01/wave.csv user02/wave.csv", "in no class directory"),
        ("train/user01_led/0.npy test/user24_led/0.npy", "in no class directory"),
        ("alice/wave/a.csv alice/up/a.csv bob/wave/a.csv", "seems to be a subject"),
        ("train/up/a.csv unseen/up/a.csv", "in no split"),
        ("up/a.csv down/a.csv test/up/a.csv", "in no split"),
        ("train/up/user1.csv val/up/user01.csv", "user01 is in both"),
        ("train/up/user2.csv val/up/user1.csv test/up/user1.csv", "user01 is in both"),
        ("train/s1/up/a.csv test/S01/up/a.csv", "s01 is in both"),
        ("ibmGestureTrain/user01_led/0.npy ibmGestureTest/user01_lab/0.npy", "user01 is in both"),
        ("ibmGestureTrain/alice/0.npy ibmGestureTest/alice/1.npy", "alice is in both"),
    ],
)
def test_ambiguous_or_leaking_layout_is_refused(tmp_path, names, message):
    touch(tmp_path, *names.split())
    with pytest.raises(InputError, match=message):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("car/a.csv train/a.csv", ("car", "train")),
        ("valid/a.csv invalid/a.csv", ("invalid", "valid")),
        ("wave/user01/led/a.csv", ("wave",)),
        ("s1/a.csv s2/a.csv", ("s1", "s2")),
        ("train/Left_Wave/a.csv test/left-wave/a.csv", ("left-wave",)),
        ("A/a.csv a/a.csv", ("A", "a")),
        ("train/up/a.csv test/up/a.csv background/a.csv", ("up",)),
    ],
)
def test_class_names(tmp_path, names, classes):
    touch(tmp_path, *names.split())
    assert open_dataset(tmp_path).classes == classes


def test_directory_beside_the_splits_is_reported(tmp_path):
    touch(tmp_path, "train/up/a.csv", "test/up/a.csv", "spare/up/a.csv")
    assert "spare" in open_dataset(tmp_path).notes[0]


def test_class_directories_are_split_by_subject(tmp_path):
    touch(tmp_path, *(f"{c}/User_{n}/take.CSV" for c in ("up", "down") for n in (1, 2, 9, 10)))
    assert list_subjects(open_dataset(tmp_path).test) == ["user10"]
    data = open_dataset(tmp_path, held_out=2)
    assert (list_subjects(data.train), len(data.test)) == (["user01", "user02"], 4)


def test_last_files_are_held_out_without_subjects(tmp_path):
    touch(tmp_path, *(f"{c}/{n}.bin" for c in "ab" for n in range(1, 11)))
    touch(tmp_path, "a/.DS_Store", "__MACOSX/a/1.bin", "a/README.txt")
    data = open_dataset(tmp_path)
    test_names = [clip.name.removeprefix(f"{tmp_path}/") for clip in data.test]
    assert test_names == ["a/9.bin", "a/10.bin", "b/9.bin", "b/10.bin"]
    assert (data.classes, len(data.train)) == (("a", "b"), 16)
    assert "README.txt" in data.notes[0]
    assert not open_dataset(tmp_path, held_out=0).test


def test_invalid_arguments_are_refused(tmp_path):
    touch(tmp_path, "loose.csv")
    with pytest.raises(InputError, match="no labelled recordings"):
        open_dataset(tmp_path)
    with pytest.raises(InputError, match="no such directory"):
        open_dataset(tmp_path / "loose.csv")
    with pytest.raises(InputError, match="a fraction below 1 or an integer count"):
        open_dataset(tmp_path, held_out=1.5)


def test_labels_match_classes_by_name():
    clip = LabelledClip("a clip", "Left Hand-wave", None, None)
    assert find_class_index(CLASSES, clip) == CLASSES.index("left_hand_wave")
    with pytest.raises(InputError, match="did you mean `arm_roll`"):
        find_class_index(CLASSES, replace(clip, label="arm_rolls"))


def test_example_prefers_a_real_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRITWAVE_DATA", str(tmp_path))
    assert "a simulated" in open_example_recording()[1]
    write_trial(tmp_path / "DvsGesture", "user24_led")
    (tmp_path / "data").mkdir()
    (tmp_path / "DvsGesture").rename(tmp_path / "data/DvsGesture")
    assert open_example_recording()[1] == "a real recording of right_arm_clockwise"
