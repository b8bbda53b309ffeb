"""Explicit key tables for stored objects, so that no Python name is part of a file format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError


@dataclass(frozen=True)
class Reserved:
    """In place of an attribute: the key is written with `value`, and ignored when it is read."""

    value: int


# From each key in a file, in file order, to the attribute and constructor parameter that holds it.
KeyTable = Mapping[str, str | Reserved]


@dataclass(frozen=True)
class Schema:
    """The representation of a class in a network file. A released tag or key never changes."""

    tag: str  # the value of the key "type"
    attributes: KeyTable  # in the JSON header
    tensors: KeyTable = field(default_factory=dict)


def map_keys(*keys: str, **attributes: str | Reserved) -> dict[str, str | Reserved]:
    """Return a key table. Each of `keys` is held by the attribute of the same name."""
    return {key: key for key in keys} | attributes


def encode_keys(instance: object, table: KeyTable) -> dict[str, Any]:
    """Return the value that `instance` has for each key of `table`."""
    return {
        key: source.value if isinstance(source, Reserved) else getattr(instance, source)
        for key, source in table.items()
    }


def decode_keys(values: Mapping[str, Any], table: KeyTable) -> dict[str, Any]:
    """Return the constructor arguments for stored `values`, with their lists as tuples."""
    arguments = {}
    for key, value in values.items():
        if key not in table:
            raise InputError(f"unknown key {key!r}; the keys are: {', '.join(table) or 'none'}")
        if isinstance(attribute := table[key], str):
            arguments[attribute] = _convert_lists(value)
    return arguments


def encode_nested(value: Any, tables: Mapping[type, KeyTable]) -> Any:
    """Return `value` as JSON data. Each class in it, except scalars and tuples, needs a table."""
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, tuple):
        return [encode_nested(item, tables) for item in value]
    items = encode_keys(value, tables[type(value)]).items()
    return {key: encode_nested(item, tables) for key, item in items}


def drop_nulls(table: dict[str, Any]) -> dict[str, Any]:
    """Treat a null key as absent, as it is in a file from a release with fewer keys."""
    return {key: value for key, value in table.items() if value is not None}


def _convert_lists(value: Any) -> Any:
    return tuple(map(_convert_lists, value)) if isinstance(value, list) else value
