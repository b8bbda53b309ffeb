"""The software front end, which turns events into a network's input."""

from .builder import View, split_frames

__all__ = ["View", "split_frames"]
