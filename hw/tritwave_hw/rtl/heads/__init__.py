"""Output heads, which convert the engine's outputs to results."""
