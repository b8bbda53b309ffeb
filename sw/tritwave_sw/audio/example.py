"""An input for the commands that are given no recording."""

import numpy as np

from .stream import Audio, quantise_samples


def create_seeded_noise(sample_count: int) -> Audio:
    """Return white noise at -20 dBFS, which is the same in every call."""
    noise = 0.1 * np.random.default_rng(0).standard_normal(sample_count)
    return Audio.from_samples(quantise_samples(noise), "seeded noise")
