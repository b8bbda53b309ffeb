"""Accuracy after a change of gesture, in one stream of all gesture clips."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ..datasets import LabelledClip
from ..frames.views import ViewOptions
from ..network import Network
from ..reference import golden
from .clip_reader import ClipReader
from .inference import Streaming, filter_winners, run_decisions
from .labels import resolve_labels
from .perturbation import Perturbation

ONSET_MS = (100, 200, 267, 330, 400, 500, 667, 800, 1000)


def measure_stream_accuracy(
    network: Network | Streaming,
    clips: Sequence[LabelledClip],
    options: ViewOptions | None = None,
    majority: int = 1,
    *,
    perturbation: Perturbation | None = None,
) -> list[dict[str, float]]:
    """Return the newest winner's accuracy at each of `ONSET_MS` after a change of class.

    The stream joins about the first second of each gesture clip, subject by subject and otherwise
    in a seeded random order, and is never reset. A rejection is wrong.
    """
    indices, _ = resolve_labels(network, clips)
    reader = ClipReader(network, options, perturbation)
    gestures = [clip for clip in clips if indices[clip.label] is not None]
    encoder, rng = network.input, np.random.default_rng(0)
    order = sorted(rng.permutation(len(gestures)).tolist(), key=lambda i: gestures[i].person or "")
    min_length = -(-max(ONSET_MS) * encoder.fps // 1000)
    segments: list[tuple[int | None, int]] = []  # class index and frame count

    def join_clips() -> Iterator[NDArray]:
        for index in tqdm(order, "streaming", unit="clip", disable=None, leave=False):
            frames, _ = reader.read_frames(gestures[index], index)
            frame_count = 0
            for frame in islice(frames, min_length + int(rng.integers(encoder.stride))):
                frame_count += 1
                yield frame
            segments.append((indices[gestures[index].label], frame_count))

    with golden.limit_blas_threads():
        decisions = filter_winners(run_decisions(network, join_clips()), majority)
        winners = [decision.winner for decision in decisions]
    matches: dict[int, list[bool]] = {ms: [] for ms in ONSET_MS}
    start, previous_class = 0, None
    for true_class, length in segments:
        for ms in ONSET_MS if start >= network.span and true_class != previous_class else ():
            if (elapsed_frames := ms * encoder.fps // 1000) <= length:
                newest = (start + elapsed_frames - network.span) // encoder.stride
                matches[ms].append(winners[newest] == true_class)
        start, previous_class = start + length, true_class
    return [
        {"seconds": ms / 1000, "accuracy": sum(correct) / len(correct), "onsets": len(correct)}
        for ms, correct in matches.items()
        if correct
    ]
