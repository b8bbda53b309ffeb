"""Sequential decoding with libsndfile. Importing this module loads the library."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import soundfile

from ..errors import InputError
from ..events.read import prefix_errors
from .mixing import Signal

_BLOCK_VALUES = 1 << 17  # samples of all channels that are decoded at a time
_UNKNOWN_FRAME_COUNT = 2**63 - 1  # as for a FLAC file that was written to a pipe
_MAX_TRAILER_BYTES = 2048  # of tags after the last sample
_SHORT_DATA_CHUNK = re.compile(r"(?:data|SSND) : (\d+) \(should be (\d+)\)")  # in libsndfile's log
_MIN_PLACEHOLDER_SIZE = 0x7F00_0000  # a writer that cannot seek states a size of about 2 or 4 GiB


class Decoder(soundfile.SoundFile):
    """Decodes a file once, from its start. With a descriptor, the content selects the format."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        super().__init__(descriptor)

    def seekable(self) -> bool:
        """Keep `read` from seeking after each block, which discards MP3's bit reservoir."""
        return False

    @property
    def stated_seconds(self) -> float | None:
        return None if self.frames == _UNKNOWN_FRAME_COUNT else self.frames / self.samplerate

    def read_blocks(self) -> Iterator[Signal]:
        """Yield arrays of (samples, channels), and raise `InputError` if audio remains unread."""
        frame_count, block_length = 0, _BLOCK_VALUES // self.channels
        # A request beyond `frames` would move the descriptor past the last sample.
        while len(block := self.read(min(block_length, self.frames - frame_count), always_2d=True)):
            frame_count += len(block)
            yield block
        size = os.fstat(self._descriptor).st_size
        unread_size = size - os.lseek(self._descriptor, 0, os.SEEK_CUR)
        is_metadata = frame_count and self._may_end_with_metadata(size)
        if unread_size > _MAX_TRAILER_BYTES and not is_metadata:
            raise InputError(
                f"decoding ends after {frame_count / self.samplerate:.2f} s, with {unread_size:,} "
                f"of {size:,} bytes unread: the header's length is missing or too short, or "
                "several files were joined; convert it, as with `ffmpeg -i FILE out.flac`"
            )

    def describe_truncation(self) -> tuple[str, ...]:
        """Return a note if a WAV or AIFF file has less data than its header states."""
        if match := _SHORT_DATA_CHUNK.search(self.extra_info):
            stated_size, size = map(int, match.groups())
            if size < stated_size < _MIN_PLACEHOLDER_SIZE:
                return (f"the file is truncated: it has {size:,} of {stated_size:,} data bytes",)
        return ()

    def _may_end_with_metadata(self, file_size: int) -> bool:
        """A WAV file's metadata lies within its RIFF size, which a killed recorder leaves short."""
        header = os.pread(self._descriptor, 8, 0)
        if header.startswith(b"RIFF"):
            return file_size - int.from_bytes(header[4:], "little") <= _MAX_TRAILER_BYTES
        return self.format not in ("MP3", "OGG")


@contextmanager
def open_decoder(path: str | PathLike[str]) -> Iterator[Decoder]:
    """Open the file at `path`, and convert the decoder's errors to `InputError`."""
    with prefix_errors(os.fspath(path)):
        if Path(path).is_fifo():
            raise InputError("audio is read twice, so it must be a file and not a pipe")
        with open(path, "rb") as file:
            if not os.fstat(file.fileno()).st_size:
                raise InputError("the file is empty")
            advice = "expected WAV, FLAC, Ogg Vorbis, Opus, MP3 or AIFF"
            try:
                with Decoder(os.dup(file.fileno())) as decoder:
                    advice = "the file is truncated or damaged"
                    yield decoder
            except soundfile.LibsndfileError as error:
                cause = error.error_string.removeprefix("Error : ").rstrip(".")
                raise InputError(f"cannot be decoded as audio ({cause}): {advice}") from None
