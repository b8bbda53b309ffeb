"""A recording bound to a network: the common input of the golden model and the core."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from numpy.typing import NDArray

from .errors import InputError
from .events import Recording, Summary, summarise_recording
from .frames.builder import View, build_frames
from .frames.placement import Placement
from .frames.views import (
    ViewOptions,
    adapt_view_options,
    choose_view,
    describe_view,
    drop_stray_addresses,
)
from .ir.audio import AudioInput
from .network import FrameInput, Network, Sums, Trits
from .reference import golden
from .reference.decision import Decision, decide_steps

MAX_FRAMES = 5_000_000  # nearly two days at 30 fps
NO_POLARITY = "it has no polarity: every event is read as ON"


class BaseClip(ABC):
    """The frames of any kind of recording, and the golden model's results for them."""

    network: Network
    frame_count: int  # of complete frames

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def notes(self) -> tuple[str, ...]:
        """The assumptions made in reading the recording, for display."""

    @abstractmethod
    def frames(self) -> Iterator[NDArray]: ...

    @property
    def reader_counts(self) -> dict[str, int]:
        """The counts of records that the reader left out, by their JSON keys."""
        return {}

    @property
    def start_us(self) -> int:
        """The recording's time at the start of the first frame."""
        return 0

    def get_placement(self, frame_index: int) -> Placement:
        """Return where a frame's pixels lie in the network's input."""
        raise InputError(f"{self.name}: it has no pixels")

    def get_source_size(self, frame_index: int) -> tuple[int, int]:
        """Return the width and height of the sensor or the picture."""
        raise InputError(f"{self.name}: it has no pixels")

    @property
    def inferences(self) -> int:
        return max((self.frame_count - self.network.span) // self.network.input.stride + 1, 0)

    def golden_steps(self) -> Iterator[golden.Step]:
        return golden.run(self.network, self.frames())

    def golden_decisions(self) -> Iterator[Decision]:
        """Yield one decision for each window after the warm-up, skipped windows included."""
        return decide_steps(self.network, self.golden_steps())

    def golden_scores(self) -> Iterator[Sums]:
        return (step.scores for step in self.golden_steps() if step.scores is not None)


@dataclass(frozen=True)
class Clip(BaseClip):
    recording: Recording
    network: Network
    view: View
    summary: Summary
    frame_count: int

    @property
    def name(self) -> str:
        return self.recording.name

    @property
    def notes(self) -> tuple[str, ...]:
        return list_notes(self.recording, self.summary, self.view, self.network.input)

    @property
    def reader_counts(self) -> dict[str, int]:
        return {
            "discarded_events": self.summary.discarded_events,
            "skipped_records": self.summary.skipped_records,
        }

    @property
    def start_us(self) -> int:
        return _get_start_us(self.recording, self.summary)

    def get_placement(self, frame_index: int) -> Placement:
        return Placement.from_view(self.view, self.network.input.downsample)

    def get_source_size(self, frame_index: int) -> tuple[int, int]:
        view = self.view
        return self.recording.size or (view.left + view.width, view.top + view.height)

    def frames(self) -> Iterator[Trits]:
        return build_frames(self.recording, self.network.input, self.view)


def open_clip(
    recording: Recording,
    network: Network,
    options: ViewOptions | None = None,
    *,
    may_be_short: bool = False,
) -> Clip:
    """Scan `recording` once, and raise `InputError` if `network` cannot run on it."""
    check_encoder(recording, network.input)
    options = adapt_view_options(options or ViewOptions(), network)
    view, summary, frames = scan_recording(recording, network.input, options)
    if not may_be_short:
        check_length(recording, summary, frames, network.input, network.span)
    return Clip(recording, network, view, summary, frames)


def list_notes(
    recording: Recording, summary: Summary, view: View, encoder: FrameInput
) -> tuple[str, ...]:
    polarity_notes = () if recording.has_polarity else (NO_POLARITY,)
    return (
        *recording.notes,
        *summary.notes,
        *polarity_notes,
        describe_view(view, recording, encoder),
    )


def check_encoder(recording: Recording, encoder: object) -> None:
    """Raise `InputError` unless `encoder` takes the events of `recording`."""
    if not isinstance(encoder, FrameInput):
        expected = "audio" if isinstance(encoder, AudioInput) else "8-bit frames"
        raise InputError(f"{recording.name}: it holds events, and the network takes {expected}")
    if encoder.needs_polarity and not recording.has_polarity:
        message = "it has no polarity, and the network was not trained for recordings without it"
        raise InputError(f"{recording.name}: {message}")


def check_length(
    recording: Recording, summary: Summary, frames: int, encoder: FrameInput, span: int
) -> None:
    """Raise `InputError` if `frames`, the count of complete frames, gives no inference."""
    if frames < span:
        duration_ms = (summary.last_us - _get_start_us(recording, summary)) / 1000
        raise InputError(
            f"{recording.name}: too short for one inference: its {duration_ms:g} ms make {frames} "
            f"frames at {encoder.fps} fps, and the network needs {span}: raise the frame "
            "rate, or check the time unit"
        )


def scan_recording(
    recording: Recording, encoder: FrameInput, options: ViewOptions
) -> tuple[View, Summary, int]:
    """Return the recording's view, its summary and its number of complete frames."""
    summary = drop_stray_addresses(recording, summarise_recording(recording), encoder, options)
    frames = count_frames(recording, summary, encoder)
    if frames > MAX_FRAMES:
        raise InputError(
            f"{recording.name}: it makes {frames} frames at {encoder.fps} fps, and the limit is "
            f"{MAX_FRAMES}: lower the frame rate, or check the time unit"
        )
    return choose_view(recording, summary, encoder, options), summary, frames


def count_frames(recording: Recording, summary: Summary, encoder: FrameInput) -> int:
    """Return the number of complete frames."""
    return max(summary.last_us - _get_start_us(recording, summary), 0) * encoder.fps // 1_000_000


def _get_start_us(recording: Recording, summary: Summary) -> int:
    return summary.first_us if recording.start_us is None else recording.start_us
