"""The layouts of the detection head's cells and boxes."""

from amaranth import Shape
from amaranth.lib import data

from tritwave_sw.ir.detection import (
    CELL_UNITS,
    CLASS_CHANNELS,
    LOGIT_RANGE,
    OFFSET_RANGE,
    SIZE_RANGE,
)

from ....config import Config
from ....target.detection import count_detection_classes

# By channel, in the order of the map.
RANGES = dict(
    zip(
        CLASS_CHANNELS,
        (LOGIT_RANGE, SIZE_RANGE, SIZE_RANGE, OFFSET_RANGE, OFFSET_RANGE),
        strict=True,
    )
)
VALUES = data.StructLayout({name: range(low, high + 1) for name, (low, high) in RANGES.items()})
LOGIT = Shape.cast(VALUES["logit"].shape)


def get_class_index_range(config: Config) -> range:
    return range(max(count_detection_classes(config), 2))


def get_rank_range(config: Config) -> range:
    return range(max(config.boxes, 2))


def get_cell_layout(config: Config) -> data.StructLayout:
    """Return the layout of one class's values at one cell. The flush adds two rows to the map."""
    return data.StructLayout(
        {
            "valid": 1,
            "class_index": get_class_index_range(config),
            "y": range(config.extent + 2),
            "x": range(config.extent + 1),
            "values": VALUES,
        }
    )


def get_box_layout(config: Config) -> data.StructLayout:
    """Return the layout of the fields of `tritwave_sw.reference.detection.Box`."""
    centre = range(OFFSET_RANGE[0], config.extent * CELL_UNITS + OFFSET_RANGE[1])
    return data.StructLayout(
        {
            "class_index": get_class_index_range(config),
            "logit": LOGIT,
            **dict.fromkeys(("centre_x", "centre_y"), centre),
            **{name: VALUES[name].shape for name in ("width", "height")},
        }
    )
