"""IBM's layout of DVS128 Gesture: long recordings, each with a label file."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import webencodings

from ..errors import InputError
from ..events import Events, ReadOptions, Recording, read_recording
from ..events.read import SUFFIXES
from ..events.simulator import CLASSES
from .label_file import Span, read_labels
from .labelled import DataSet, LabelledClip, find_subject, make_natural_key

LABELS_SUFFIX = "_labels.csv"
_TEST_SUBJECTS = {f"user{number}" for number in range(24, 30)}


def open_ibm(directory: Path, options: ReadOptions) -> DataSet:
    files = {path.name.lower(): path for path in directory.iterdir() if path.name[0] != "."}
    labelled = {name.removesuffix(LABELS_SUFFIX) for name in files if name.endswith(LABELS_SUFFIX)}
    train, test = (
        _read_trial_list(files.get(f"trials_to_{part}.txt")) for part in ("train", "test")
    )
    recorded = {name.removesuffix(".aedat") for name in files if name.endswith(".aedat")}
    for trial in sorted((train | test | recorded) - labelled):
        raise InputError(
            f"{directory}: the data set is incomplete: {trial}{LABELS_SUFFIX} is missing"
        )
    test_subjects = {find_subject(trial) or trial for trial in test} or _TEST_SUBJECTS
    for subject in sorted(test_subjects & {find_subject(trial) or trial for trial in train}):
        raise InputError(
            f"{directory}: {subject} is among the trials to train on and those to test"
        )
    reader, clips = _TrialReader(options), []
    for trial in sorted(labelled, key=make_natural_key):
        path = next((files[trial + suffix] for suffix in SUFFIXES if trial + suffix in files), None)
        if not path:
            raise InputError(f"{directory}: the data set is incomplete: {trial}.aedat is missing")
        for span in read_labels(files[trial + LABELS_SUFFIX], len(CLASSES)):
            name = f"{path} from {span.start_us} us"
            opener, subject = (
                partial(reader.extract_clip, name, path, span),
                find_subject(trial) or trial,
            )
            identity = repr((span, options))
            clips.append(LabelledClip(name, CLASSES[span.label], subject, opener, identity, path))
    present_subjects = sorted(
        {clip.person or "" for clip in clips} & test_subjects, key=make_natural_key
    )
    return DataSet(
        CLASSES,
        tuple(clip for clip in clips if clip.person not in test_subjects),
        tuple(clip for clip in clips if clip.person in test_subjects),
        f"the test persons ({', '.join(present_subjects)})",
        has_own_split=True,
    )


def _read_trial_list(path: Path | None) -> set[str]:
    text = webencodings.decode(path.read_bytes(), "utf-8")[0] if path else ""
    return {Path(line.strip().lower()).stem for line in text.splitlines() if line.strip()}


class _TrialReader:
    """Extracts clips from long recordings. For clips in time order, it reads each file once."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._path: Path | None = None
        self._start_us = 0  # chunks that end before this have been discarded
        self._buffered_chunks: deque[Events] = deque()
        self._remaining_chunks: Iterator[Events] = iter(())

    def __reduce__(self) -> tuple[type, tuple[ReadOptions]]:
        """A copy for a worker process starts with no open file."""
        return type(self), (self._options,)

    def extract_clip(self, name: str, path: Path, span: Span) -> Recording:
        recording = read_recording(path, self._options)
        if path != self._path or span.start_us < self._start_us:
            self._buffered_chunks, self._remaining_chunks = deque(), recording.chunks()
        # Reset the path, so that after a read error the next call reopens the file.
        self._path, buffered = None, self._buffered_chunks
        while True:
            while buffered and buffered[0].t[-1] < span.start_us:
                buffered.popleft()
            if (buffered and buffered[-1].t[-1] >= span.end_us) or not (
                events := next(self._remaining_chunks, None)
            ):
                break
            buffered.append(events)
        self._path, self._start_us = path, span.start_us
        # Sensor noise leaves no gap of one second, so such a gap means a truncated file.
        if not buffered or buffered[-1].t[-1] < span.end_us - 1_000_000:
            raise InputError(f"{name}: the recording ends before its label does: truncated?")
        chunks = [
            chunk[slice(*chunk.t.searchsorted([span.start_us, span.end_us]))] for chunk in buffered
        ]
        return replace(
            recording, name=name, chunks=lambda: filter(len, chunks), start_us=span.start_us
        )
