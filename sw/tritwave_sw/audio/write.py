"""Writing audio files."""

import os
from os import PathLike
from pathlib import Path

from ..errors import InputError, ToolError
from ..support.files import write_atomically
from .stream import SAMPLE_RATE, Audio

# The lossless containers, by suffix. A WAV file's 4 GiB hold 37 hours, more than the reader takes.
_CONTAINERS = {".wav": "WAV", ".flac": "FLAC", ".aif": "AIFF", ".aiff": "AIFF"}


def get_container(path: str | PathLike[str]) -> str:
    """Return libsndfile's name for the format that the suffix of `path` selects."""
    if (suffix := Path(path).suffix.lower()) not in _CONTAINERS:
        raise InputError(f"{path}: the output's name must end in one of {', '.join(_CONTAINERS)}")
    return _CONTAINERS[suffix]


def write_audio(audio: Audio, path: str | PathLike[str]) -> None:
    """Write `audio` as 16-bit mono samples at 16 kHz, a chunk at a time.

    `path` is replaced at the end, so it may be the file from which `audio` is computed.
    """
    import soundfile

    container = get_container(path)
    try:
        with (
            write_atomically(Path(path)) as temporary_path,
            soundfile.SoundFile(
                os.fsencode(temporary_path), "w", SAMPLE_RATE, 1, "PCM_16", format=container
            ) as sound,
        ):
            for chunk in audio.chunks():
                sound.write(chunk)
    except soundfile.LibsndfileError as error:
        raise ToolError(f"{path}: writing failed: {error.error_string}") from None
