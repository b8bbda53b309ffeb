"""Selection of a file's reader from its signature or its suffix."""

import re
from codecs import BOM_BE, BOM_LE
from collections.abc import Callable, Mapping

from ...errors import InputError
from ..compression import is_compressed
from ..options import ReadOptions
from . import aedat4, hdf5, jaer, nmnist, numpy_file, prophesee, text
from .common import InputFile, Source

type Reader = Callable[[InputFile, ReadOptions], Source]

_SIGNATURE_BYTES = 16
_READERS_BY_SUFFIX: dict[str, Reader] = {
    ".csv": text.read,
    ".tsv": text.read,
    ".txt": text.read,
    ".bin": nmnist.read,
}
_READERS_BY_SIGNATURE: dict[bytes, Reader] = {
    b"#!AER-DAT4": aedat4.read,
    b"#!AER-DAT": jaer.read,
    b"\x93NUMPY": numpy_file.read_npy,
    b"\x89HDF\r\n\x1a\n": hdf5.read,
    b"PK\x03\x04": numpy_file.read_npz,
}
_UNSUPPORTED_BY_SIGNATURE = {
    b"#ROSBAG": "a ROS 1 bag",
    b"\x89MCAP": "an MCAP file (ROS 2)",
    b"SQLite format 3": "an SQLite database (ROS 2 bag)",
    b"Event Stream": "an Event Stream (.es) file",
    b"MATLAB": "a MATLAB file",
    b"PAR1": "a Parquet file",
    b"ARROW1": "an Arrow (Feather) file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!": "a RAR archive",
}
_UNSUPPORTED_BY_SUFFIX = {
    ".aedz": "a jAER AEDZ file",
    ".aedat": "AEDAT 1.0, or AEDAT without its header",
    ".tar": "a tar archive",
    ".tgz": "a tar archive",
    **dict.fromkeys((".xlsx", ".ods"), "a spreadsheet workbook"),
    **dict.fromkeys((".pkl", ".pickle", ".pt", ".pth"), "a Python pickle"),
    **dict.fromkeys((".avi", ".mp4", ".mkv", ".mov"), "a video"),
}
SUFFIXES = (
    *(".aedat", ".aedat2", ".aedat3", ".aedat4", ".raw", ".dat", ".npy", ".npz", ".h5", ".hdf5"),
    *_READERS_BY_SUFFIX,
)


def select_live_reader(file: InputFile, options: ReadOptions) -> Reader:
    """Select a reader from the content alone, since a stream has no suffix."""
    with file.open() as stream:
        head = stream.read(_SIGNATURE_BYTES)
    if not head:
        raise InputError("the stream is empty")
    if reader := _find_signature(head, _READERS_BY_SIGNATURE):
        if reader in (aedat4.read, jaer.read):
            return reader
        raise InputError("NumPy and HDF5 files cannot be read as a stream: give the file's name")
    if is_compressed(head):
        raise InputError("the stream is compressed: decompress it first, as in zcat FILE |")
    if unsupported := _find_signature(head, _UNSUPPORTED_BY_SIGNATURE):
        raise _make_unsupported_error(unsupported)
    if options.encoding or prophesee.has_binary_header(file):
        return prophesee.read
    if re.search(rb"[\0-\x08\x0e-\x1f]", head) and not head.startswith((BOM_LE, BOM_BE)):
        raise InputError(
            "unknown format: the stream is not text, and has no AEDAT or Prophesee header (for "
            "RAW data without a header, give --encoding; for N-MNIST, give the file's name)"
        )
    return text.read


def select_reader(file: InputFile, options: ReadOptions) -> Reader:
    with file.path.open("rb") as stream:
        head = stream.read(_SIGNATURE_BYTES)
    if not head:
        raise InputError("the file is empty")
    suffix = file.name.suffix.lower()
    for signature, reader in _READERS_BY_SIGNATURE.items():
        is_other_zip = reader is numpy_file.read_npz and suffix in _UNSUPPORTED_BY_SUFFIX
        if head.startswith(signature) and not is_other_zip:
            return reader
    unsupported = _find_signature(head, _UNSUPPORTED_BY_SIGNATURE)
    if not unsupported:
        if suffix in _READERS_BY_SUFFIX and not (options.encoding and suffix == ".bin"):
            return _READERS_BY_SUFFIX[suffix]
        if options.encoding or head.startswith(b"%") or suffix == ".raw":
            return prophesee.read
    if unsupported := unsupported or _UNSUPPORTED_BY_SUFFIX.get(suffix):
        raise _make_unsupported_error(unsupported)
    raise InputError(
        "unknown format: the file has no AEDAT, Prophesee, HDF5 or NumPy header, and the "
        f"suffix is none of {', '.join(_READERS_BY_SUFFIX)} (for RAW data without a header, "
        "give --encoding)"
    )


def _find_signature[T](head: bytes, values: Mapping[bytes, T]) -> T | None:
    return next((value for signature, value in values.items() if head.startswith(signature)), None)


def _make_unsupported_error(description: str) -> InputError:
    return InputError(
        f"the file is {description}, which is not supported: convert its events to NumPy or CSV"
    )
