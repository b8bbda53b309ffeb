"""Event streams: their one form in memory, and where they come from."""

from .options import ReadOptions
from .read import read_recording
from .stream import Events, Recording, Summary, summarise_recording

__all__ = ["Events", "ReadOptions", "Recording", "Summary", "read_recording", "summarise_recording"]
