"""The Python driver of the core, for any bus."""

from .audio import AudioMode, get_audio_words
from .bus import Bus, BusError
from .classification import ClassificationDriver, Prototype, Result
from .detection import DetectionDriver
from .settings import Mode, setting_words

__all__ = [
    "AudioMode",
    "Bus",
    "BusError",
    "Driver",
    "Mode",
    "Prototype",
    "Result",
    "get_audio_words",
    "setting_words",
]


class Driver(ClassificationDriver, DetectionDriver):
    """Every wait raises `TimeoutError` after `max_polls` reads of a status register."""
