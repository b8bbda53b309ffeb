"""Draws augmented training examples: single clips, and streams of several words."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ...audio import SAMPLE_RATE
from ...errors import InputError
from ..topology import require_within
from .analysers import FLOOR, OVERSAMPLING, Analyser, Floats
from .augment import Augmenter, select_rows
from .corpus import Spectrogram, Word, compute_row_levels

_NOISE_LEVELS = (3, 13)  # log2 magnitudes of noise without speech
_MUTED_SHARE = 0.4  # of the streams, whose pauses end in digital silence
_LONG_PAUSE_SHARE = 0.35  # of the words
_NOISE_STREAM_SHARE = 0.06  # of the streams, which hold no word
_FOREGROUND_NOISE_SHARE = 0.75  # of the examples of silence


@dataclass(frozen=True)
class Mixture:
    """The shares of the kinds of examples. The keywords share the rest equally."""

    unknown: float = 0.19  # words of other classes, each by the square root of its clip count
    spliced: float = 0.02  # half of a keyword, joined to half of an unknown word
    excerpts: float = 0.05  # word-length excerpts of running speech, as unknown words
    speech: float = 0.06  # running speech
    silence: float = 0.06  # noise alone

    def __post_init__(self) -> None:
        require_within(self, **dict.fromkeys(vars(self), (0, 1)))
        if (total := sum(vars(self).values())) >= 1:
            raise InputError(f"the shares add up to {total:g}, which leaves none for the keywords")


@dataclass(frozen=True)
class Segment:
    """An augmented spectrum, and the frames from `start` to before `end` that hold its word."""

    spectrum: Floats
    label: int
    start: int
    end: int
    peak: float
    is_word: bool = True  # false for running speech and noise


@dataclass(frozen=True)
class Pulse:
    """The frames in which a word's class may win, counted from the frame after the word."""

    first: int = -4
    last: int = 8
    length: int = 5  # it must win in this many consecutive ones

    def __post_init__(self) -> None:
        require_within(self, first=(-50, 50), last=(self.first, 50))
        require_within(self, length=(1, self.last - self.first + 1))

    @property
    def frame_count(self) -> int:
        return self.last - self.first + 1


