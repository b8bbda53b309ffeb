"""The kinds of output. Each has a `Scoreboard`, and a `Monitor` in the simulator's process."""
