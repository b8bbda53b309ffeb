"""A DVS pixel array: a pixel fires when its log intensity has changed by a contrast threshold."""

import numpy as np
from numpy.typing import NDArray

from ..stream import Events
from .renderer import SIZE, Images

STEP_US = 10_000  # the interval between rendered images
_WARM_UP_STEPS = 6  # before time 0, so that a clip does not start with the pixels at rest
_MAX_EVENTS_PER_STEP = 3  # models the refractory period
_FLICKER_HERTZ = 120
_HOT_PIXEL_HERTZ = 40
_PIXEL_COUNT = SIZE * SIZE


def get_step_times(end_us: int) -> range:
    """The start times of the warm-up steps and of the steps before `end_us`."""
    return range(-_WARM_UP_STEPS * STEP_US, end_us, STEP_US)


def sort_events(t: NDArray, pixel: NDArray, on: NDArray) -> Events:
    """Events from timestamps that span less than 2**31 us, row-major pixels and polarities."""
    # Sorting one packed key is faster than an indirect sort, and orders ties deterministically.
    first_us = t.min() if len(t) else 0
    key = np.sort((t - first_us) << 32 | pixel << 1 | on)
    y, x = np.divmod((key.astype(np.uint32) >> 1), SIZE)
    t = (key >> 32) + first_us
    return Events(t, x.astype(np.uint16), y.astype(np.uint16), (key & 1).astype(bool))


class PixelArray:
    """One sensor with random bias settings, mismatch, bandwidth and noise."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, uniform = rng, rng.uniform
        contrast = np.exp(uniform(np.log(0.12), np.log(0.3)))
        mismatch = np.exp(rng.standard_normal(_PIXEL_COUNT, np.float32) * uniform(0.08, 0.35))
        self.threshold = float(contrast) * mismatch
        self.imbalance = self.threshold * uniform(-0.25, 0.25)  # between ON and OFF
        self.low_pass_gain = uniform(0.3, 1)  # per step
        self.temporal_noise = rng.standard_normal(2 * _PIXEL_COUNT, np.float32)
        self.temporal_noise *= float(uniform(0, 0.11) * contrast)
        self.drop_probability = uniform(0, 0.65) ** 2
        self.inversion_probability = uniform(0, 0.55) ** 2
        self.scatter_probability = uniform(0, 0.7) ** 2  # of moving to an adjacent pixel
        # The fixed low rate models a recording that has been denoised.
        self.noise_hertz = np.exp(uniform(np.log(0.02), np.log(0.8))) if uniform() < 0.7 else 0.005
        self.noise_on_probability = uniform(0.3, 1)
        self.hot_pixels = rng.integers(_PIXEL_COUNT, size=rng.integers(6))
        # Only the brightest pixels have the bandwidth to follow a lamp's flicker.
        self.flicker_amplitude = uniform(0.3, 0.9) * contrast if uniform() < 0.25 else 0
        self.bright_fraction = uniform(0.05, 0.5)
        self.filtered = self.reference = self.flicker_gain = np.empty(0, np.float32)

    def generate_events(self, images: Images, times_us: NDArray[np.int64]) -> Events:
        """The events of the steps that start at `times_us`. State persists between calls."""
        rng = self.rng
        pixel, change, t = self._detect_changes(images.reshape(len(images), -1), times_us)
        counts = (np.abs(change) / self.threshold[pixel]).astype(int).clip(1, _MAX_EVENTS_PER_STEP)
        counts *= rng.random(len(counts)) >= self.drop_probability
        t, pixel = t.repeat(counts), pixel.repeat(counts)
        on = (change > 0).repeat(counts) ^ (rng.random(len(t)) < self.inversion_probability)
        scattered = np.flatnonzero(rng.random(len(t)) < self.scatter_probability)
        coordinates = np.divmod(pixel[scattered], SIZE) + rng.integers(-1, 2, (2, len(scattered)))
        pixel[scattered] = np.ravel_multi_index(tuple(coordinates), (SIZE, SIZE), "clip")

        seconds = len(times_us) * STEP_US / 1e6
        noise_count = rng.poisson(self.noise_hertz * _PIXEL_COUNT * seconds)
        noise = rng.integers(_PIXEL_COUNT, size=noise_count)
        noise = np.append(noise, self.hot_pixels.repeat(rng.poisson(_HOT_PIXEL_HERTZ * seconds)))
        on = np.append(on, rng.random(len(noise)) < self.noise_on_probability)
        t = np.append(t, rng.choice(times_us, len(noise)))
        return sort_events(t + rng.integers(STEP_US, size=len(t)), np.append(pixel, noise), on)

    def _detect_changes(
        self, images: NDArray[np.float32], times_us: NDArray[np.int64]
    ) -> tuple[NDArray, NDArray, NDArray]:
        """The pixel index, log intensity change and step time of every threshold crossing."""
        if not self.filtered.size:
            self.filtered = images[0].copy()
            phase = self.rng.random(_PIXEL_COUNT, np.float32) - 0.5
            self.reference = self.filtered + self.threshold * phase
            low, high = np.quantile(self.filtered, [1 - self.bright_fraction, 0.98]).tolist()
            self.flicker_gain = ((self.filtered - low) / (high - low + 1e-6)).clip(0, 1)
        if self.flicker_amplitude:
            flicker = self.flicker_amplitude * np.sin(2 * np.pi * _FLICKER_HERTZ * times_us / 1e6)
            images = images + flicker.astype(np.float32)[:, None] * self.flicker_gain
        pixels, changes = [], []
        noise_offsets = self.rng.integers(_PIXEL_COUNT, size=len(images))
        for image, offset in zip(images, noise_offsets, strict=True):
            self.filtered += (image - self.filtered) * self.low_pass_gain
            noise = self.temporal_noise[offset : offset + _PIXEL_COUNT]
            change = self.filtered - self.reference + noise
            fired = np.flatnonzero(np.abs(change + self.imbalance) > self.threshold)
            pixels.append(fired)
            changes.append(change[fired])
            self.reference[fired] = self.filtered[fired]
        t = times_us.repeat([len(fired) for fired in pixels])
        return np.concatenate(pixels), np.concatenate(changes), t
