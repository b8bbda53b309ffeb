"""Frames of 8-bit pixels: image files, NumPy arrays, and directories of either."""

from .read import Images, is_image_source, read_images

__all__ = ["Images", "is_image_source", "read_images"]
