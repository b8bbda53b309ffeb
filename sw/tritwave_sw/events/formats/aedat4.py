"""AEDAT 4: a header and compressed packets, each a FlatBuffer.

faery's decoder stops at an address outside the sensor, so it cannot drop one event.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree import ElementTree

import numpy as np

from ...errors import InputError
from ..options import ReadOptions
from ..read_log import ReadLog
from ..stream import CHUNK, Events
from .common import (
    InputFile,
    Size,
    Source,
    make_events,
    make_truncation_error,
    resolve_sensor_size,
)

_VERSION_BYTES = 14
_COMPRESSION_FIELD, _DATA_TABLE_FIELD, _DESCRIPTION_FIELD = range(3)  # of the header
_ELEMENTS_FIELD = 0  # of a packet of events, IMU samples or triggers
_CODECS = {0: None, 1: "lz4", 2: "lz4", 3: "zstd", 4: "zstd"}
_PACKET_HEADER = struct.Struct("<iI")  # stream ID, byte count
_EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("on", "u1")], align=True)
_RECORD_NAMES = {"EVTS": "events", "IMUS": "IMU samples", "TRIG": "triggers"}
_MAX_PACKET_BYTES = 1 << 28
_MAX_US = 1 << 61  # differences of smaller times cannot overflow


@dataclass(frozen=True)
class _Stream:
    type: str
    module: str  # the software that produced it
    size: Size | None


@dataclass(frozen=True)
class _Header:
    codec: str | None
    streams: dict[int, _Stream]
    packets_start: int
    packets_end: int
    is_closed: bool  # a writer appends a data table when it closes the file


def read(file: InputFile, options: ReadOptions) -> Source:
    header = _read_header(file)
    notes = (
        []
        if header.is_closed or file.live
        else ["the writer did not close the file, so it may be truncated"]
    )
    camera_ids = [key for key, stream in header.streams.items() if stream.type == "EVTS"]
    if not camera_ids:
        raise InputError("the file contains no event stream")
    if len(camera_ids) > 1:
        notes.append(f"the file contains {len(camera_ids)} cameras: the first is read")
    camera_id = min(camera_ids)
    camera = header.streams[camera_id]
    size = resolve_sensor_size(camera.size, options)
    if size is None:
        raise InputError("the header has no sensor size: give it, as in --sensor 346x260")
    bottom_row = size[1] - 1
    if is_bottom_up := camera.module.lower() == "jaer":
        notes.append(
            "jAER wrote the file with y = 0 at the bottom: the rows are reversed (--flip-y)"
        )

    def read_elements(log: ReadLog) -> Iterator[bytes]:
        for stream_id, packet in _read_packets(file, header, log):
            name = _RECORD_NAMES.get(header.streams[stream_id].type)
            if not name:
                log.skip(f"images or other packets of stream {stream_id}", 1)
                continue
            table = _FlatBuffer(_decompress(packet, header.codec))
            if stream_id == camera_id:
                yield table.read_vector(_ELEMENTS_FIELD, _EVENT.itemsize)
            else:
                log.skip(
                    f"{name} of stream {stream_id}", len(table.read_vector(_ELEMENTS_FIELD, 1))
                )

    def decode(log: ReadLog) -> Iterator[Events]:
        for block in file.join_packets(read_elements(log), CHUNK * _EVENT.itemsize):
            records = np.frombuffer(block, _EVENT)
            t = records["t"].clip(-_MAX_US, _MAX_US)
            events = make_events(t, records["x"], records["y"], records["on"] != 0, size, log)
            yield replace(events, y=bottom_row - events.y) if is_bottom_up else events

    return Source("AEDAT 4", decode, size, tuple(notes))


class _FlatBuffer:
    """The root table of a size-prefixed FlatBuffer, with every access bounds-checked."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._table = 4 + self._unpack("<I", 4)
        self._vtable = self._table - self._unpack("<i", self._table)

    def read_scalar(self, field: int, struct_format: str, default: int) -> int:
        offset = self._find_field(field)
        return self._unpack(struct_format, offset) if offset else default

    def read_vector(self, field: int, element_bytes: int) -> bytes:
        if not (offset := self._find_field(field)):
            return b""
        offset += self._unpack("<I", offset)
        return self._slice(offset + 4, self._unpack("<I", offset) * element_bytes)

    def _find_field(self, field: int) -> int | None:
        entry = 4 + 2 * field
        if self._unpack("<H", self._vtable) <= entry:
            return None
        offset = self._unpack("<H", self._vtable + entry)
        return self._table + offset if offset else None

    def _unpack(self, struct_format: str, offset: int) -> int:
        return struct.unpack(struct_format, self._slice(offset, struct.calcsize(struct_format)))[0]

    def _slice(self, offset: int, length: int) -> bytes:
        if not 0 <= offset <= len(self._data) - length:
            raise InputError("truncated or corrupt: an offset points outside its header or packet")
        return self._data[offset : offset + length]


