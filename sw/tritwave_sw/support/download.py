"""HTTP downloads with retries, resumption and a checksum."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from typing import Literal
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from tqdm import tqdm

from ..errors import ToolError

RETRY_DELAYS_S = (1, 5, 15)  # before each retry after an attempt without progress
_TIMEOUT_S = 30
_BLOCK_BYTES = 1 << 16
_ALGORITHM_NAMES = {"md5": "MD5", "sha256": "SHA-256"}


class DownloadError(ToolError):
    """A download failure that a retry would not fix."""


@dataclass(frozen=True)
class Checksum:
    algorithm: Literal["md5", "sha256"]
    digest: str  # in hexadecimal

    def __str__(self) -> str:
        return f"{_ALGORITHM_NAMES[self.algorithm]} sum {self.digest}"

    def matches(self, path: Path) -> bool:
        hasher = hashlib.new(self.algorithm, usedforsecurity=False)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hasher).hexdigest() == self.digest


@contextmanager
def download_file(
    urls: Sequence[str], path: Path, checksum: Checksum, magic: bytes = b""
) -> Iterator[Path]:
    """Download from the first of `urls` that works, and yield a verified file next to `path`.

    The block renames or unpacks that file. If the download or the block is interrupted, the next
    call resumes. A response that does not start with `magic` is rejected. The caller must lock out
    concurrent downloads to the same `path`.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Not `NAME.part`, which a browser uses for a download in progress.
    partial_path, failures = path.with_name(f"{path.name}.tritwave-part"), []
    for url in urls:
        try:
            _download_with_retries(url, partial_path, magic)
            if checksum.matches(partial_path):
                break
            partial_path.unlink()
            failures.append(f"{url}: the download does not have the {checksum}")
        except DownloadError as error:
            failures.append(f"{url}: {error}")
    else:
        raise DownloadError("; ".join(failures))
    yield partial_path
    partial_path.unlink(missing_ok=True)


def _download_with_retries(url: str, partial_path: Path, magic: bytes) -> None:
    delays, best_size = list(RETRY_DELAYS_S), _get_size(partial_path)
    while True:
        try:
            return _resume_download(url, partial_path, magic)
        except (HTTPException, ConnectionError, TimeoutError) as error:
            if _get_size(partial_path) > best_size:
                delays, best_size = list(RETRY_DELAYS_S), _get_size(partial_path)
            elif delays:
                time.sleep(delays.pop(0))
            else:
                note = f"; {best_size} bytes are kept for the next run" if best_size else ""
                raise DownloadError(f"the download failed ({error}){note}") from None


def _resume_download(url: str, partial_path: Path, magic: bytes) -> None:
    offset = _get_size(partial_path)
    headers = {"User-Agent": "tritwave"} | ({"Range": f"bytes={offset}-"} if offset else {})
    try:
        response = urlopen(Request(url, headers=headers), timeout=_TIMEOUT_S)
    except OSError as error:
        code = error.code if isinstance(error, HTTPError) else None
        if code == 416 and offset:  # the partial file is already complete
            return
        if code and code < 500:
            raise DownloadError(f"the host refused ({error})") from None
        raise ConnectionError(error) from None

    def read(size: int) -> bytes:
        try:
            return response.read(size)
        except OSError as error:  # unlike a write error, this is worth a retry
            raise ConnectionError(error) from None

    with response:
        resumed = response.headers.get("Content-Range", "").startswith(f"bytes {offset}-")
        start, length = offset if resumed else 0, response.length
        # Check before truncating, so that a bot challenge does not discard the partial file.
        block = read(len(magic) or _BLOCK_BYTES)
        if not start and not (block and block.startswith(magic)):
            raise DownloadError("the host sent a web page or nothing, instead of the file")
        total = length and start + length
        bar = tqdm(desc=partial_path.stem, total=total, initial=start, unit="B", unit_scale=True)
        with bar, partial_path.open("ab" if start else "wb") as file:
            while block:
                bar.update(file.write(block))
                block = read(_BLOCK_BYTES)
    if total and _get_size(partial_path) < total:
        raise ConnectionError("the connection was closed early")


def _get_size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
