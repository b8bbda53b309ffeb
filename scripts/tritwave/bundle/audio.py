"""The parts of a bundle that are specific to an audio core."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.clock import get_minimum_clock_hz
from tritwave_hw.config import Config
from tritwave_hw.target.audio import (
    BASE_CLOCK_HZ,
    get_clock_step_hz,
    get_half_period,
    round_up_clock_hz,
)
from tritwave_sw.audio.clip import AudioClip, open_audio_clip
from tritwave_sw.audio.example import create_seeded_noise
from tritwave_sw.errors import InputError
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.network import Network

_OUTPUT_SAMPLE = 3 << 28  # in the testbench's event file: the next expected sample on `pcm`


def choose_audio_clock_hz(config: Config, network: Network, clock_hz: int | None) -> int:
    """Return `clock_hz`, or the lowest clock that suits the microphones and `network`."""
    if clock_hz is not None:
        count_half_period(config, clock_hz)
        return clock_hz
    with suppress(InputError):  # the bundle reports a network that does not fit
        return round_up_clock_hz(
            get_minimum_clock_hz(compile_network(network, config)), _get_step_hz(config)
        )
    return 6 * BASE_CLOCK_HZ


def _get_step_hz(config: Config) -> int:
    return max(map(get_clock_step_hz, config.ports))


def count_half_period(config: Config, clock_hz: int) -> int:
    """Return the field `half_period`. It is 0 if `clock_hz` suits only the core's stream ports."""
    try:
        return get_half_period(clock_hz)
    except InputError:
        if config.ports != ("stream",):
            raise
        return 0


def create_audio_test_clip(network: Network, hop_count: int) -> AudioClip:
    noise = create_seeded_noise(hop_count * network.input.hop)
    return open_audio_clip(noise, network, tail_samples=0)


def encode_hops(clip: AudioClip) -> Iterator[tuple[list[int], list[int]]]:
    """Yield the testbench's words for each hop's samples, and for a denoiser's expected output."""
    samples = np.concatenate(list(clip.chunks()))
    inputs = samples.view(np.uint16).astype(int).reshape(clip.frame_count, -1)
    outputs = inputs[:, :0]
    if isinstance(clip.network.task, Denoising):
        from tritwave_sw.reference.synthesis import synthesise_samples

        expected = synthesise_samples(clip.network, samples).view(np.uint16)
        outputs = expected.astype(int).reshape(inputs.shape) | _OUTPUT_SAMPLE
    return zip(inputs.tolist(), outputs.tolist(), strict=True)