def _read_header(file: InputFile) -> _Header:
    file_bytes = file.get_size()
    with file.open(_VERSION_BYTES) as stream:
        prefix = stream.read(4)
        length = int.from_bytes(prefix, "little")
        packets_start = _VERSION_BYTES + 4 + length
        if packets_start > file_bytes or length > _MAX_PACKET_BYTES:
            raise make_truncation_error("the header")
        table = _FlatBuffer(prefix + stream.read(length))
    if (compression := table.read_scalar(_COMPRESSION_FIELD, "<i", 0)) not in _CODECS:
        raise InputError(f"the compression type is {compression}; only LZ4 and Zstd are supported")
    table_offset = table.read_scalar(_DATA_TABLE_FIELD, "<q", -1)
    if table_offset > file_bytes:
        raise make_truncation_error("the packets")
    streams, is_closed = _parse_streams(table.read_vector(_DESCRIPTION_FIELD, 1)), table_offset >= 0
    packets_end = table_offset if is_closed else file_bytes
    return _Header(_CODECS[compression], streams, packets_start, packets_end, is_closed)


def _parse_streams(description: bytes) -> dict[int, _Stream]:
    streams = {}
    try:
        for node in ElementTree.fromstring(description.decode()).iterfind(
            "node[@name='outInfo']/node"
        ):
            if not (name := node.get("name", "")).isdecimal():
                continue  # jAER's configuration snapshot
            values = {attr.get("key"): (attr.text or "").strip() for attr in node.iter("attr")}
            has_size = "sizeX" in values and "sizeY" in values
            size = (int(values["sizeX"]), int(values["sizeY"])) if has_size else None
            module = values.get("originalModuleName", "")
            streams[int(name)] = _Stream(values.get("typeIdentifier", ""), module, size)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"corrupt: the description in the header is invalid: {error}") from None
    return streams


def _read_packets(file: InputFile, header: _Header, log: ReadLog) -> Iterator[tuple[int, bytes]]:
    """Yield each packet's stream ID and its compressed content."""
    position = header.packets_start
    with file.open(position, is_last_pass=True) as stream:
        while position < header.packets_end and (prefix := stream.read(_PACKET_HEADER.size)):
            if min(len(prefix), header.packets_end - position) < _PACKET_HEADER.size:
                return file.report_truncation("a packet's header", log)
            stream_id, length = _PACKET_HEADER.unpack(prefix)
            position += _PACKET_HEADER.size + length
            if position > header.packets_end:
                raise make_truncation_error(f"a packet that declares {length} bytes")
            if stream_id not in header.streams or not 0 < length <= _MAX_PACKET_BYTES:
                raise InputError(f"corrupt: the packet that ends at byte {position} is invalid")
            if len(packet := stream.read(length)) < length:
                return file.report_truncation("a packet", log)
            yield stream_id, packet


def _decompress(packet: bytes, codec: str | None) -> bytes:
    if not codec:
        return packet
    from compression import zstd

    from lz4.frame import LZ4FrameDecompressor

    decompressor = LZ4FrameDecompressor() if codec == "lz4" else zstd.ZstdDecompressor()
    content = bytearray()
    try:
        # LZ4 allocates the maximum length, so the output is requested in parts.
        while not decompressor.eof:
            part = decompressor.decompress(packet, 1 << 18)
            content += part
            if not (part or decompressor.eof) or len(content) > _MAX_PACKET_BYTES:
                raise InputError("corrupt: a compressed packet is incomplete or exceeds 256 MiB")
            packet = b""
    except (RuntimeError, zstd.ZstdError) as error:
        raise InputError(f"corrupt: a packet cannot be decompressed: {error}") from None
    return bytes(content)
