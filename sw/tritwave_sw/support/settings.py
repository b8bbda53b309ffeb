"""Loading a TOML file into a frozen dataclass, with every key and type validated."""

import dataclasses
import difflib
import math
import reprlib
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from types import GenericAlias, NoneType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import msgspec
import webencodings

from ..errors import InputError

_MAX_DEPTH = 32
_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
}


def load_settings[T](settings_class: type[T], path: Path) -> T:
    """Build the dataclass `settings_class` from a TOML file."""
    return convert_table(settings_class, read_toml(path), path)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return parse_bounded(tomllib.loads, webencodings.decode(path.read_bytes(), "utf-8")[0])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None


def parse_bounded(parse: Callable[[str], Any], text: str) -> Any:
    """Parse TOML or JSON, and refuse values too deep or too large for later code to handle."""
    nesting_error = InputError(f"values are nested more than {_MAX_DEPTH} levels deep")
    try:
        document = parse(text)
    except RecursionError:
        raise nesting_error from None
    level = [document]
    for _ in range(_MAX_DEPTH):
        if any(type(value) is int and value.bit_length() > 64 for value in level):
            raise InputError("an integer has more than 64 bits")
        containers = (
            value.values() if isinstance(value, dict) else value
            for value in level
            if isinstance(value, dict | list)
        )
        level = list(chain.from_iterable(containers))
    if level:
        raise nesting_error
    return document


def convert_table[T](settings_class: type[T], table: Mapping[str, Any], source: object) -> T:
    """Build the dataclass `settings_class` from `table`. Every error message starts with `source`.

    Fields may be bool, int, float, str, Literal, a dataclass, a tuple of these, or optional.
    """
    try:
        return _convert(settings_class, table, "")
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """Return the hint for an unknown `word`: the closest name in `known`, or else all of them."""
    known = list(known)
    close = difflib.get_close_matches(word.lower().replace("-", "_"), known, 1)
    return f"did you mean `{close[0]}`?" if close else f"choose from {', '.join(known)}"


def _convert(annotation: Any, value: Any, key: str) -> Any:
    """Validate `value` with msgspec, one level at a time.

    msgspec cannot convert a whole document here: it supports no union of dataclasses, and ignores
    a dataclass's unknown keys.
    """
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Union:
        *others, last = (option for option in arguments if option is not NoneType)
        for option in others:
            with suppress(InputError):
                return _convert(option, value, key)
        return _convert(last, value, key)
    if dataclasses.is_dataclass(annotation):
        return _build_dataclass(annotation, _validate(dict, value, key, "a table"), key)
    if origin is tuple:
        if arguments[-1] is Ellipsis:
            items = _validate(list, value, key, "a list")
            arguments = arguments[:1] * len(items)
        else:
            shape = GenericAlias(tuple, (Any,) * len(arguments))
            items = _validate(shape, value, key, f"a list of {len(arguments)}")
        return tuple(
            _convert(item_type, item, f"{key}[{number}]")
            for number, (item_type, item) in enumerate(zip(arguments, items, strict=True), 1)
        )
    if origin is dict:
        table = _validate(dict, value, key, "a table")
        return {name: _convert(arguments[1], each, f"{key}.{name}") for name, each in table.items()}
    if origin is Literal:
        return _validate(annotation, value, key, "one of " + ", ".join(map(repr, arguments)))
    return _validate(annotation, value, key, _TYPE_DESCRIPTIONS[annotation])


def _validate(annotation: Any, value: Any, key: str, description: str) -> Any:
    try:
        return msgspec.convert(_normalise_value(annotation, value), annotation)
    except msgspec.ValidationError:
        raise InputError(f"`{key}` must be {description}, not {reprlib.repr(value)}") from None


def _normalise_value(annotation: Any, value: Any) -> Any:
    """Accept `50e6` as an integer and a choice in any letter case, and make NaN invalid."""
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and annotation is int and value.is_integer():
        return int(value)
    if isinstance(value, str) and get_origin(annotation) is Literal:
        choices = {item.lower(): item for item in get_args(annotation) if isinstance(item, str)}
        return choices.get(value.lower(), value)
    return value


def _build_dataclass(settings_class: Any, table: Mapping[str, Any], key: str) -> Any:
    prefix = f"{key}." if key else ""
    fields = {field.name: field for field in dataclasses.fields(settings_class) if field.init}
    for name in table:
        if name not in fields:
            raise InputError(f"unknown key `{prefix}{name}`: {format_suggestion(name, fields)}")
    for name, field in fields.items():
        if name not in table and field.default is field.default_factory is dataclasses.MISSING:
            raise InputError(f"`{prefix}{name}` is missing")
    hints = get_type_hints(settings_class)
    values = {name: _convert(hints[name], value, prefix + name) for name, value in table.items()}
    try:
        return settings_class(**values)
    except InputError as error:
        raise InputError(f"in `{key}`: {error}" if key else str(error)) from None
