"""Operators, input encoders and tasks as JSON values and arrays, by the registry's schemas."""

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .inputs import InputEncoder
from .operators import Layer
from .registry import INPUT_TYPES, OPERATOR_TYPES, TASK_TYPES, UnknownOperatorError, get_handler
from .schema import Schema, decode_keys, encode_keys
from .tasks import Task

_TAG_KEY = "type"
_CONSUMER = "the network file format"


def encode_input(encoder: InputEncoder) -> dict[str, Any]:
    return _encode_header(encoder, get_handler(INPUT_TYPES, encoder, _CONSUMER))


def decode_input(header: Mapping[str, Any]) -> Any:
    return _decode(INPUT_TYPES, header, {}, "input encoder")


def encode_task(task: Task) -> dict[str, Any]:
    return _encode_header(task, get_handler(TASK_TYPES, task, _CONSUMER))


def decode_task(header: Mapping[str, Any]) -> Task:
    return _decode(TASK_TYPES, header, {}, "task")


def encode_operator(operator: Layer) -> tuple[dict[str, Any], dict[str, NDArray]]:
    """Return the operator's JSON header and its arrays."""
    schema = get_handler(OPERATOR_TYPES, operator, _CONSUMER)
    arrays = encode_keys(operator, schema.tensors)
    return _encode_header(operator, schema), {
        key: np.ascontiguousarray(array) for key, array in arrays.items()
    }


def decode_operator(header: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> Layer:
    return _decode(OPERATOR_TYPES, header, arrays, "operator")


def _encode_header(instance: object, schema: Schema) -> dict[str, Any]:
    return {_TAG_KEY: schema.tag, **encode_keys(instance, schema.attributes)}


def _decode[T](
    registry: Mapping[type[T], Schema],
    header: Mapping[str, Any],
    arrays: Mapping[str, NDArray],
    description: str,
) -> T:
    values = dict(header)
    tag = values.pop(_TAG_KEY)
    for cls, schema in registry.items():
        if schema.tag == tag:
            attributes = decode_keys(values, schema.attributes)
            return cls(**attributes, **decode_keys(arrays, schema.tensors))
    tags = ", ".join(schema.tag for schema in registry.values())
    raise UnknownOperatorError(
        f"the {description} has the unknown type {reprlib.repr(tag)}; the types are {tags}"
    )
