"""Random audio cores, filter banks and denoisers. Each depends only on its seed."""

import itertools
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from tritwave_hw.compiler.audio import list_audio_requirements
from tritwave_hw.compiler.limits import DoesNotFit, check_requirements
from tritwave_hw.config import Config
from tritwave_hw.target.audio import AUDIO_PORTS, MAX_GAIN
from tritwave_sw.audio.clip import AudioClip, open_audio_clip
from tritwave_sw.audio.stream import Audio, quantise_samples
from tritwave_sw.ir.audio import (
    MAX_FRACTION_BITS,
    MAX_LOG_BITS,
    MAX_POLE_RADIUS,
    AudioInput,
    Section,
    compute_pole_radius,
    design_section,
)
from tritwave_sw.ir.denoising import MAX_CODE, PROCESSING_SAMPLES, WEIGHT_RANGE, Denoising
from tritwave_sw.ir.quantised import QuantisedConv2d
from tritwave_sw.network import Network

from ..bfm.microphone_words import MIN_PDM_GAIN
from ..cosim.options import DriveOptions
from ..cosim.runner import Case
from .quantised.calibration import calibrate_network
from .quantised.cases import Scene, draw_quantised_case
from .quantised.configs import COMPLETE_CORE
from .quantised.inputs import InputGenerator
from .quantised.operators import draw_range
from .random_values import draw_choice, draw_count, draw_size

_MAX_DRAWN_HOP = 16  # a sample from a microphone takes 128 cycles or more

# A small core with every audio feature.
AUDIO_CORE = replace(
    COMPLETE_CORE,
    frontend="audio",
    ports=AUDIO_PORTS,
    synthesis=True,
    ram_ports=1,
    width=1,
    height=1,
    frames=6,
    bands=6,
    sections=3,
    hop=16,
    sample_words=53,
    filter_bits=28,
    integrator_bits=36,
)


def draw_audio_config(seed: int) -> Config:
    """Return a configuration small enough to build in seconds. Seed 0 is `AUDIO_CORE`."""
    if not seed:
        return AUDIO_CORE
    rng = default_rng([seed, 10])
    band_count, hop, units = draw_count(rng, 12), draw_count(rng, 40), draw_choice(rng, 2, 4, 5)
    return replace(
        AUDIO_CORE,
        ports=tuple(rng.permutation(AUDIO_PORTS)[: draw_choice(rng, 1, 2, 3)].tolist()),
        synthesis=seed % 2 == 0,
        units=units,
        slice_channels=units,
        bands=band_count,
        frames=band_count,
        classes=max(band_count, 4),
        sections=draw_count(rng, 4),
        hop=hop,
        sample_words=2 * hop + int(rng.integers(30)),
        filter_bits=int(rng.integers(20, 32)),
        integrator_bits=int(rng.integers(22, 40)),
        input_bits=int(rng.integers(4, 10)),
        ram_ports=draw_choice(rng, 1, 2),
        clock_gating=bool(rng.random() < 0.8),
        bus=draw_choice(rng, "apb", "wishbone", "axi4lite"),
        separate_clocks=seed % 4 == 1,
        dft=seed % 4 == 3,
        memory_test=seed % 5 == 2,
        power_gating=seed % 3 == 2,
    )


