"""The audio front end's limits, its rows in the image, and its cycle counts."""

from math import ceil
from typing import TYPE_CHECKING

from amaranth import signed
from amaranth.lib import data

from tritwave_sw.errors import InputError
from tritwave_sw.ir.audio import (
    MAX_BANDS,
    MAX_FRACTION_BITS,
    MAX_HOP,
    MAX_LOG_BITS,
    MAX_SECTIONS,
    MAX_SHIFT,
    SAMPLE_RATE,
    AudioInput,
)
from tritwave_sw.ir.denoising import PROCESSING_SAMPLES

if TYPE_CHECKING:
    from ..config import Config, Port

# The index is the code in the register `audio.input`.
AUDIO_PORTS: tuple[Port, ...] = ("stream", "i2s", "pdm")
SLOW_PDM_CODE = 3  # the port `pdm` at 1.024 MHz, and not at 2.048 MHz
MICROPHONE_PORTS = AUDIO_PORTS[1:]
FRAME_CLOCKS = 64  # periods of the I2S clock in one sample period
BASE_CLOCK_HZ = 2 * FRAME_CLOCKS * SAMPLE_RATE  # the core's clock for `half_period` = 1
MAX_HALF_PERIOD = 255
MICROPHONE_BITS = 24  # full scale of both microphone ports, before the gain
MAX_GAIN = 8
DEFAULT_GAIN = 4  # 24 dB: a microphone of -26 dBFS at 94 dB SPL then clips at 96 dB SPL

# The fields of `Config` that only an audio core uses, with their ranges.
AUDIO_LIMITS = {
    "bands": (1, MAX_BANDS),
    "sections": (1, MAX_SECTIONS),
    "hop": (1, MAX_HOP),
    "sample_words": (2, 1 << 14),
    "filter_bits": (16, 48),
    "integrator_bits": (16, 48),
}

# A band has one row for each of the core's sections, and then a `TAP` row in a core with synthesis.
# A section with a `damping` of 0 passes its input on.
SECTION = data.StructLayout({"damping": 8, "tuning": 8, "shift": range(MAX_SHIFT + 1)})
TAP = data.StructLayout({"weight": signed(8), "offset": 11})  # `offset` is the delay minus the tap
SETTINGS_ROW_COUNT = 3  # they precede the bands' rows


def validate_audio_config(config: Config) -> None:
    """Raise `InputError` if the ports, the head or the bank do not suit the front end."""
    if config.frontend != "audio":
        if microphone_ports := [port for port in config.ports if port in MICROPHONE_PORTS]:
            raise InputError(f'the port {microphone_ports[0]} needs frontend = "audio"')
        if config.synthesis:
            raise InputError('synthesis = true needs frontend = "audio"')
        return
    if not config.ports or not set(config.ports) <= set(AUDIO_PORTS):
        raise InputError(
            f'frontend = "audio" needs ports from {list(AUDIO_PORTS)}, not {list(config.ports)}'
        )
    if config.export or config.boxes or config.output_words:
        raise InputError('frontend = "audio" needs export = false, boxes = 0 and output_words = 0')


def get_default_port(config: Config) -> str:
    """Return the core's first microphone port, or else `stream`."""
    return min(config.ports, key=lambda name: name == "stream")


def get_settings_layout(config: Config) -> data.StructLayout:
    """Return the layout of the first rows. `delay` and `ramp_shift` are for synthesis."""
    fields = {
        "hop": range(config.hop + 1),
        "last_band": range(config.bands),
        "fraction_bits": range(MAX_FRACTION_BITS + 1),
        "log_shift": range(MAX_LOG_BITS + 1),  # MAX_LOG_BITS - log_bits
        "offset": 10,
        "low": signed(8),
        "high": 8,
        "activity_level": signed(9),
        "synthesise": int(config.synthesis),
        "delay": TAP["offset"].width * config.synthesis,
        "ramp_shift": 4 * config.synthesis,  # `count_ramp_bits` - log2(hop)
    }
    return data.StructLayout(fields)


def count_ramp_bits(config: Config) -> int:
    """Return the fraction bits of a gain during its ramp."""
    return config.hop.bit_length() - 1


def count_sum_bits(config: Config) -> int:
    """Return the width of a band's sum of magnitudes."""
    return config.filter_bits - 1 + config.hop.bit_length()


def count_band_rows(config: Config) -> int:
    return config.sections + config.synthesis


def count_audio_rows(config: Config) -> int:
    """Return the maximum row count of the front end's record."""
    return SETTINGS_ROW_COUNT + config.bands * count_band_rows(config)


def count_pass_cycles(config: Config, band_count: int, hop: int, is_synthesis: bool) -> int:
    """Return the most cycles of one pass of the bank. Each sample that arrives can add one."""
    sections = config.sections
    finish_cycles = max(sections + 1, 2 if is_synthesis else count_sum_bits(config) + 1)
    return band_count * (count_band_rows(config) + hop + sections + 2 + finish_cycles) + 4


def get_clock_step_hz(port: str, slow_pdm: bool = False) -> int:
    """Return the frequency of which the core's clock must be a multiple, for `port`."""
    return 2 * BASE_CLOCK_HZ if port == "pdm" and not slow_pdm else BASE_CLOCK_HZ


def get_half_period(clock_hz: int, step_hz: int = BASE_CLOCK_HZ) -> int:
    """Return the cycles of each level of the I2S clock, for a sample rate within 1%."""
    max_multiple = MAX_HALF_PERIOD * BASE_CLOCK_HZ // step_hz
    nearest_hz = min(max(round(clock_hz / step_hz), 1), max_multiple) * step_hz
    if abs(clock_hz / nearest_hz - 1) > 0.01:
        raise InputError(
            f"a clock of {clock_hz} Hz gives no sample rate of {SAMPLE_RATE} Hz: it must be within "
            f"1% of a multiple of {step_hz} Hz, such as {nearest_hz} Hz"
        )
    return nearest_hz // BASE_CLOCK_HZ


def get_minimum_audio_clock_hz(
    config: Config, encoder: AudioInput, delay: int | None, inference_cycles: int
) -> int:
    """Return the lowest frequency that loses no sample. `delay` is None unless it denoises.

    A hop's passes and inference must end within one hop, and its passes before the ring is full.
    A denoiser's must also end within `PROCESSING_SAMPLES`.
    """
    band_count, hop = len(encoder.bands), encoder.hop
    ring_cycles = count_pass_cycles(config, band_count, hop, is_synthesis=False)
    total_cycles = ring_cycles + inference_cycles
    free_samples = config.sample_words - hop - (delay or 0)
    if delay is not None:
        ring_cycles = total_cycles = total_cycles + count_pass_cycles(config, band_count, hop, True)
        free_samples = min(free_samples, PROCESSING_SAMPLES)
    deadlines = (total_cycles, hop), (ring_cycles, free_samples)
    # Each sample that arrives takes one cycle from a pass.
    return max(ceil((cycles / samples + 1) * SAMPLE_RATE) for cycles, samples in deadlines)


def round_up_clock_hz(minimum_hz: int, step_hz: int) -> int:
    """Return the lowest multiple of `step_hz` from `minimum_hz` up."""
    return ceil(minimum_hz / step_hz) * step_hz
