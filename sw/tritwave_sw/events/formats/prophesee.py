"""Prophesee's RAW and DAT files: the header, and the selection of a decoder."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...errors import InputError
from ..options import ReadOptions
from ..read_log import ReadLog
from ..stream import Events
from .common import (
    InputFile,
    Size,
    Source,
    make_events,
    make_truncation_error,
    read_header,
    resolve_sensor_size,
)
from .evt import EVT2_PERIOD_US, TIME_HIGH, Columns, decode_evt2, decode_evt3

_VGA, _HD = (640, 480), (1280, 720)
# An older header has no size, but names the camera's plug-in or its system_ID.
_SIZES_BY_PLUGIN = {
    "gen1": (304, 240),
    "gen3": _VGA,
    "gen31": _VGA,
    "gen4": _HD,
    "gen41": _HD,
    "imx636": _HD,
    "genx320": (320, 320),
}
# The size, and the encoding that OpenEB assumes, if any.
_SYSTEMS: dict[int, tuple[Size, str | None]] = {
    **dict.fromkeys((21, 23, 25, 28, 29, 33, 34, 35, 41, 151, 153, 161, 162), (_VGA, "evt2")),
    **dict.fromkeys((26, 31, 39), (_HD, "evt2")),
    40: (_VGA, "evt3"),
    **dict.fromkeys((30, 46, 48, 49, 50), (_HD, "evt3")),
    **dict.fromkeys((32, 58, 154), (_HD, None)),
    **dict.fromkeys((59, 64), ((320, 320), None)),
}
_DAT_POLARITY_TYPES = (b"\x00\x08", b"\x0c\x08")  # the event type, then its size in bytes


def has_binary_header(file: InputFile) -> bool:
    """Return whether the header is that of RAW or DAT. Metavision's CSV also starts with "%"."""
    header, offset = read_header(file, b"%", b"% end")
    pattern = r"(evt |format evt|plugin_name|system_id|end\s)"
    return bool(_find_field(header.lower(), pattern)) or _is_dat(file, header.lower(), offset)


def _is_dat(file: InputFile, header: str, offset: int) -> bool:
    if "data file containing" in header:
        return True
    if file.live and header and not _parse_encoding(header):  # a stream has no suffix
        return _read_dat_type(file, offset) in _DAT_POLARITY_TYPES
    return bool(header) and file.name.suffix.lower() == ".dat"


def _read_dat_type(file: InputFile, offset: int) -> bytes:
    with file.open(offset) as stream:
        return stream.read(2)


def read(file: InputFile, options: ReadOptions) -> Source:
    # Data without a header can start with "%" by chance.
    header, offset = read_header(file, b"% " if options.encoding else b"%", b"% end")
    header = header.lower()
    size, notes = resolve_sensor_size(_parse_size(header), options), []
    plugin = _find_field(header, r"plugin_name hal_plugin_([a-z0-9]+)")
    system_id = _find_field(header, r"system_id (\d{1,9})\b")
    system_size, system_encoding = _SYSTEMS.get(int(system_id or 0), (None, None))
    if not size and (size := _SIZES_BY_PLUGIN.get(plugin or "")):
        notes.append(f"the size is that of the {plugin} camera that the header names (--sensor)")
    if not size and (size := system_size):
        notes.append(f"the size is that of the header's system_ID, {system_id} (--sensor)")

    decoder: Callable[[ReadLog], Iterator[Columns]]
    encoding = _parse_encoding(header)
    if encoding and options.encoding not in (None, encoding):
        raise InputError(f"the header says {encoding}, which --encoding contradicts")
    if _is_dat(file, header, offset):
        is_version_1 = _find_field(header, r"version (\d+)") == "1"
        name, periods = "DAT", (1 << 32,)
        decoder = partial(_decode_dat, file, offset, is_version_1)
    else:
        if not (encoding := encoding or options.encoding) and (encoding := system_encoding):
            notes.append(f"the encoding is the default of system_ID {system_id} (--encoding)")
        if not encoding:
            problem = "the header names no encoding" if header else "the file has no header"
            raise InputError(f"{problem}: give --encoding evt2, evt2.1 or evt3")
        if encoding not in ("evt2", "evt2.1", "evt3"):
            raise InputError(
                f"the file is {encoding.upper()}; only EVT 2.0, 2.1 and 3.0 are supported"
            )
        name, periods = encoding.replace("evt", "EVT "), (EVT2_PERIOD_US,)
        decoder = partial(_decode_raw, file, offset, encoding, header)
    origin_us = int(_find_field(header, r"t0 (\d{1,17})\s") or 0)  # faery's extension

    def decode(log: ReadLog) -> Iterator[Events]:
        for t, x, y, on in decoder(log):
            yield make_events(t, x, y, on, size, log)

    return Source(name, decode, size, tuple(notes), periods, origin_us=origin_us)


def _find_field(header: str, pattern: str) -> str | None:
    match = re.search(rf"^% *{pattern}", header, re.MULTILINE)
    return match[1] if match else None


def _parse_size(header: str) -> Size | None:
    geometry = re.search(r"geometry (\d{1,9})x(\d{1,9})", header)
    width, height = (re.search(rf"[ ;]{key}[ =](\d{{1,9}})", header) for key in ("width", "height"))
    if width and height:
        return int(width[1]), int(height[1])
    return (int(geometry[1]), int(geometry[2])) if geometry else None


def _parse_encoding(header: str) -> str | None:
    if version := re.search(r"^% (?:evt |format evt)(\d)\.?(\d?)", header, re.MULTILINE):
        return f"evt{version[1]}.{version[2] or 0}".removesuffix(".0")
    return _find_field(header, r"format ([a-z0-9-]{1,20})")


def _decode_raw(
    file: InputFile, offset: int, encoding: str, header: str, log: ReadLog
) -> Iterator[Columns]:
    word = np.dtype({"evt2": "<u4", "evt2.1": "(2,)<u4", "evt3": "<u2"}[encoding])
    chunks = file.read_records(offset, word, log)
    if encoding == "evt2.1" and not _is_legacy_order(file, offset, header):
        chunks = (chunk[:, ::-1] for chunk in chunks)
    return (decode_evt3 if encoding == "evt3" else decode_evt2)(chunks, log)


def _is_legacy_order(file: InputFile, offset: int, header: str) -> bool:
    """Return whether an EVT 2.1 word's upper half is stored first, as older cameras store it."""
    if endianness := re.search(r"endianness[ =](\w+)", header):
        return endianness[1] == "legacy"
    # The lower half of a TIME_HIGH word is zero.
    halves = file.read_sample(offset, np.dtype("(2,)<u4"))
    first_count, second_count = ((halves >> 28 == TIME_HIGH) & (halves[:, ::-1] == 0)).sum(axis=0)
    return bool(first_count > second_count)


def _decode_dat(
    file: InputFile, offset: int, is_version_1: bool, log: ReadLog
) -> Iterator[Columns]:
    if len(record_type := _read_dat_type(file, offset)) < 2:
        raise make_truncation_error("an event")
    if record_type not in _DAT_POLARITY_TYPES:
        raise InputError("the file is a DAT file of records other than polarity events")
    x_bits, y_bits = (9, 8) if is_version_1 else (14, 14)
    for records in file.read_records(offset + 2, np.dtype("(2,)<u4"), log):
        data = records[:, 1].copy()
        x, y = data & (1 << x_bits) - 1, data >> x_bits & (1 << y_bits) - 1
        yield records[:, 0].astype(np.int64), x, y, data & 0xF << x_bits + y_bits != 0
