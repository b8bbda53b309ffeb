"""Co-simulation of the RTL against the golden model."""
