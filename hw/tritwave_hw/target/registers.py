"""The compilation of `registers.rdl`, the SystemRDL description of the register map."""

from functools import cache
from pathlib import Path
from typing import Any

from systemrdl import RDLCompiler
from systemrdl.node import AddrmapNode

from ..config import Config
from .detection import has_map_exporter
from .fingerprint import compute_fingerprint
from .frame_settings import count_grid_bits
from .prototypes import get_prototype_bits

RDL_PATH = Path(__file__).with_name("registers.rdl")


def get_head_name(config: Config) -> str:
    """Return the name of the core's output head, as the register map and the RTL know it."""
    selectors = {
        "detection": config.boxes,
        "map": config.output_words,
        "synthesis": config.synthesis,
        "prototypes": config.learned_classes,
    }
    return next((name for name, is_selected in selectors.items() if is_selected), "classification")


@cache
def compile_address_map(config: Config) -> AddrmapNode:
    """Return the register map, elaborated for `config`."""
    compiler = RDLCompiler()
    compiler.compile_file(str(RDL_PATH))
    parameters: dict[str, Any] = {
        "FRONT_END": config.frontend,
        "HEAD": get_head_name(config),
        "CLASSES": config.total_classes,
        "LEARNED_CLASSES": config.learned_classes,
        "BOXES": config.boxes,
        "HAS_MAP_EXPORT": has_map_exporter(config),
        "CHANNELS": config.channels,
        "PROTOTYPE_BITS": get_prototype_bits(config),
        "LAYERS": config.layers,
        "HAS_COUNTERS": config.counters,
        "HAS_EXPORT": config.export,
        "HAS_MEMORY_TEST": config.memory_test,
        "FINGERPRINT": compute_fingerprint(config),
        "HAS_HOST_TILES": config.host_tiles,
        "SENSOR_BITS": config.sensor_bits,
        "GRID_BITS": count_grid_bits(config),
        "PERIOD_BITS": config.period_bits,
        "FRACTION_BITS": config.fraction_bits,
    }
    return compiler.elaborate(parameters=parameters).top
