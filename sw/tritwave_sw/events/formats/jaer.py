"""AEDAT 2.0 and 3.1, which jAER, cAER and v2e write and faery does not read."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..options import ReadOptions
from ..read_log import ReadLog
from ..stream import CHUNK, Events
from ..timeline import WRAP_PERIODS_32
from .common import (
    InputFile,
    Size,
    Source,
    count_records,
    make_events,
    make_truncation_error,
    read_header,
    resolve_sensor_size,
)


@dataclass(frozen=True)
class _AddressLayout:
    """The fields of an AEDAT 2.0 address. y extends to the most significant bit."""

    name: str
    x_shift: int
    y_shift: int
    polarity_mask: int
    on_value: int
    special_mask: int  # marks image samples, IMU samples and external events


# On a DVS128, 0 is ON, as in libcaer and in real files, though the specification says OFF.
_DVS128 = _AddressLayout("DVS128", 1, 8, 1, 0, 0x8000_8000)
_DVS640 = _AddressLayout("DVS640", 1, 11, 1, 1, 0x8000_0000)
_DAVIS = _AddressLayout("DAVIS", 12, 22, 0x800, 0x800, 0x8000_0400)
# Patterns of the lower-case class name. The first match applies.
_CHIPS: dict[str, tuple[_AddressLayout, Size | None]] = {
    r"(dvs|tmpdiff)128": (_DVS128, (128, 128)),
    r"dvs640": (_DVS640, (640, 480)),
    r"cdavis|davisrgbw?640|davishet640": (_DAVIS, (320, 240)),  # one DVS pixel in four
    r"davis128": (_DAVIS, (128, 128)),
    r"davis208": (_DAVIS, (208, 192)),
    r"(davis|dvs)240|sbret[12]0": (_DAVIS, (240, 180)),
    r"(davis|dvs)346": (_DAVIS, (346, 260)),
    r"davis640": (_DAVIS, (640, 480)),
}
_RECORD_2 = np.dtype((">u4", 2))  # address, time
_PACKET_HEADER_3 = struct.Struct("<2H6I")
_POLARITY_PACKET = 1
_BLOCK_BYTES = 8 * CHUNK


def read(file: InputFile, options: ReadOptions) -> Source:
    with file.open() as stream:
        version = stream.readline(16).removeprefix(b"#!AER-DAT").strip().decode("latin-1")
    if version not in ("2.0", "3.1"):
        raise InputError(
            f"the file is AEDAT {ascii(version)[1:-1]}; only 2.0, 3.1 and 4 are supported"
        )
    return (_read_version_2 if version == "2.0" else _read_version_3)(file, options)


def _find_chip(header: str, key: str) -> tuple[str, _AddressLayout | None, Size | None]:
    """Return the chip's class name from the header, and its layout and size if they are known."""
    line = re.search(rf"^#\s*{key}:[ \t]*(\S+)", header, re.MULTILINE)
    qualified_name = line[1].lower() if line else ""
    name = qualified_name.rpartition(".")[2]
    for pattern, (layout, size) in _CHIPS.items():
        if re.match(pattern, name):
            return name, layout, size
    return name, _DAVIS if "davis" in qualified_name else None, None


def _infer_layout(
    addresses: NDArray, header: str, sensor: Size | None
) -> tuple[_AddressLayout, Size | None]:
    """Select the layout of a file that names no chip, and the size that it implies."""

    def fits_in(bit_count: int) -> bool:
        return int(np.count_nonzero(addresses >> bit_count)) <= len(addresses) // 10

    if fits_in(21) and (sensor == (640, 480) or "v2e" in header):
        return _DVS640, (640, 480)
    if sensor == (128, 128) or (not sensor and fits_in(16)):
        return _DVS128 if fits_in(16) else _DAVIS, (128, 128)
    return _DAVIS, None


