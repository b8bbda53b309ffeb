"""N-MNIST's `.bin`: five bytes an event, and no header."""

from collections.abc import Iterator

import numpy as np

from ..options import ReadOptions
from ..read_log import ReadLog
from ..stream import Events
from .common import InputFile, Source, count_records, make_events, read_records

_RECORD = np.dtype([("x", "u1"), ("y", "u1"), ("high", "u1"), ("low", ">u2")])
_OVERFLOW_ROW, _OVERFLOW_US = 240, 1 << 13  # a record on this row only advances the clock


def read(file: InputFile, options: ReadOptions) -> Source:
    count = count_records(file.path, 0, _RECORD.itemsize)
    size = options.sensor or (34, 34)

    def decode(log: ReadLog) -> Iterator[Events]:
        overflow_count = 0
        for records in read_records(file.path.open("rb"), 0, count, _RECORD):
            t = (records["high"] & 0x7F).astype(np.int64) << 16 | records["low"]
            is_overflow = records["y"] == _OVERFLOW_ROW
            if overflow_count or is_overflow.any():
                t = (t + (overflow_count + is_overflow.cumsum()) * _OVERFLOW_US)[~is_overflow]
                records = records[~is_overflow]
                overflow_count += int(is_overflow.sum())
            yield make_events(t, records["x"], records["y"], records["high"] >= 0x80, size, log)

    return Source("N-MNIST", decode, size, wrap_periods=(1 << 23,))
