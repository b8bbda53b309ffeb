"""The in-memory representation of an audio stream."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..ir.audio import SAMPLE_BITS, SAMPLE_RATE

FULL_SCALE = 1 << (SAMPLE_BITS - 1)
type Samples = NDArray[np.int16]


@dataclass(frozen=True)
class SourceFormat:
    """The properties of a file before conversion."""

    container: str = ""
    encoding: str = "PCM_16"
    sample_rate: int = SAMPLE_RATE
    channel_count: int = 1


@dataclass(frozen=True)
class Audio:
    """Mono samples at `SAMPLE_RATE` that can be iterated any number of times, in chunks."""

    name: str
    chunks: Callable[[], Iterator[Samples]]
    sample_count: int
    notes: tuple[str, ...] = ()  # the reader's conversions, for display
    source: SourceFormat = SourceFormat()

    @staticmethod
    def from_samples(samples: Samples, name: str = "array") -> Audio:
        """Wrap `samples`, which are already mono and at `SAMPLE_RATE`."""
        if not (
            isinstance(samples, np.ndarray) and samples.dtype == np.int16 and samples.ndim == 1
        ):
            actual = f"{np.asarray(samples).dtype} with shape {np.shape(samples)}"
            raise InputError(f"{name}: samples must be an int16 array of rank 1, not {actual}")
        return Audio(name, lambda: iter([samples]), len(samples))

    @property
    def seconds(self) -> float:
        return self.sample_count / SAMPLE_RATE

    def read_samples(self) -> Samples:
        """Return the whole stream as one array."""
        return np.concatenate([np.zeros(0, np.int16), *self.chunks()])


def quantise_samples(signal: NDArray[np.floating]) -> Samples:
    """Round and clip `signal`, whose full scale is 1, to 16 bits."""
    return np.rint(signal * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1).astype(np.int16)
