"""Random values for the front end's parameters, and the stimulus that they allow."""

from dataclasses import replace

from numpy.random import Generator, default_rng

from tritwave_hw.config import Config
from tritwave_hw.target.frame_settings import count_sweep_cycles
from tritwave_sw.clip import Clip

from ..cosim.options import DriveOptions
from .random_values import draw_choice


def draw_front_end(config: Config, seed: int) -> Config:
    """Return `config`, or for half of the seeds with narrower settings and maybe no host tiles."""
    rng = default_rng([seed, 7])
    if rng.random() < 0.5:
        return config
    grid_bits = (2 * max(config.width, config.height) - 1).bit_length()
    return replace(
        config,
        host_tiles=not config.ports or draw_choice(rng, False, True),
        sensor_bits=int(rng.integers(max(grid_bits, 4), 12)),
        period_bits=int(rng.integers(22, 31)),
        fraction_bits=int(rng.integers(1, 16)),
    )


def draw_drive_options(
    rng: Generator, config: Config, clip: Clip, port: str, cycles: int, stall_seed: int
) -> DriveOptions:
    """Return options that trace every layer. `cycles` is an inference's worst case."""
    encoder = clip.network.input
    # A timer about as fast as the engine and the sensor puts ticks among events and inferences.
    input_cycles = clip.summary.events / clip.frame_count * (20 if port.startswith("dvs") else 1)
    period = rng.uniform(0.3, 1.5) * cycles / encoder.stride + input_cycles / 2 + 4
    timed = port != "host" and config.trace and rng.random() < 0.3
    return DriveOptions(
        port=port,
        clock_hz=get_timer_clock_hz(config, period, encoder.fps) if timed else None,
        stall_seed=draw_choice(rng, None, stall_seed),
        trace_range=(0, 2**31 * config.trace),
    )


def get_timer_clock_hz(config: Config, period_cycles: float, fps: int) -> int:
    """Return a clock that gives about `period_cycles` a frame besides the sweep."""
    period_cycles += count_sweep_cycles(config)
    fraction_fits = fps < 1 << config.fraction_bits
    return int(period_cycles * fps) if fraction_fits else int(period_cycles) * fps
