"""Test logic and power gating, which are inserted into the elaborated design."""
