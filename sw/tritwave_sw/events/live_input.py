"""A pipe as an input of the readers, which read its header several times and the rest once."""

import io
import os
import select
from collections.abc import Buffer

from ..errors import InputError

_READ_BYTES = 1 << 18
_MAX_RETAINED_BYTES = 1 << 29  # more than any header that a reader accepts


class LiveInput:
    """The bytes of a file descriptor, as they arrive."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self._has_ended = descriptor, False
        self._retained, self._retained_offset = bytearray(), 0

    def open(self, offset: int, *, is_last_pass: bool) -> io.BufferedReader:
        """Return a blocking stream from `offset`. The last pass frees the bytes that it reads."""
        return io.BufferedReader(_Cursor(self, offset, is_last_pass))

    def read_at(self, offset: int, max_count: int, *, discard: bool) -> bytes:
        """Wait for at least one byte at `offset`. The result is empty only at the end."""
        if offset < self._retained_offset:
            raise InputError("a live stream can be read only once")
        while offset >= self._retained_offset + len(self._retained) and not self._has_ended:
            if len(self._retained) > _MAX_RETAINED_BYTES:
                raise InputError(f"the header exceeds {_MAX_RETAINED_BYTES} bytes")
            select.select([self._descriptor], [], [])  # the descriptor may be non-blocking
            block = os.read(self._descriptor, _READ_BYTES)
            self._retained += block
            self._has_ended = not block
        start = offset - self._retained_offset
        result = bytes(self._retained[start : start + max_count])
        if discard:
            del self._retained[: start + len(result)]
            self._retained_offset = offset + len(result)
        return result


class _Cursor(io.RawIOBase):
    def __init__(self, source: LiveInput, offset: int, discard: bool) -> None:
        self._source, self._offset, self._discard = source, offset, discard

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        block = self._source.read_at(self._offset, len(view), discard=self._discard)
        view[: len(block)] = block
        self._offset += len(block)
        return len(block)
