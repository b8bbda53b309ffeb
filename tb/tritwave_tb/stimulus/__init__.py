"""Random networks, configurations and event streams."""