def _read_version_2(file: InputFile, options: ReadOptions) -> Source:
    header, offset = read_header(file, b"#", b"#end of ascii header")
    if not file.live:
        count_records(file.path, offset, _RECORD_2.itemsize)  # refuses a truncated file at once
    chip, chip_layout, stated_size = _find_chip(header, "AEChip")
    notes: tuple[str, ...] = ()
    if chip_layout:
        layout = chip_layout
    elif chip:
        raise InputError(f"the chip is {chip!r}; only DVS128, DVS640 and DAVIS are supported")
    else:
        sample = file.read_sample(offset, _RECORD_2)
        layout, stated_size = _infer_layout(sample[:, 0], header, options.sensor)
        notes = (f"the header names no chip: addresses are read as a {layout.name}'s",)
    size = resolve_sensor_size(stated_size, options)
    if size is None:
        raise InputError("the header has no sensor size: give it, as in --sensor 346x260")
    width, height = size
    x_mask = (1 << layout.y_shift - layout.x_shift) - 1

    def decode(log: ReadLog) -> Iterator[Events]:
        for records in file.read_records(offset, _RECORD_2, log):
            address, t = records[:, 0].astype(np.uint32), records[:, 1].astype(np.int64)
            special = address & layout.special_mask
            if special.any():
                address, t = address[special == 0], t[special == 0]
                log.skip("image, IMU and external records", len(records) - len(t))
            x, y = address >> layout.x_shift & x_mask, address >> layout.y_shift
            on = address & layout.polarity_mask == layout.on_value
            events = make_events(t, x, y, on, size, log)
            # jAER mirrors x, and its y = 0 is the bottom row.
            yield replace(events, x=width - 1 - events.x, y=height - 1 - events.y)

    return Source("AEDAT 2.0", decode, size, notes, WRAP_PERIODS_32)


def _read_version_3(file: InputFile, options: ReadOptions) -> Source:
    header, offset = read_header(file, b"#", b"#!end-header")
    if not header.rstrip().endswith("#!END-HEADER"):
        raise make_truncation_error("the header")
    encoding = re.search(r"^#Format:\s*(\S+)", header, re.MULTILINE)
    if encoding and encoding[1] != "RAW":
        raise InputError(f"the packets are compressed ({encoding[1]}); only RAW is supported")
    size = resolve_sensor_size(_find_chip(header, r"Source \d+")[2], options)

    def decode(log: ReadLog) -> Iterator[Events]:
        packets = _read_polarity_packets(file, offset, log)
        for overflow, group in groupby(packets, lambda item: item[0]):
            for block in file.join_packets((packet for _, packet in group), _BLOCK_BYTES):
                records = np.frombuffer(block, "<u4").reshape(-1, 2)
                data, t = records[:, 0].copy(), records[:, 1].astype(np.int64) + (overflow << 31)
                is_valid = data & 1 != 0
                if not is_valid.all():
                    data, t = data[is_valid], t[is_valid]
                    log.skip("events that a filter invalidated", len(records) - len(t))
                yield make_events(t, data >> 17, data >> 2 & 0x7FFF, data & 2 != 0, size, log)

    return Source("AEDAT 3.1", decode, size)


def _read_polarity_packets(
    file: InputFile, position: int, log: ReadLog
) -> Iterator[tuple[int, bytes]]:
    """Yield each packet's timestamp overflow count and its events, at most `CHUNK` at a time."""
    file_bytes, first_source = file.get_size(), None
    with file.open(position, is_last_pass=True) as stream:
        while header := stream.read(_PACKET_HEADER_3.size):
            if len(header) < _PACKET_HEADER_3.size:
                return file.report_truncation("a packet's header", log)
            kind, source, size, _, overflow, capacity, count, _ = _PACKET_HEADER_3.unpack(header)
            position += _PACKET_HEADER_3.size + capacity * size
            if position > file_bytes:
                raise make_truncation_error(f"a packet that declares {capacity * size} bytes")
            is_polarity = kind == _POLARITY_PACKET
            if not size or count > capacity or (is_polarity and (size != 8 or overflow >> 30)):
                raise InputError(f"corrupt: the packet that ends at byte {position} is invalid")
            if not is_polarity:
                log.skip("image, IMU and special records", count)
            elif first_source in (None, source):
                first_source = source
            else:
                raise InputError("the file interleaves the events of two cameras")
            for start in range(0, capacity * size, _BLOCK_BYTES):
                block_bytes = min(_BLOCK_BYTES, capacity * size - start)
                block = stream.read(block_bytes)
                if is_polarity and start < count * size:
                    yield overflow, block[: min(count * size - start, len(block) // size * size)]
                if len(block) < block_bytes:
                    return file.report_truncation("a packet", log)
