"""Static backdrops in log intensity, and their images from a moving camera."""

import numpy as np
from numpy.typing import NDArray

from .renderer import SIZE, Images

Texture = NDArray[np.float32]  # (rows, columns)
_PANORAMA_SIZE = 256  # a power of two, so that a bit mask wraps coordinates


def sample_wall(rng: np.random.Generator) -> Texture:
    """Low-contrast tiles under an illumination gradient."""
    tiles = rng.normal(0, rng.uniform(0, 0.3), (17, 17)).repeat(8, 0).repeat(8, 1)
    top, left = rng.integers(8, size=2)
    ramp = np.linspace(-1, 1, SIZE)
    illumination = rng.uniform(-0.3, 0.3) * ramp + rng.uniform(-0.3, 0.3) * ramp[:, None]
    return (tiles[top : top + SIZE, left : left + SIZE] + illumination).astype(np.float32)


def sample_room(rng: np.random.Generator, size: int = SIZE) -> Texture:
    """Clutter: panels, thin edges, ellipses, stripes and speckle. The texture tiles seamlessly."""
    room = np.zeros((2 * size, 2 * size), np.float32)
    painted = np.zeros(room.shape, bool)
    contrast = rng.uniform(0.3, 1.2)
    count = round(rng.uniform(2, 7) ** 2 * (size / SIZE) ** 2)
    for extent in np.sort(np.exp(rng.uniform(np.log(3), np.log(44), count)))[::-1]:
        half = int(1.42 * extent) + 1
        y, x = np.mgrid[-half:half, -half:half].astype(np.float32)
        angle = rng.normal(0, 0.05) + rng.choice([0, np.pi / 2, np.pi / 2, rng.uniform(0, np.pi)])
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        u, v = x * cos + y * sin, y * cos - x * sin
        minor_extent = max(extent * rng.random() ** 1.5, 0.8)
        if rng.random() < 0.2:
            mask = (u / extent) ** 2 + (v / minor_extent) ** 2 < 1
        else:
            mask = (abs(u) < extent) & (abs(v) < minor_extent)
        color = np.full_like(u, rng.normal(0, contrast))
        if (pattern := rng.random()) < 0.2:
            color += 0.5 * contrast * np.sin(u * rng.uniform(0.4, 1.8))
        elif pattern < 0.35:
            color += contrast * rng.standard_normal(u.shape, np.float32)
        top, left = rng.integers(size, size=2)
        region = np.s_[top : top + 2 * half, left : left + 2 * half]
        np.copyto(room[region], color, where=mask)
        painted[region] |= mask
    # Fold the overhang back, then low-pass filter as a lens does.
    texture = room[:size, :size]
    for rows, columns in ((0, size), (size, 0), (size, size)):
        region = np.s_[rows : rows + size, columns : columns + size]
        texture = np.where(painted[region], room[region], texture)
    if rng.random() < 0.5:
        texture += rng.uniform(0.1, 0.5) * _sample_pink_noise(rng, size)
    for axis in (0, 1):
        texture = 0.5 * texture + 0.25 * (np.roll(texture, 1, axis) + np.roll(texture, -1, axis))
    return texture


def _sample_pink_noise(rng: np.random.Generator, size: int) -> Texture:
    """Noise of unit variance with the 1/f amplitude spectrum of natural images."""
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    spectrum = np.fft.rfft2(rng.standard_normal((size, size), np.float32)) / (frequency + 0.02)
    noise = np.fft.irfft2(spectrum)
    return (noise / noise.std()).astype(np.float32)


def sample_backdrop(rng: np.random.Generator) -> Texture:
    wall = sample_wall(rng)
    return wall + sample_room(rng) if rng.random() < 0.6 else wall


class Panorama:
    """A room under a time-varying similarity transform. Points are complex: column + 1j * row."""

    def __init__(self, rng: np.random.Generator, shift: NDArray, rotation: NDArray) -> None:
        """A point p, relative to the image center, appears at (p + shift) * rotation."""
        self.shift, self.rotation = shift, rotation
        room = sample_room(rng, _PANORAMA_SIZE)
        dx, dy = np.roll(room, -1, 1) - room, np.roll(room, -1, 0) - room
        # One gather fetches all four coefficients of the bilinear interpolation.
        self.coefficients = np.stack([room, dx, dy, np.roll(dx, -1, 0) - dx], -1).reshape(-1, 4)

    def render_steps(self, steps: slice) -> Images:
        axis = np.arange(SIZE, dtype=np.float32) - SIZE / 2
        images, mask = [], _PANORAMA_SIZE - 1
        shifts, inverses = self.shift[steps].tolist(), (1 / self.rotation[steps]).tolist()
        for shift, inverse in zip(shifts, inverses, strict=True):
            x = axis * inverse.real - (axis * inverse.imag + shift.real)[:, None]
            y = axis * inverse.imag + (axis * inverse.real - shift.imag)[:, None]
            column, row = np.floor(x), np.floor(y)
            index = (row.astype(np.int32) & mask) * _PANORAMA_SIZE + (
                column.astype(np.int32) & mask
            )
            value, dx, dy, dxy = self.coefficients.take(index, 0).transpose(2, 0, 1)
            x -= column
            images.append(value + x * dx + (y - row) * (dy + x * dxy))
        return np.stack(images)

    def transform_points(self, points: NDArray) -> NDArray:
        """Where points (steps, 2) of a static camera's image appear in the moving camera's."""
        moved = ((points - SIZE / 2) @ [1, 1j] + self.shift) * self.rotation
        return np.stack([moved.real, moved.imag], -1) + SIZE / 2
