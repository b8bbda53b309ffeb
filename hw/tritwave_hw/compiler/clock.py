"""The slowest clock at which a core runs a network in real time."""

from tritwave_sw.errors import InputError

from ..config import Config
from ..target.frame_settings import count_sweep_cycles
from ..target.geometry import ceil_div
from .audio import get_audio_clock_hz
from .program import TICK_TO_INTERRUPT, Program


def get_power_up_cycles(config: Config) -> range:
    """Return the cycles by which power gating may delay an inference, without the switch's delay.

    The delay is 6 cycles if the engine is off, and longest if it has just begun to switch off.
    """
    return range(1, 11) if config.power_gating else range(1)


def get_minimum_clock_hz(program: Program) -> int:
    """Return the lowest frequency at which worst-case inferences lose no frame tick.

    An inference must end within one stride. The first layer also locks the frame buffer, and only
    one tick can wait for it, so that layer must end within two frames. Each frame's sweep
    starts only when its tick could close it, and takes at most half of a frame from the events.
    """
    encoder = program.network.input
    power_up_cycles = max(get_power_up_cycles(program.config))
    worst_cycles = program.worst_cycles + power_up_cycles
    if program.config.frontend == "audio":
        return get_audio_clock_hz(program.network, program.config, worst_cycles)
    locked_cycles = program.layer_cycles[0] + TICK_TO_INTERRUPT + power_up_cycles
    sweep_cycles = count_sweep_cycles(program.config)
    return max(
        ceil_div((worst_cycles + sweep_cycles) * encoder.fps, encoder.stride),
        ceil_div((locked_cycles + 2 * sweep_cycles) * encoder.fps, 2),
        2 * sweep_cycles * encoder.fps,
    )


def check_clock(program: Program, clock_hz: int, remedy: str) -> None:
    """Raise `InputError`, ending in `remedy`, if `clock_hz` is below the minimum."""
    if clock_hz < (minimum_hz := get_minimum_clock_hz(program)):
        raise InputError(
            f"a clock of {clock_hz} Hz is too slow for {program.network.input.fps:g} fps: the "
            f"network's worst case of {program.worst_cycles:,} cycles on this core needs "
            f"{minimum_hz} Hz ({minimum_hz / 1e6:.2f} MHz): {remedy}"
        )
