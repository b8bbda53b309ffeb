"""Opening any file that libsndfile decodes as an `Audio`."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from ..errors import InputError
from .mixing import Mixer, Signal, design_mixer, measure_channels
from .stream import SAMPLE_RATE, Audio, Samples, SourceFormat, quantise_samples

SUFFIXES = (
    *(".wav", ".wave", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif", ".aiff", ".aifc"),
    *(".au", ".snd", ".caf", ".w64", ".rf64", ".sph"),
)
MIN_SAMPLE_RATE, MAX_SAMPLE_RATE = 4_000, 768_000
MAX_HOURS = 24
UNSUPPORTED_SUFFIXES = (".m4a", ".aac", ".wma", ".amr", ".webm", ".pcm")
_SIGNATURE = re.compile(
    rb"(RIF[FX]|RF64)....WAVE|riff\.\x91|FORM....AIF[FC]|fLaC|OggS|ID3[\2-\4]|\.snd|caff|NIST_1A",
    re.DOTALL,
)


def is_audio_file(path: str | PathLike[str]) -> bool:
    """Return whether the suffix or the signature of the file at `path` is that of audio."""
    if Path(path).suffix.lower() in (*SUFFIXES, *UNSUPPORTED_SUFFIXES):
        return True
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return _SIGNATURE.match(file.read(12)) is not None


def read_audio(path: str | PathLike[str]) -> Audio:
    """Scan the file at `path` once, in constant memory, and return it as 16 kHz mono.

    A 16 kHz mono 16-bit file without DC offset is read unchanged.
    """
    from .decoder import open_decoder

    with open_decoder(path) as decoder:
        rate = decoder.samplerate
        source = SourceFormat(decoder.format, decoder.subtype, rate, decoder.channels)
        if not MIN_SAMPLE_RATE <= rate <= MAX_SAMPLE_RATE:
            limits = f"{MIN_SAMPLE_RATE:,} to {MAX_SAMPLE_RATE:,}"
            raise InputError(f"the sample rate is {rate:,} Hz, and must be from {limits}")
        _check_duration(decoder.stated_seconds or 0)
        statistics = measure_channels(decoder.read_blocks(), decoder.channels)
        _check_duration(statistics.length / rate)
        mixer = design_mixer(statistics)
        notes = decoder.describe_truncation() + mixer.notes
    if rate != SAMPLE_RATE:
        notes += (f"resampled from {rate:,} Hz to {SAMPLE_RATE:,} Hz",)
    sample_count = (2 * statistics.length * SAMPLE_RATE + rate) // (2 * rate)
    return Audio(str(path), partial(_read_chunks, path, mixer), sample_count, notes, source)


def _check_duration(seconds: float) -> None:
    if (hours := seconds / 3600) > MAX_HOURS:
        raise InputError(f"its duration is {hours:.3g} hours, and the limit is {MAX_HOURS}")


def _read_chunks(path: str | PathLike[str], mixer: Mixer) -> Iterator[Samples]:
    from .decoder import open_decoder

    with open_decoder(path) as decoder:
        blocks = map(mixer.mix_block, decoder.read_blocks())
        yield from map(quantise_samples, filter(len, _resample_blocks(blocks, decoder.samplerate)))


def _resample_blocks(blocks: Iterable[Signal], rate: int) -> Iterator[Signal]:
    if rate == SAMPLE_RATE:
        yield from blocks
        return
    import soxr

    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1, "float64")
    yield from map(resampler.resample_chunk, blocks)
    yield resampler.resample_chunk(np.zeros(0), last=True)
