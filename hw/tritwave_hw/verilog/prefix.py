"""A prefix on the names of a core's modules and files, so that several cores share a design."""

import re
from collections.abc import Mapping

from tritwave_sw.errors import InputError

MAX_PREFIX_LENGTH = 32


def add_prefix(name: str, prefix: str) -> str:
    """Return `name` after `prefix` and one underscore, or unchanged if `prefix` is empty."""
    if not prefix:
        return name
    if len(prefix) > MAX_PREFIX_LENGTH or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9])*_?", prefix):
        raise InputError(
            f"prefix must start with a letter and have at most {MAX_PREFIX_LENGTH} ASCII letters, "
            f"digits and single underscores, not {prefix!r}"
        )
    return f"{prefix.removesuffix('_')}_{name}"


def prefix_modules(files: Mapping[str, str], prefix: str) -> dict[str, str]:
    """Return Verilog `files`, by name, with `prefix` on every file and module that they define."""
    modules = re.findall(r"^module (\w+)", "\n".join(files.values()), re.MULTILINE)
    names = {name: add_prefix(name, prefix) for name in modules}
    # A module's name follows `module`, or starts an instantiation.
    reference = re.compile(r"^(module |  (?=\w+ \S+ +\($))(\w+)", re.MULTILINE)
    return {
        add_prefix(file, prefix): reference.sub(lambda m: m[1] + names.get(m[2], m[2]), text)
        for file, text in files.items()
    }
