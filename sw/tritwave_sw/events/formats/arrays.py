"""Tables of events in NumPy arrays, whether in memory or in a file."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..options import ReadOptions
from ..stream import CHUNK
from .columns import get_role, infer_layout, infer_roles
from .common import Size, Source

MAX_COLUMNS = 16
_SAMPLE_SIZE = 4096


@dataclass(frozen=True)
class ArrayTable:
    names: Sequence[str] | None
    read_chunks: Callable[[], Iterator[Sequence[NDArray]]]  # each chunk has all columns


def read_memory(data: Any, options: ReadOptions) -> Source:
    """Read an array, or a mapping of columns such as a dict or a pandas DataFrame."""
    if hasattr(data, "keys"):
        keys = {str(key): key for key in data}
        names = select_columns(list(keys), options)
        table = slice_columns({name: _convert_to_array(data[keys[name]]) for name in names})
    else:
        table = slice_array(_convert_to_array(data))
    return read_table("array", table, options, options.sensor)


def select_columns(names: Sequence[str], options: ReadOptions) -> Sequence[str]:
    """Omit a container's other members, such as a label, if it has arrays named t, x and y."""
    if options.columns or not set("txy") <= set(map(get_role, names)):
        return names
    return [name for name in names if get_role(name) != "_"]


def is_transposed(shape: tuple[int, ...]) -> bool:
    """Return whether a 2-D table has one row for each of t, x, y and p. Refuse any other shape."""
    if len(shape) != 2 or min(shape) > MAX_COLUMNS:
        raise InputError(f"an array of shape {shape} is not a table of events")
    transposed = shape[0] in (3, 4) and shape[1] > 4
    if not transposed and shape[1] > MAX_COLUMNS:
        raise InputError(f"an array of shape {shape} is not a table of events")
    return transposed


def slice_array(array: Any) -> ArrayTable:
    """Wrap a structured or 2-D array that supports slicing: NumPy's or h5py's."""
    if (names := array.dtype.names) and isinstance(array, np.ndarray):
        array = array.reshape(-1)
    transposed = False if names and len(array.shape) == 1 else is_transposed(array.shape)

    def read_chunks() -> Iterator[Sequence[NDArray]]:
        for start in range(0, array.shape[transposed], CHUNK):
            rows = array[:, start : start + CHUNK].T if transposed else array[start : start + CHUNK]
            yield [rows[name] for name in names] if names else list(rows.T)

    return ArrayTable(names, read_chunks)


def slice_columns(columns: dict[str, Any]) -> ArrayTable:
    """Wrap 1-D arrays that support slicing."""
    shapes = {column.shape for column in columns.values()}
    if len(shapes) != 1 or len(shape := shapes.pop()) != 1 or len(columns) > MAX_COLUMNS:
        raise InputError("expected one table of events, or 1-D arrays t, x, y and p of one length")

    def read_chunks() -> Iterator[Sequence[NDArray]]:
        for start in range(0, shape[0], CHUNK):
            yield [column[start : start + CHUNK] for column in columns.values()]

    return ArrayTable(list(columns), read_chunks)


def read_table(
    format: str,
    table: ArrayTable,
    options: ReadOptions,
    size: Size | None,
    default_unit: str | None = None,
    is_in_tonic_directory: bool = False,
) -> Source:
    sample = [column[:_SAMPLE_SIZE] for column in next(table.read_chunks(), [])]
    if not sample:
        raise InputError("the recording contains no events")
    roles = infer_roles(table.names, sample, options)
    for role, column in zip(roles, sample, strict=True):
        kinds = {"t": "iufmM", "p": "biuf"}.get(role, "iuf")
        if role != "_" and (column.dtype.kind not in kinds or column.ndim > 1):
            raise InputError(f"the {role} must be one number for each event, not {column.dtype}")
    # tonic's copy of DVS128 Gesture has plain arrays of x, y, p and t in milliseconds.
    is_tonic_order = not table.names and roles == "xypt"
    if is_tonic_order and (is_in_tonic_directory or _has_three_decimals(sample[3])):
        default_unit = "ms"
    layout = infer_layout(table.names, sample, options, default_unit)
    return layout.build_source(
        format, lambda: ([chunk[i] for i in layout.indices] for chunk in table.read_chunks()), size
    )


def _has_three_decimals(t: NDArray) -> bool:
    if t.dtype.kind != "f":
        return False
    t = t[abs(t.astype(np.float64)) < 1e15]
    if (t == np.rint(t)).all():
        return False
    us = t.astype(np.float64) * 1000
    return bool((abs(us - np.rint(us)) <= 1e-6 + abs(us) * np.finfo(t.dtype).eps).all())


def _convert_to_array(data: Any) -> NDArray:
    try:
        return np.asarray(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"expected a path or an array of events: {error}") from None
