"""NumPy's `.npy` and `.npz`: named fields, named arrays or one plain table, never a pickle."""

import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ...errors import InputError
from ..options import ReadOptions
from .arrays import MAX_COLUMNS, ArrayTable, is_transposed, read_table, select_columns
from .common import InputFile, Source, make_truncation_error, read_records

TONIC_FOLDERS = ("ibmgesturetrain", "ibmgesturetest")
_MAX_HEADER_BYTES = 1 << 14


@dataclass(frozen=True)
class _StoredArray:
    open: Callable[[], IO[bytes]]
    offset: int
    shape: tuple[int, ...]
    is_fortran_order: bool
    dtype: np.dtype

    def read(self, start: int, count: int, dtype: np.dtype | None = None) -> Iterator[NDArray]:
        with _convert_numpy_errors():
            offset = self.offset + start * self.dtype.itemsize
            yield from read_records(self.open(), offset, count, dtype or self.dtype)


def read_npy(file: InputFile, options: ReadOptions) -> Source:
    array = _open_array(lambda: file.path.open("rb"), file.path.stat().st_size)
    return _build_source(file, options, _make_table(array))


def read_npz(file: InputFile, options: ReadOptions) -> Source:
    def open_member(name: str) -> IO[bytes]:
        with zipfile.ZipFile(file.path) as archive:  # the member keeps the file open
            return archive.open(f"{name}.npy")

    with _convert_numpy_errors(), zipfile.ZipFile(file.path) as archive:
        members = [info for info in archive.infolist() if info.filename.endswith(".npy")]
    sizes = {info.filename.removesuffix(".npy"): info.file_size for info in members}
    if not sizes:
        raise InputError(
            "the file is a ZIP archive without NumPy arrays: extract the recording from it"
        )
    names = ["events"] if "events" in sizes else select_columns(list(sizes), options)
    arrays = [_open_array(partial(open_member, name), sizes[name]) for name in names]
    if len(arrays) == 1:
        return _build_source(file, options, _make_table(arrays[0]))
    lengths = {math.prod(array.shape) for array in arrays}
    if len(lengths) != 1 or len(arrays) > MAX_COLUMNS:
        raise InputError("expected one table of events, or arrays t, x, y and p of one length")
    (length,) = lengths
    table = ArrayTable(
        names, lambda: zip(*(array.read(0, length) for array in arrays), strict=True)
    )
    return _build_source(file, options, table)


def load_array(path: Path) -> NDArray:
    """Read a whole `.npy` file, after the same checks as for a recording."""
    _open_array(lambda: path.open("rb"), path.stat().st_size)
    with _convert_numpy_errors():
        return np.load(path)


def _build_source(file: InputFile, options: ReadOptions, table: ArrayTable) -> Source:
    is_tonic = file.name.absolute().parent.parent.name.lower() in TONIC_FOLDERS
    return read_table("NumPy", table, options, options.sensor, is_in_tonic_directory=is_tonic)


def _open_array(opener: Callable[[], IO[bytes]], file_bytes: int) -> _StoredArray:
    with _convert_numpy_errors(), opener() as file:
        head = BytesIO(file.read(_MAX_HEADER_BYTES))  # NumPy allocates any declared header length
        is_version_1 = npy.read_magic(head) == (1, 0)
        header = (npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0)(head)
        array = _StoredArray(opener, head.tell(), *header)
    if array.dtype.hasobject:
        raise InputError(
            "the file contains pickled Python objects, which are never loaded: save numbers"
        )
    if array.dtype.shape or not array.dtype.itemsize or min(array.shape, default=0) < 0:
        raise InputError(f"corrupt: the header declares {array.shape} values of {array.dtype}")
    declared_bytes = math.prod(array.shape) * array.dtype.itemsize
    if array.offset + declared_bytes > file_bytes:
        raise make_truncation_error(f"an array that declares {declared_bytes} bytes")
    if array.offset + declared_bytes < file_bytes:
        raise InputError("data follows the array, as when several arrays are saved to one file")
    return array


def _make_table(array: _StoredArray) -> ArrayTable:
    if names := array.dtype.names:
        count = math.prod(array.shape)
        return ArrayTable(
            names, lambda: ([rows[name] for name in names] for rows in array.read(0, count))
        )
    transposed = is_transposed(array.shape)
    row_count, column_count = array.shape[::-1] if transposed else array.shape
    if transposed != array.is_fortran_order:
        starts = range(0, row_count * column_count, row_count or 1)
        return ArrayTable(
            None, lambda: zip(*(array.read(start, row_count) for start in starts), strict=True)
        )
    row = np.dtype((array.dtype, (column_count,)))
    count = row_count if column_count else 0
    return ArrayTable(None, lambda: (list(chunk.T) for chunk in array.read(0, count, row)))


@contextmanager
def _convert_numpy_errors() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (
        ValueError,
        EOFError,
        RuntimeError,
        SyntaxError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"truncated, corrupt or not a NumPy file: {error}") from None
