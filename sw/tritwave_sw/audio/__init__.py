"""Audio files, as 16 kHz mono 16-bit samples."""

from .read import SUFFIXES, is_audio_file, read_audio
from .stream import SAMPLE_RATE, Audio, Samples, SourceFormat

__all__ = [
    "SAMPLE_RATE",
    "SUFFIXES",
    "Audio",
    "Samples",
    "SourceFormat",
    "is_audio_file",
    "read_audio",
]
