"""Generic components and functions that the RTL packages share."""
