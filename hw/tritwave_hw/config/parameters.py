"""The range of each `Config` field, and the groups of fields."""

from typing import Literal

from tritwave_sw.ir.polynomial import MAX_CLIP, MAX_DEGREE

from ..target.audio import AUDIO_LIMITS

Port = Literal["stream", "dvs128", "dvs132s", "evt2", "i2s", "pdm"]

LIMITS = {
    "units": (1, 256),
    "slice_channels": (1, 64),
    "channels": (1, 4096),
    "layers": (1, 64),
    "classes": (1, 256),
    "steps": (1, 255),
    "frames": (1, 4096),
    "width": (1, 320),
    "height": (1, 320),
    "weights": (1, 1 << 24),
    "weight_words": (1, (1 << 16) - 1),
    "map_words": (1, 1 << 20),
    "learned_classes": (0, 255),
    "embedding_bits": (2, 18),
    "taps": (1, 255),
    "bins": (0, 255),
    "degree": (0, MAX_DEGREE),
    "clip": (1, MAX_CLIP),
    "sum_bits": (4, 32),
    "activation_bits": (0, 9),
    "input_bits": (2, 9),
    "weight_digits": (1, 6),
    "multiplier_bits": (1, 15),
    "bias_bits": (1, 32),
    "residual_bits": (0, 24),
    "output_bits": (2, 24),
    "scale_words": (1, (1 << 16) - 1),
    "history": (1, 1024),
    "states": (0, 4),
    "state_bits": (9, 16),
    "state_words": (1, 1 << 20),
    "state_channels": (1, (1 << 16) - 1),
    "state_weight_bits": (2, 8),
    "boxes": (0, 64),
    "output_words": (0, 1 << 20),
    "max_offset": (1, 511),
    "ram_ports": (1, 2),
    "sensor_bits": (4, 12),
    "period_bits": (8, 31),
    "fraction_bits": (1, 16),
    "sensor_hz": (1_000_000, 1_000_000_000),
    "scan_period_us": (0, 1_000_000),
    "scan_restart_us": (1, 1_000_000),
    **AUDIO_LIMITS,
}

MAX_EVENT_FRAMES = 64
MAX_TERNARY_CHANNELS = 1024

# The fields that affect a core and its images only if `activation_bits` is not 0.
QUANTISED_PARAMETERS = (
    "activation_bits",
    "input_bits",
    "weight_digits",
    "multiplier_bits",
    "bias_bits",
    "residual_bits",
    "output_bits",
    "scale_words",
    "depthwise",
    "pooling",
    "upsampling",
    "history",
    "states",
    "state_bits",
    "state_words",
    "state_channels",
    "state_weight_bits",
    "frontend",
    "boxes",
    "output_words",
    "synthesis",
)

# The fields that do not affect a network's image. `target/fingerprint.py` lists the others.
INTEGRATION_PARAMETERS = (
    "ram_ports",
    "accumulators",
    "clock_gating",
    "fine_skip",
    "skip_empty",
    "dft",
    "memory_test",
    "power_gating",
    "ports",
    "bus",
    "separate_clocks",
    "sensor_hz",
    "engine",
    "export",
    "trace",
    "counters",
    "host_tiles",
    "sensor_bits",
    "period_bits",
    "fraction_bits",
    "scan_period_us",
    "scan_restart_us",
    "scan_y_codes",
    "scan_x_codes",
    "scan_pixels",
)
