"""The kinds of input. Each has a `Source`, and a `SourceDriver` in the simulator's process."""
