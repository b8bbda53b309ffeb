"""An audio network's requirements on a core, and its rows in the image."""

from tritwave_sw.ir.audio import MAX_LOG_BITS, AudioInput
from tritwave_sw.ir.denoising import PROCESSING_SAMPLES, Denoising
from tritwave_sw.ir.filter_bounds import compute_word_widths
from tritwave_sw.network import Network

from ..config import Config
from ..target.audio import (
    FRAME_CLOCKS,
    SECTION,
    SETTINGS_ROW_COUNT,
    TAP,
    count_ramp_bits,
    get_minimum_audio_clock_hz,
    get_settings_layout,
)
from ..target.geometry import ceil_div
from ..target.image import RecordData, to_bits
from ..target.records import WORD_BITS, Record
from .limits import Requirement

_BAND_OVERHEAD_CYCLES = 64  # bounds the cycles of a band's analysis beyond one for each sample
_BYPASS = 0, 0, 0  # the coefficients of a section that a network does not use


def get_audio_parts(network: Network) -> tuple[AudioInput, Denoising | None]:
    encoder, task = network.input, network.task
    assert isinstance(encoder, AudioInput)
    return encoder, task if isinstance(task, Denoising) else None


def get_audio_clock_hz(network: Network, config: Config, inference_cycles: int) -> int:
    """Return the lowest frequency at which the core loses no sample."""
    encoder, denoising = get_audio_parts(network)
    delay = denoising.delay if denoising else None
    return get_minimum_audio_clock_hz(config, encoder, delay, inference_cycles)


def list_audio_requirements(network: Network) -> list[Requirement]:
    """The ring must also hold the samples that arrive before a hop is discarded."""
    (encoder, denoising), subject = get_audio_parts(network), "the filter bank"
    widths, band_count, hop = compute_word_widths(encoder), len(encoder.bands), encoder.hop
    if denoising:
        sample_count = denoising.delay + hop + min(hop, PROCESSING_SAMPLES)
    else:  # enough for the slowest clock of a microphone port
        analysis_cycles = band_count * (hop + _BAND_OVERHEAD_CYCLES)
        sample_count = hop + min(hop, ceil_div(analysis_cycles, 2 * FRAME_CLOCKS - 1))
    filter_bits = max(widths.v, widths.y, widths.operand)
    return [
        Requirement("bands", band_count, subject, "bands"),
        Requirement("sections", encoder.section_count, subject, "sections in a band"),
        Requirement("hop", hop, subject, "samples in a hop"),
        Requirement("sample_words", sample_count, subject, "buffered samples"),
        Requirement("filter_bits", filter_bits, subject, "bits in a signal"),
        Requirement("integrator_bits", widths.u, subject, "bits in an integrator"),
    ]


def build_audio_records(network: Network, config: Config) -> list[RecordData]:
    encoder, denoising = get_audio_parts(network)
    copied_names = "hop", "fraction_bits", "offset", "low", "high", "activity_level"
    fields = {name: getattr(encoder, name) for name in copied_names}
    fields |= {"last_band": len(encoder.bands) - 1, "log_shift": MAX_LOG_BITS - encoder.log_bits}
    if denoising:
        ramp_shift = count_ramp_bits(config) - (encoder.hop.bit_length() - 1)
        fields |= {"synthesise": 1, "delay": denoising.delay, "ramp_shift": ramp_shift}
    settings = get_settings_layout(config).const(fields).as_bits()
    rows = [settings >> index * WORD_BITS for index in range(SETTINGS_ROW_COUNT)]
    for index, band in enumerate(encoder.bands):
        for section in (*band, *[_BYPASS] * (config.sections - len(band))):
            rows.append(SECTION.const(dict(zip(SECTION.members, section, strict=True))).as_bits())
        if denoising:
            offset = denoising.delay - denoising.taps[index]
            rows.append(TAP.const({"weight": denoising.weights[index], "offset": offset}).as_bits())
        elif config.synthesis:
            rows.append(0)
    return [(Record.POLYNOMIAL, 0, to_bits(rows, WORD_BITS))]
