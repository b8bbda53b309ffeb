"""Blocks for the top level of an FPGA board. They are no part of the core."""
