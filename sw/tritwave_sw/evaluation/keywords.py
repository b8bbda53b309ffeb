"""Clip accuracy, interrupts on a continuous stream, and false wake-ups of an audio classifier."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..audio import SAMPLE_RATE, Audio, Samples, read_audio
from ..audio.clip import TAIL_SAMPLES, open_audio_clip
from ..datasets.speech import SILENCE, SpokenClip
from ..errors import InputError
from ..network import Network
from ..reference.decision import ClipResult, summarise_decisions
from ..reference.golden import limit_blas_threads
from ..support.settings import format_suggestion
from ..support.workers import Workers

_BATCH_CLIPS = 32


def find_true_classes(
    classes: Sequence[str], clips: Sequence[SpokenClip], background: str | None = SILENCE
) -> list[int]:
    """Return each clip's class index. `background` is the class of clips without a word."""
    if not clips:
        raise InputError("there are no clips to evaluate")
    indices = []
    for clip in clips:
        if (index := clip.get_class_index(classes, background)) is None:
            hint = format_suggestion(clip.word, classes)
            raise InputError(f"{clip.path}: the network has no class `{clip.word}`: {hint}")
        indices.append(index)
    return indices


def summarise_labels(
    classes: Sequence[str],
    clips: Sequence[SpokenClip],
    true_classes: Sequence[int],
    labels: Sequence[int | None],
) -> dict[str, Any]:
    """Return the JSON keys of the clips' accuracy. A label of None is a wrong rejection."""
    counts = np.zeros((len(classes), len(classes) + 1), np.int64)
    np.add.at(counts, (true_classes, [-1 if label is None else label for label in labels]), 1)
    return {
        "clip_accuracy": float(counts.trace() / len(clips)),
        "clips": len(clips),
        "classes": list(classes),
        "confusion": counts[:, :-1].tolist(),
        "rejected_clips": counts[:, -1].tolist(),
        "wrong_clips": {
            str(clip.path): None if label is None else classes[label]
            for clip, true_class, label in zip(clips, true_classes, labels, strict=True)
            if label != true_class
        },
    }


def evaluate_keywords(
    network: Network, clips: Sequence[SpokenClip], jobs: int = 1
) -> dict[str, Any]:
    """Label each clip from reset, as `classify` does. No label counts as the background class."""
    classes, background = network.classes, network.rejection.background
    true_classes = find_true_classes(classes, clips, background)
    results = _map_files(partial(_classify_files, network), [clip.path for clip in clips], jobs)
    default = None if background is None else classes.index(background)
    labels = [default if result.label is None else result.label for result in results]
    pairs = zip(results, true_classes, strict=True)
    correct_count = sum(result.winner_counts[true_class] for result, true_class in pairs)
    window_count = sum(result.winner_counts.total() for result in results)
    return {
        "window_accuracy": correct_count / window_count if window_count else None,
        "windows": window_count,
        **summarise_labels(classes, clips, true_classes, labels),
    }


def measure_keyword_stream(network: Network, clips: Sequence[SpokenClip]) -> dict[str, Any]:
    """Join the clips in a seeded random order, and match interrupts to the clips of wake classes.

    A clip takes the first free interrupt of its class, from its start to `TAIL_SAMPLES` after it.
    """
    rejection, classes = network.rejection, network.classes
    true_classes = find_true_classes(classes, clips, rejection.background)
    order = np.random.default_rng(0).permutation(len(clips)).tolist()
    parts = [read_audio(clips[index].path) for index in order]
    wakeups = _list_wakeups(network, parts)
    start = keyword_count = detected_count = 0
    for index, part in zip(order, parts, strict=True):
        end, name = start + part.sample_count, classes[true_classes[index]]
        if name != rejection.background and rejection.wakes_host(name):
            keyword_count += 1
            times = wakeups[name]
            position = np.searchsorted(times, start, "right")
            if position < len(times) and times[position] <= end + TAIL_SAMPLES:
                detected_count += 1
                del times[position]
        start = end
    return {
        "seconds": start / SAMPLE_RATE,
        "keywords": keyword_count,
        "detected": detected_count,
        "other_wakeups": sum(map(len, wakeups.values())),
    }


def count_false_wakeups(network: Network, paths: Sequence[Path]) -> dict[str, Any]:
    """Join files without keywords into one stream, and count its interrupts."""
    parts = [*map(read_audio, paths)]
    counts = Counter({name: len(times) for name, times in _list_wakeups(network, parts).items()})
    hours = sum(part.seconds for part in parts) / 3600
    return {
        "count": counts.total(),
        "hours": hours,
        "per_hour": counts.total() / hours if hours else None,
        "clips": len(parts),
        "by_class": dict(+counts),
    }


def _list_wakeups(network: Network, parts: Sequence[Audio]) -> dict[str, list[int]]:
    """Return each class's interrupt times, in samples, for `parts` played without a reset."""

    def join_chunks() -> Iterator[Samples]:
        progress = tqdm(parts, "streaming", unit="clip", disable=None, leave=False)
        return chain.from_iterable(part.chunks() for part in progress)

    stream = Audio("stream", join_chunks, sum(part.sample_count for part in parts))
    clip = open_audio_clip(stream, network)
    wakeups: dict[str, list[int]] = {name: [] for name in network.classes}
    with limit_blas_threads():
        for decision in clip.golden_decisions():
            if decision.wakeup and decision.gesture is not None:
                wakeups[network.classes[decision.gesture]].append(decision.frame * clip.encoder.hop)
    return wakeups


def _classify_files(network: Network, paths: Iterable[Path]) -> list[ClipResult]:
    clips = (open_audio_clip(read_audio(path), network) for path in paths)
    with limit_blas_threads():
        return [summarise_decisions(clip.golden_decisions()) for clip in clips]


def _map_files(
    run_batch: Callable[[Sequence[Path]], list[ClipResult]], paths: Sequence[Path], jobs: int
) -> list[ClipResult]:
    batches = [*batched(paths, _BATCH_CLIPS, strict=False)]
    with Workers(min(jobs, len(batches))).open_map() as map_batches:
        results = chain.from_iterable(map_batches(run_batch, batches))
        return [*tqdm(results, "evaluating", len(paths), unit="clip", disable=None, leave=False)]
