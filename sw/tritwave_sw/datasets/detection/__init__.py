"""Data sets of recordings or images with labelled boxes."""