class Sampler:
    def __init__(
        self,
        analyser: Analyser,
        augmenter: Augmenter,
        mixture: Mixture,
        words: Sequence[tuple[Word, str, int]],
        speech: Sequence[Spectrogram],
        class_count: int,
    ) -> None:
        """`words` holds each clip with its word and class. The last two are unknown and silence."""
        self.analyser, self.augmenter, self.speech = analyser, augmenter, speech
        self.unknown, self.silence = class_count - 2, class_count - 1
        groups: dict[tuple[int, str], list[Word]] = defaultdict(list)
        for word, name, label in words:
            groups[label, name if label == self.unknown else ""].append(word)
        self.keywords = [groups[label, ""] for label in range(self.unknown)]
        self.others = [group for (label, _), group in groups.items() if label == self.unknown]
        self._other_limits = np.cumsum(np.sqrt([*map(len, self.others)]))
        shares = {
            self._draw_unknown: mixture.unknown * bool(self.others),
            self._draw_spliced: mixture.spliced * bool(self.others),
            self._draw_excerpt: mixture.excerpts * bool(speech),
            self._draw_speech: mixture.speech * bool(speech),
            self._draw_silence: mixture.silence,
        }
        self._kinds = [*shares, self._draw_keyword]
        self._kind_limits = np.cumsum([*shares.values()])

    def draw_clips(
        self, count: int, frame_count: int, rng: np.random.Generator
    ) -> tuple[Floats, NDArray[np.int64]]:
        """Return the inputs, (count, frames, channels), and the class of each clip."""
        powers, labels = [], []
        for _ in range(count):
            segment = self._draw_segment(frame_count, frame_count, rng)
            slack = frame_count - (segment.end - segment.start)
            first = segment.start - int(rng.random() * slack)
            spectrum = segment.spectrum[first : first + frame_count]
            powers.append(self.augmenter.add_room(spectrum, segment.peak, rng))
            labels.append(segment.label)
        return self.analyser.encode_magnitudes(np.sqrt(powers)), np.array(labels)

    def draw_streams(
        self, count: int, frame_count: int, pulse: Pulse, rng: np.random.Generator
    ) -> tuple[Floats, NDArray[np.int64], NDArray[np.int64]]:
        """Return the inputs, the class that may win in each frame besides silence, and the words.

        A word is a row of its stream's index, the first frame of its pulse's range, and its class.
        """
        powers, words = [], []
        permitted = np.full((count, frame_count), self.silence)
        for index in range(count):
            segments = self._draw_sequence(frame_count, rng)
            offset, last_frame = 0, 0
            for segment in segments:
                first = max(offset + segment.end + pulse.first, 0)
                if segment.label != self.silence:
                    last_frame = first + pulse.frame_count
                    begin = first if segment.is_word else offset
                    permitted[index, begin:last_frame] = segment.label
                if segment.is_word and last_frame <= frame_count:
                    words.append((index, first, segment.label))
                offset += len(segment.spectrum)
            spectrum = np.concatenate([segment.spectrum for segment in segments])[:frame_count]
            peak = min(segment.peak for segment in segments)
            powers.append(self.augmenter.add_room(spectrum, peak, rng))
            if rng.random() < _MUTED_SHARE:
                _mute_pauses(powers[-1], segments, rng)
        inputs = self.analyser.encode_magnitudes(np.sqrt(powers))
        return inputs, permitted, np.array(words, np.int64).reshape(-1, 3)

    def _draw_sequence(self, frame_count: int, rng: np.random.Generator) -> list[Segment]:
        if rng.random() < _NOISE_STREAM_SHARE:
            return [self._draw_silence(frame_count, 0, rng)]
        segments: list[Segment] = []
        while frame_count > 0:
            lead = self._draw_frame_count(0.06, 0.3 if segments else 0.5, rng)
            low, high = (0.33, 1.0) if rng.random() < _LONG_PAUSE_SHARE else (0.1, 0.33)
            trail = self._draw_frame_count(low, high, rng)
            if not segments and rng.random() < 0.2:
                lead = 0
            segments.append(self._draw_segment(lead, trail, rng))
            frame_count -= len(segments[-1].spectrum)
        return segments

    def _draw_segment(self, lead: int, trail: int, rng: np.random.Generator) -> Segment:
        """Return a random example with `lead` frames before its word and `trail` after it."""
        return self._kinds[self._kind_limits.searchsorted(rng.random(), "right")](lead, trail, rng)

    def _draw_keyword(self, lead: int, trail: int, rng: np.random.Generator) -> Segment:
        label = int(rng.integers(len(self.keywords)))
        return self._render_word(_choose(self.keywords[label], rng), label, lead, trail, rng)

    def _draw_unknown(self, lead: int, trail: int, rng: np.random.Generator) -> Segment:
        return self._render_word(self._choose_other(rng), self.unknown, lead, trail, rng)

    def _draw_spliced(self, lead: int, trail: int, rng: np.random.Generator) -> Segment:
        head, tail = _choose(_choose(self.keywords, rng), rng), self._choose_other(rng)
        if rng.random() < 0.5:
            head, tail = tail, head
        head_end, tail_start = (_find_centre(word) for word in (head, tail))
        tail_rows = tail.spectrogram[tail_start:] + np.float16(head.peak - tail.peak)
        spectrogram = np.concatenate([head.spectrogram[:head_end], tail_rows])
        word = Word(spectrogram, head.start, head_end + tail.end - tail_start, head.peak)
        return self._render_word(word, self.unknown, lead, trail, rng)

    def _draw_excerpt(self, lead: int, trail: int, rng: np.random.Generator) -> Segment:
        source, length = (
            _choose(self.speech, rng),
            OVERSAMPLING * self._draw_frame_count(0.28, 0.64, rng),
        )
        levels = compute_row_levels(source)
        centre = int(_choose(np.flatnonzero(levels > levels.max() - 1.5), rng))
        rows = source[max(centre - length // 3, 0) :][:length]
        times = np.arange(len(rows)) * self.analyser.hop / (OVERSAMPLING * SAMPLE_RATE)
        fade = np.interp(times, [0, 0.03], [3, 0])
        fade += np.interp(times[::-1], [0, 0.1], [rng.uniform(3, 7), 0])
        word = Word((rows - fade[:, None]).astype(np.float16), 0, len(rows), float(levels[centre]))
        return self._render_word(word, self.unknown, lead, trail, rng)

    def _draw_speech(self, lead: int, trail: int, rng: np.random.Generator) -> Segment:
        source, length = (
            _choose(self.speech, rng),
            OVERSAMPLING * self._draw_frame_count(0.8, 1.6, rng),
        )
        levels = compute_row_levels(source)
        centre = int(_choose(np.flatnonzero(levels > levels.max() - 2), rng))
        rows = source[max(centre - length // 2, 0) :][:length]
        word = Word(rows, 0, len(rows), float(levels.max()))
        return self._render_word(word, self.unknown, lead, trail, rng, is_word=False)

    def _draw_silence(self, lead: int, trail: int, rng: np.random.Generator) -> Segment:
        level, length = rng.uniform(*_NOISE_LEVELS), self._draw_frame_count(0.2, 0.8, rng)
        is_foreground = rng.random() < _FOREGROUND_NOISE_SHARE
        spectrum = self.augmenter.draw_noise(lead + length + trail, level, rng, is_foreground)
        if rng.random() < 0.1:
            spectrum[:] = FLOOR
        return Segment(spectrum, self.silence, lead, lead + length, _NOISE_LEVELS[1], is_word=False)

    def _draw_frame_count(self, low: float, high: float, rng: np.random.Generator) -> int:
        """Return a duration from `low` to `high` seconds."""
        return round(rng.uniform(low, high) * SAMPLE_RATE / self.analyser.hop)

    def _choose_other(self, rng: np.random.Generator) -> Word:
        limits = self._other_limits
        return _choose(self.others[limits.searchsorted(rng.random() * limits[-1])], rng)

    def _render_word(
        self,
        word: Word,
        label: int,
        lead: int,
        trail: int,
        rng: np.random.Generator,
        is_word: bool = True,
    ) -> Segment:
        step = self.augmenter.draw_row_step(rng)
        length = max(round((word.end - word.start) / step), 1)
        positions = word.start + rng.uniform(-1, 1) + np.arange(-lead, length + trail) * step
        gain = self.augmenter.draw_gain(word.peak, rng)
        spectrum = self.augmenter.filter_spectrum(
            select_rows(word.spectrogram, positions), gain, rng
        )
        self.augmenter.mask_spectrum(spectrum[lead : lead + length], rng)
        return Segment(spectrum, label, lead, lead + length, word.peak + gain, is_word)


def _choose[T](items: Sequence[T] | NDArray, rng: np.random.Generator) -> T:
    return items[int(rng.random() * len(items))]


def _find_centre(word: Word) -> int:
    """Return the row that halves the word's summed magnitudes, which lies in its vowel."""
    sums = np.exp2(compute_row_levels(word.spectrogram[word.start : word.end])).cumsum()
    return word.start + int(sums.searchsorted(sums[-1] / 2))


def _mute_pauses(powers: Floats, segments: Sequence[Segment], rng: np.random.Generator) -> None:
    """Zero the last part of each pause between segments, as where one noisy recording ends."""
    offset = 0
    for segment, following in pairwise(segments):
        first = offset + int(rng.integers(segment.end, len(segment.spectrum))) + 1
        offset += len(segment.spectrum)
        powers[first : offset + max(following.start - 2, 0)] = 0
