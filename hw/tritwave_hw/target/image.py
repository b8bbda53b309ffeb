"""The memory image, as docs/image.md specifies it.

An image is 32-bit words: the fingerprint, records, and the CRC-32 of all those. A record is a
header and then rows for one RAM from row 0 up, each padded to whole words, low word first.
"""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..config import Config
from .fingerprint import compute_fingerprint
from .records import HEADER, WORD_BITS, Record

type Bits = NDArray[np.bool_]  # (row count, width), the lowest bit first
type RecordData = tuple[Record, int, Bits]  # type, unit and rows


def to_bits(values: Iterable[int], width: int) -> Bits:
    return np.array([[value >> bit & 1 for bit in range(width)] for value in values], bool)


def build_image(records: Iterable[RecordData], config: Config) -> NDArray[np.uint32]:
    chunks = [_encode_word(compute_fingerprint(config))]
    for record, unit, rows in records:
        padded = np.pad(rows, [(0, 0), (0, -rows.shape[1] % WORD_BITS)])
        chunks.append(_encode_header(record, unit, len(rows)))
        chunks.append(np.packbits(padded, bitorder="little").tobytes())
    body = b"".join([*chunks, _encode_header(Record.END, 0, 0)])
    return np.frombuffer(body + _encode_word(zlib.crc32(body)), "<u4")


def _encode_header(record: Record, unit: int, row_count: int) -> bytes:
    return _encode_word(HEADER.const({"record": record, "unit": unit, "rows": row_count}).as_bits())


def _encode_word(value: int) -> bytes:
    return value.to_bytes(WORD_BITS // 8, "little")
