"""Types and helpers that the readers share."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..live_input import LiveInput
from ..options import ReadOptions
from ..plausibility import Check
from ..read_log import ReadLog
from ..stream import CHUNK, MAX_SENSOR, Events

type Size = tuple[int, int]
_MAX_HEADER_BYTES = 1 << 24
_LIVE_SAMPLE_SIZE = 1000  # records


@dataclass(frozen=True)
class InputFile:
    path: Path  # of the decompressed content
    name: Path  # the user's path, without a compression suffix
    live: LiveInput | None = None  # if set, the content comes from here and not from `path`

    def open(self, offset: int = 0, *, is_last_pass: bool = False) -> BufferedReader:
        """Return a stream from `offset`. After the last pass, a live input cannot be opened."""
        if self.live:
            return self.live.open(offset, is_last_pass=is_last_pass)
        stream = self.path.open("rb")
        stream.seek(offset)
        return stream

    def get_size(self) -> int:
        """Return the size in bytes. That of a live input is unlimited."""
        return sys.maxsize if self.live else self.path.stat().st_size

    def report_truncation(self, location: str, log: ReadLog) -> None:
        """Refuse a file. A live stream ends wherever its producer stops, so it is only noted."""
        if not self.live:
            raise make_truncation_error(location)
        log.skip("incomplete at the end of the stream", 1)

    def read_sample(self, offset: int, dtype: np.dtype) -> NDArray:
        """Return the first records, from which a property that the header omits is inferred."""
        with self.open(offset) as stream:
            block = stream.read((_LIVE_SAMPLE_SIZE if self.live else CHUNK) * dtype.itemsize)
        return np.frombuffer(block, dtype, len(block) // dtype.itemsize)

    def read_records(self, offset: int, dtype: np.dtype, log: ReadLog) -> Iterator[NDArray]:
        """Yield chunks of the records from `offset` to the end, or of those that have arrived."""
        if not self.live:
            count = count_records(self.path, offset, dtype.itemsize)
            yield from read_records(self.open(), offset, count, dtype)
            return
        stream, block = self.open(offset, is_last_pass=True), b""
        while received := stream.read1(CHUNK * dtype.itemsize):
            block += received
            if count := len(block) // dtype.itemsize:
                yield np.frombuffer(block, dtype, count)
                block = block[count * dtype.itemsize :]
        if block:
            self.report_truncation("an event", log)

    def join_packets(self, packets: Iterable[bytes], min_bytes: int) -> Iterator[bytes]:
        """Concatenate a file's packets, which are too small for NumPy to process efficiently."""
        pending = bytearray()
        for packet in packets:
            pending += packet
            if self.live or len(pending) >= min_bytes:
                yield bytes(pending)
                pending.clear()
        yield bytes(pending)


@dataclass(frozen=True)
class Source:
    """A reader's result. `decode` yields events with valid addresses and their stored times."""

    format: str
    decode: Callable[[ReadLog], Iterator[Events]]
    size: Size | None
    notes: tuple[str, ...] = ()
    wrap_periods: tuple[int, ...] = ()  # of the stored clock, in microseconds
    has_polarity: bool = True
    origin_us: int = 0  # added to every time, after unwrapping
    time_checks: tuple[Check, ...] = ()
    resource: object = None  # a reference that must live as long as `decode`


def read_header(source: InputFile | Path, prefix: bytes, last_line: bytes) -> tuple[str, int]:
    """Return the text lines at the start of a binary file, and their length in bytes."""
    header = bytearray()
    with source.open("rb") if isinstance(source, Path) else source.open() as file:
        while len(header) < _MAX_HEADER_BYTES and file.peek(1)[:1] == prefix[:1]:
            line = file.readline(1 << 20)
            # An event can start with `prefix` too, but the bytes after it are not text.
            if not line.startswith(prefix) or re.search(rb"[\0-\x08\x0e-\x1f]", line):
                break
            if not line.endswith(b"\n"):
                raise make_truncation_error("the header")
            header += line
            if line.strip().lower() == last_line:
                break
    return header.decode("latin-1"), len(header)


def make_truncation_error(location: str) -> InputError:
    return InputError(f"truncated or corrupt: the file ends inside {location}")


def count_records(path: Path, offset: int, record_bytes: int) -> int:
    count, remainder = divmod(path.stat().st_size - offset, record_bytes)
    if remainder or count < 0:
        raise make_truncation_error("an event")
    return count


def read_records(file: IO[bytes], offset: int, count: int, dtype: np.dtype) -> Iterator[NDArray]:
    """Yield chunks of records, then close `file`. A memory map would retain every page it read."""
    with file:
        file.seek(offset)
        for start in range(0, count, CHUNK):
            expected_bytes = min(CHUNK, count - start) * dtype.itemsize
            block = file.read(expected_bytes)
            if len(block) < expected_bytes:
                raise make_truncation_error("the events")
            yield np.frombuffer(block, dtype)


def resolve_sensor_size(stated: Size | None, options: ReadOptions) -> Size | None:
    if stated and options.sensor and stated != tuple(options.sensor):
        raise InputError("the header says {}x{}, which --sensor contradicts".format(*stated))
    return stated or options.sensor


def make_events(
    t: NDArray, x: NDArray, y: NDArray, on: NDArray, size: Size | None, log: ReadLog
) -> Events:
    """Drop the events outside the sensor, then narrow the coordinates to uint16."""
    axes = [np.ascontiguousarray(x), np.ascontiguousarray(y)]
    for index, limit in enumerate(size or (MAX_SENSOR, MAX_SENSOR)):
        values = axes[index]
        low = 0 if values.dtype.kind == "u" else values.min(initial=0)
        if not (low >= 0 and values.max(initial=0) < limit):
            is_valid = (values >= 0) & (values < limit)
            value = values[is_valid.argmin()]
            example = f"{'xy'[index]} = {value} is outside 0 to {limit - 1}; see --sensor"
            log.drop("outside the sensor", len(values) - int(is_valid.sum()), example)
            t, on, axes = t[is_valid], on[is_valid], [axis[is_valid] for axis in axes]
    return Events(
        t, axes[0].astype(np.uint16, copy=False), axes[1].astype(np.uint16, copy=False), on
    )
