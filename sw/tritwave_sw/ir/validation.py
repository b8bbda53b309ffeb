"""Parameter checks that raise `InputError`."""

from ..errors import InputError


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_integer(name: str, value: object, low: int, high: int) -> None:
    is_valid = type(value) is int and low <= value <= high
    require(is_valid, f"{name} must be a whole number from {low} to {high}, not {value!r}")