class AudioInputGenerator(InputGenerator):
    def draw_encoder(self, rng: Generator, config: Config, shrink_factor: int) -> AudioInput:
        """Return a bank whose levels span the loudness of `create_clip`."""
        band_count = draw_size(rng, -(-min(config.bands, config.frames) // shrink_factor))
        section_count = draw_size(rng, config.sections)
        bands = tuple(
            tuple(_draw_section(rng) for _ in range(section_count)) for _ in range(band_count)
        )
        hop_limit = config.hop if rng.random() < 0.2 else min(config.hop, _MAX_DRAWN_HOP)
        fraction_bits = int(rng.integers(MAX_FRACTION_BITS // shrink_factor + 1))
        low, high = draw_range(rng, config.input_bits)
        low, high = min(low, 0), max(high, 1)
        log_bits = int(rng.integers(MAX_LOG_BITS + 1))
        middle_log = int(rng.integers(2, 12 + fraction_bits)) << log_bits
        return AudioInput(
            bands,
            hop=draw_size(rng, hop_limit),
            fraction_bits=fraction_bits,
            log_bits=log_bits,
            offset=max(middle_log - (low + high) // 2, 0),
            low=low,
            high=high,
            activity_level=int(rng.integers(low, high + 1)),
        )

    def create_clip(self, network: Network, levels: NDArray) -> AudioClip:
        """Return noise whose loudness in each hop follows `levels`, up to a clipped signal."""
        hop, loudness = network.input.hop, levels.reshape(len(levels), -1)[:, 0]
        amplitudes = np.where(loudness, 2.0 ** (6 * loudness - 4), 0)
        noise = default_rng(int(1e6 * abs(levels.sum()))).standard_normal((len(levels), hop))
        samples = quantise_samples((noise * amplitudes[:, None]).ravel())
        return open_audio_clip(Audio.from_samples(samples), network, tail_samples=0)

    def draw_options(self, rng: Generator, config: Config, clip: Any, cycles: int) -> DriveOptions:
        port = draw_choice(rng, *config.ports)
        return DriveOptions(
            port,
            stall_seed=draw_choice(rng, None, int(rng.integers(1 << 30))),
            trace_range=(0, clip.frame_count),
            gain=int(rng.integers(MIN_PDM_GAIN if port == "pdm" else 0, MAX_GAIN + 1)),
            right=bool(rng.integers(2)),
            speaker=isinstance(clip.network.task, Denoising) and rng.random() < 0.25,
        )


def draw_audio_case(config: Config, seed: int, inferences: int) -> Case:
    """Return a traced case. In a core with synthesis, odd seeds give a denoiser."""
    if config.synthesis and seed % 2:
        case = _draw_denoising_case(default_rng([seed, 11]), config, inferences)
    else:
        scene: Scene = "extremes" if seed % 10 == 8 else "sparse" if seed % 3 == 0 else "noise"
        case = draw_quantised_case(config, seed, inferences, scene, AudioInputGenerator())
    if case.options.port == "pdm":
        from ..bfm.sigma_delta import convert_to_pdm  # imports numba

        assert isinstance(case.clip, AudioClip)
        return replace(case, clip=convert_to_pdm(case.clip, case.options.gain, seed % 4 < 2))
    return case


def _draw_section(rng: Generator) -> Section:
    """Return a designed section, or any stable coefficients."""
    while True:
        section = design_section(*np.exp(rng.uniform(np.log(40), np.log([7900, 3000]))))
        if rng.random() < 0.3:
            section = int(rng.integers(1, 256)), int(rng.integers(1, 256)), int(rng.integers(16))
        if compute_pole_radius(section) <= MAX_POLE_RADIUS:
            return section


def _draw_denoising_case(rng: Generator, config: Config, inferences: int) -> Case:
    """Return a denoiser of one layer. The other cases cover the engine."""
    generator = AudioInputGenerator()
    for shrink_factor in itertools.count(1):
        encoder = generator.draw_encoder(rng, config, 1 + shrink_factor // 8)
        encoder = replace(encoder, hop=1 << encoder.hop.bit_length() - 1)
        band_count = len(encoder.bands)
        buffered_count = encoder.hop + min(encoder.hop, PROCESSING_SAMPLES)
        delay = draw_size(rng, min(config.sample_words - buffered_count + 1, 40)) - 1
        taps = tuple(draw_size(rng, delay + 1) - 1 for _ in range(band_count))
        weights = rng.integers(-200, 200, band_count).clip(*WEIGHT_RANGE)
        layer = QuantisedConv2d(
            rng.integers(-1, 2, (band_count, band_count, 1, 1), np.int8),
            np.ones(band_count, np.int32),
            np.zeros(band_count, np.int32),
            shift=0,
            low=0,
            high=MAX_CODE,
        )
        network = Network(
            encoder, (layer,), (), task=Denoising(delay, taps, tuple(weights.tolist()))
        )
        with suppress(DoesNotFit):
            check_requirements(list_audio_requirements(network), config)
            break
    window_count = inferences + 2 + delay // encoder.hop
    clip = generator.create_clip(network, rng.uniform(-0.5, 1.2, (window_count, 1)))
    network = calibrate_network(rng, network, config, np.stack(list(clip.frames())))
    clip = replace(clip, network=network)
    return Case(clip, generator.draw_options(rng, config, clip, 0))
