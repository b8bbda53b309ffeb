"""The host interface: bus bridges, their clock domain crossing, and the register file."""
