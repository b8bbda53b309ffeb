"""The log of the core's outputs for one clip. Each line is a kind and a JSON value."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TextIO

from .trace import Sample

type TracedWindow = tuple[int, list[Sample]]  # its index, and its trace port samples


def write_transaction(log: TextIO, kind: str, value: object) -> None:
    print(kind, json.dumps(value), file=log)


def read_values_by_kind(log_path: Path) -> defaultdict[str, list[Any]]:
    """Return all logged values except the trace port samples, which may not fit in memory."""
    values = defaultdict(list)
    for kind, value in _read_transactions(log_path, lambda kind: kind != "output"):
        values[kind].append(value)
    return values


def read_traced_windows(log_path: Path) -> Iterator[TracedWindow]:
    current: TracedWindow | None = None
    for kind, value in _read_transactions(log_path, lambda kind: kind in ("window", "output")):
        if kind == "window":
            if current:
                yield current
            current = value, []
        elif current:
            current[1].append(value)
    if current:
        yield current


def _read_transactions(
    log_path: Path, is_selected: Callable[[str], bool]
) -> Iterator[tuple[str, Any]]:
    with log_path.open() as lines:
        for kind, value in (line.split(" ", 1) for line in lines):
            if is_selected(kind):
                yield kind, json.loads(value)
