"""The registries of operator, input encoder and task types, and the lookup for dispatch tables.

The tags and keys here are those of the network file. Version 3 adds `sensor`.
"""

from collections.abc import Mapping
from typing import Any

from ..errors import InputError
from .audio import AUDIO_SCHEMA, AudioInput
from .denoising import DENOISING_SCHEMA, Denoising
from .detection import DETECTION_SCHEMA, Detection
from .image import IMAGE_SCHEMA, ImageInput
from .inputs import FrameInput, InputEncoder
from .operators import TERNARY_TYPES
from .polynomial import PolynomialInput
from .quantised import QUANTISED_TYPES
from .schema import Reserved, Schema, map_keys
from .tasks import Task


class UnknownOperatorError(InputError):
    """A dispatch table has no entry for the class of an operator or input encoder."""


_FRAME_KEYS = map_keys(
    *("fps", "frames", "stride", "width", "height", "downsample"),
    *("on_sum", "off_sum", "needs_polarity", "sensor"),
)
TIME_BIN_KEYS = _FRAME_KEYS | {"on_sum": Reserved(2), "off_sum": Reserved(-2)}

OPERATOR_TYPES = TERNARY_TYPES | QUANTISED_TYPES

INPUT_TYPES: dict[type[InputEncoder], Schema] = {
    FrameInput: Schema("frames", _FRAME_KEYS),
    PolynomialInput: Schema(
        "polynomial", TIME_BIN_KEYS | map_keys("clip", "off_weight", "mix", "lo", "hi")
    ),
    ImageInput: IMAGE_SCHEMA,
    AudioInput: AUDIO_SCHEMA,
}

TASK_TYPES: dict[type[Task], Schema] = {Detection: DETECTION_SCHEMA, Denoising: DENOISING_SCHEMA}


def get_handler[T](table: Mapping[type[Any], T], operator: object, consumer: str) -> T:
    """Return the entry of `table` for the exact class of `operator`.

    A subclass does not inherit its parent's entry, because it may compute another function.
    `consumer` names the table's owner in the error, as in "the golden model".
    """
    try:
        return table[type(operator)]
    except KeyError:
        message = f"{consumer} does not support the operator {type(operator).__name__}"
        raise UnknownOperatorError(message) from None
