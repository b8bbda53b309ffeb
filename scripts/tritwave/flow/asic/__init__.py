"""Synthesis, timing and power estimation for a standard-cell library."""
