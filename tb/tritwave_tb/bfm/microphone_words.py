"""The words that the microphone models and the PCM stream take."""

import numpy as np
from numpy.typing import NDArray

I2S_WORD_BITS = 24
PDM_WORD_BITS = 16  # the earliest is bit 0
RIGHT_BIT = 24  # set in each word of a microphone that is wired as the right channel
MIN_PDM_GAIN = 2  # the modulator is stable up to about half of full scale
STANDBY_CYCLES = 512  # without a rising edge of SCK, after which the I2S model restarts

type Words = NDArray[np.uint32]


def encode_pcm_words(samples: NDArray[np.int16]) -> Words:
    return samples.view(np.uint16).astype(np.uint32)


def encode_i2s_words(samples: NDArray[np.int16], gain: int, right: bool) -> Words:
    """Return 24-bit words that `gain` amplifies to `samples`. The bits that it drops vary."""
    dropped_bit_count = I2S_WORD_BITS - 16 - gain
    words = samples.astype(np.int64) << dropped_bit_count
    words |= np.arange(len(samples)) % (1 << dropped_bit_count)
    return (words % (1 << I2S_WORD_BITS) | right << RIGHT_BIT).astype(np.uint32)


def encode_pdm_words(bits: NDArray[np.bool_], right: bool) -> Words:
    words = np.packbits(bits, bitorder="little").view("<u2").astype(np.uint32)
    return words | np.uint32(right << RIGHT_BIT)
