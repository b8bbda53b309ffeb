"""The stimulus of an audio clip: the words for a microphone model, or for the PCM stream."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from tritwave_hw.config import Config
from tritwave_hw.driver import AudioMode, get_audio_words
from tritwave_hw.target.audio import BASE_CLOCK_HZ
from tritwave_sw.audio.clip import AudioClip
from tritwave_sw.ir.validation import require

from ...bfm.microphone_words import Words, encode_i2s_words, encode_pcm_words, encode_pdm_words
from ..options import DriveOptions
from .interface import Source


class AudioSource(Source):
    driver_name = "audio_driver:AudioDriver"

    def validate_options(self, options: DriveOptions, clip: AudioClip, config: Config) -> None:
        get_audio_words(config, create_audio_mode(options, clip, 2 * BASE_CLOCK_HZ))
        require(not options.uses_timer, "an audio core has no frame timer")
        if options.port == "pdm":
            is_modulated = getattr(clip, "gain", None) == options.gain
            require(is_modulated, f"the port pdm needs a PdmClip with gain = {options.gain}")

    def write_stimulus(
        self, directory: Path, clip: AudioClip, options: DriveOptions
    ) -> dict[str, Any]:
        with (directory / "stimulus").open("wb") as file:
            for words in encode_clip(clip, options):
                file.write(words.tobytes())
        return {
            "frame_count": clip.frame_count,
            "delay": getattr(clip.network.task, "delay", None),
            "mode": asdict(create_audio_mode(options, clip, None)),
        }

    def get_expected_counts(self, clip: AudioClip, counts: Mapping[str, Any]) -> dict[str, int]:
        return {"events": clip.sample_count, "lost": 0}

    def compare_inputs(
        self, clip: AudioClip, logged: Mapping[str, list]
    ) -> Iterator[tuple[int, str]]:
        """Compare the band levels on the pins `level`, if the core has them."""
        if not logged["end"][0]["has_levels"]:
            return
        expected_frames = (list(enumerate(frame.ravel().tolist())) for frame in clip.frames())
        frames = zip_longest(logged["levels"][: clip.frame_count], expected_frames, fillvalue=())
        for window, (actual_levels, expected_levels) in enumerate(frames):
            for actual, expected in zip_longest(map(tuple, actual_levels), expected_levels):
                if actual != expected:
                    text = f"band and level: actual {actual}, expected {expected}"
                    yield window, f"window {window}, {text}"
                    break


def create_audio_mode(options: DriveOptions, clip: AudioClip, clock_hz: int | None) -> AudioMode:
    slow_pdm = getattr(clip, "decimation", None) == 64
    return AudioMode(options.port, clock_hz, options.gain, options.right, slow_pdm, options.speaker)


def encode_clip(clip: Any, options: DriveOptions) -> Iterator[Words]:
    """Yield the words that carry `clip` on `options.port`."""
    if options.port == "pdm":
        return (encode_pdm_words(bits, options.right) for bits in clip.iterate_bits())
    if options.port == "i2s":
        return (encode_i2s_words(each, options.gain, options.right) for each in clip.chunks())
    return map(encode_pcm_words, map(np.ascontiguousarray, clip.chunks()))
