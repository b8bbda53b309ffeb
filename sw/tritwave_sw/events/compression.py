"""Decompression of a recording to a temporary file, since the readers need random access."""

import shutil
import tempfile
import weakref
import zlib
from importlib import import_module
from pathlib import Path

from ..errors import InputError

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_MAX_RATIO = 200  # real recordings compress by less than 20
_MIN_LIMIT_BYTES = 1 << 26
_BLOCK_BYTES = 1 << 20
# Each module's name and exception class, by signature. All raise OSError and EOFError too.
_CODECS = {
    b"\x1f\x8b\x08": ("gzip", "BadGzipFile"),
    b"BZh": ("bz2", None),
    b"\xfd7zXZ\0": ("lzma", "LZMAError"),
    b"\x28\xb5\x2f\xfd": ("compression.zstd", "ZstdError"),
}


def is_compressed(head: bytes) -> bool:
    return head.startswith(tuple(_CODECS))


class DecompressedFile:
    """`path` is the decompressed content. A temporary copy is deleted with this object."""

    def __init__(self, original: Path) -> None:
        self.path = original
        with original.open("rb") as file:
            head = file.read(8)
        codec = next((codec for magic, codec in _CODECS.items() if head.startswith(magic)), None)
        has_suffix = original.suffix.lower() in COMPRESSED_SUFFIXES
        self.name = original.stem if has_suffix else original.name
        if codec:
            directory = tempfile.mkdtemp(prefix="tritwave-")
            weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
            self.path = Path(directory, "recording")
            _decompress(original, self.path, *codec)


def _decompress(source: Path, target: Path, module_name: str, error_name: str | None) -> None:
    module = import_module(module_name)
    codec_error = getattr(module, error_name) if error_name else EOFError
    limit_bytes = max(_MIN_LIMIT_BYTES, _MAX_RATIO * source.stat().st_size)
    try:
        with module.open(source) as compressed, target.open("wb") as output:
            while block := compressed.read(_BLOCK_BYTES):
                output.write(block)
                if output.tell() > limit_bytes:
                    raise InputError(f"the compression ratio exceeds the limit of {_MAX_RATIO}")
    except (EOFError, zlib.error, codec_error) as error:
        raise InputError(f"truncated or corrupt compressed data: {error}") from None
