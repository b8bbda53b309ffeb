"""Audio bound to a network: the common input of the golden model and the core."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched, count

import numpy as np
from numpy.typing import NDArray

from ..clip import BaseClip
from ..errors import InputError
from ..ir.audio import SAMPLE_RATE, AudioInput
from ..ir.tensors import Layout
from ..network import Network
from ..reference.golden import Step
from ..reference.quantised import Executor
from .stream import Audio, Samples

# A microphone's stream does not end, and a word is reported after its last sample.
TAIL_SAMPLES = SAMPLE_RATE * 4 // 10
_BATCH_FRAMES = 256


@dataclass(frozen=True)
class AudioClip(BaseClip):
    recording: Audio
    network: Network
    encoder: AudioInput  # the network's
    frame_count: int

    @property
    def name(self) -> str:
        return self.recording.name

    @property
    def notes(self) -> tuple[str, ...]:
        return self.recording.notes

    @property
    def sample_count(self) -> int:
        return self.frame_count * self.encoder.hop

    def chunks(self) -> Iterator[Samples]:
        """Yield the core's input: the recording, then zeros up to `sample_count`."""
        yield from self.recording.chunks()
        if padding_count := self.sample_count - self.recording.sample_count:
            yield np.zeros(padding_count, np.int16)

    def frames(self) -> Iterator[NDArray]:
        from ..reference.filter_bank import stream_frames

        return stream_frames(self.encoder, self.chunks())

    def golden_steps(self) -> Iterator[Step]:
        """Yield the steps of `golden.run`, computed many frames at a time, which is far faster."""
        executor, rejection = Executor(self.network.graph), self.network.rejection
        has_scores = self.network.graph.output.layout is Layout.SCORES
        frame_numbers = count(1)
        for frames in batched(self.frames(), _BATCH_FRAMES, strict=False):
            activities = np.array([*map(self.encoder.measure_activity, frames)])
            skipped = (activities < rejection.min_activity) & rejection.skip_idle
            layer_outputs = executor.run_windows(np.stack(frames)[None], skipped[None])
            for index, activity in enumerate(activities.tolist()):
                outputs = [] if skipped[index] else [each[0, index] for each in layer_outputs]
                scores = outputs[-1] if outputs and has_scores else None
                yield Step(next(frame_numbers), outputs, scores, activity, not outputs)


def open_audio_clip(audio: Audio, network: Network, tail_samples: int = TAIL_SAMPLES) -> AudioClip:
    """Bind `audio`, followed by at least `tail_samples` zeros, to `network`."""
    encoder = network.input
    if not isinstance(encoder, AudioInput):
        raise InputError(
            f"{audio.name}: it is audio, and the network does not take audio (`keywords` does)"
        )
    frame_count = -(-(audio.sample_count + tail_samples) // encoder.hop)
    return AudioClip(audio, network, encoder, frame_count)
