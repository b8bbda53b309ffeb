"""The parameters and cycle counts of the heads that take an output map."""

from typing import TYPE_CHECKING

from tritwave_sw.errors import InputError
from tritwave_sw.ir.detection import CLASS_CHANNELS

if TYPE_CHECKING:
    from ..config import Config

BOX_REGISTERS = ("score", "centre", "size")  # their fields are those of a `Box`
FLUSH_CYCLES_PER_CELL = 2
DRAIN_CYCLES = 3  # from the flush's last cell to the complete list


def validate_map_config(config: Config) -> None:
    """Raise `InputError` unless `config` can have the head of `boxes` or `output_words`."""
    field = "boxes" if config.boxes else "output_words"
    requirements = {
        "learned_classes = 0": not config.learned_classes,
        "synthesis = false": not config.synthesis,
        f"classes of at least {len(CLASS_CHANNELS)}": (
            not config.boxes or count_detection_classes(config)
        ),
    }
    if missing := [text for text, is_met in requirements.items() if not is_met]:
        raise InputError(f"{field} = {getattr(config, field)} needs {', '.join(missing)}")


def count_detection_classes(config: Config) -> int:
    """Return the largest class count of a detector. `config.classes` bounds a map's channels."""
    return config.classes // len(CLASS_CHANNELS)


def has_map_exporter(config: Config) -> bool:
    return config.export and config.output_words > 0


def count_detection_cycles(class_count: int, column_count: int) -> int:
    """Return the cycles by which the detection head delays the result of a map."""
    return FLUSH_CYCLES_PER_CELL * class_count * (column_count + 1) + DRAIN_CYCLES
