"""Random rejection settings and idle stretches for a random clip."""

from dataclasses import replace
from typing import Any

from numpy.random import Generator

from tritwave_sw.clip import Clip
from tritwave_sw.events import summarise_recording
from tritwave_sw.events.stream import Events
from tritwave_sw.frames.builder import get_frame_start_us
from tritwave_sw.network import MAX_THRESHOLD, MAX_VOTES, Rejection
from tritwave_sw.reference import golden
from tritwave_sw.reference.decision import get_margin

from .random_values import draw_choice


def insert_idle_frames(rng: Generator, clip: Clip) -> Clip:
    """Delay the events from a random frame on, so that at least one window is empty."""
    encoder, events = clip.network.input, Events.join(clip.recording.chunks())
    idle_count = encoder.frames + encoder.stride * int(rng.integers(1, 4))
    frames = events.t * encoder.fps // 1_000_000
    frames += idle_count * (frames >= rng.integers(clip.frame_count))
    events = replace(events, t=get_frame_start_us(frames, encoder.fps))
    recording = replace(clip.recording, chunks=lambda: iter([events]))
    frame_count = clip.frame_count + idle_count
    return replace(
        clip, recording=recording, summary=summarise_recording(recording), frame_count=frame_count
    )


def draw_rejection(rng: Generator, clip: Any) -> Any:
    """Return the clip with thresholds at, or just above, values that its windows have."""
    network, steps = clip.network, list(golden.run(clip.network, clip.frames()))
    scores = [step.scores for step in steps if step.scores is not None]

    def draw_threshold(values: list[float], probability: float) -> int:
        value = min(rng.choice(values, 3)) + rng.integers(2)
        return (
            int(min(value, MAX_THRESHOLD)) if rng.random() < probability else draw_choice(rng, 0, 1)
        )

    if not scores:  # the output is a map
        min_activity = draw_threshold([step.activity for step in steps], 0.5)
        rejection = Rejection(min_activity=min_activity, skip_idle=bool(rng.random() < 0.6))
        return replace(clip, network=replace(network, rejection=rejection))
    winner = network.classes[int(scores[rng.integers(len(scores))].argmax())]
    wake_classes = tuple(name for name in network.classes if rng.random() < 0.5)
    rejection = Rejection(
        background=draw_choice(rng, None, None, winner, network.classes[-1]),
        min_activity=draw_threshold([step.activity for step in steps], 0.5),
        min_margin=draw_threshold([get_margin(row) for row in scores], 0.3),
        skip_idle=bool(rng.random() < 0.6),
        votes=draw_choice(rng, 1, 1, 2, 3, int(rng.integers(MAX_VOTES + 1))),
        wake_classes=draw_choice(rng, None, wake_classes),
    )
    return replace(clip, network=replace(network, rejection=rejection))
