"""The Amaranth description of the core's blocks."""
