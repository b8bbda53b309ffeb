"""Fetching the DVS128 Gesture data set (Amir et al., CVPR 2017; CC BY 4.0)."""

import shutil
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from filelock import FileLock
from tqdm import tqdm

from ..errors import InputError, ToolError
from ..support.download import Checksum, DownloadError, download_file
from ..support.files import TEMPORARY_PREFIX, write_atomically


@dataclass(frozen=True)
class Archive:
    directory: str  # its top-level directory
    urls: tuple[str, ...]  # tried in order
    md5: str

    @property
    def name(self) -> str:
        return f"{self.directory}.tar.gz"


def _make_urls(file_id: int) -> tuple[str, ...]:
    return tuple(template.format(file_id) for template in _URL_TEMPLATES)


DEFAULT_DIRECTORY = Path("data")
_URL_TEMPLATES = (
    "https://ndownloader.figshare.com/files/{}",
    "https://api.figshare.com/v2/file/download/{}",
)
TONIC = (
    Archive("ibmGestureTrain", _make_urls(38022171), "3a8f0d4120a166bac7591f77409cb105"),
    Archive("ibmGestureTest", _make_urls(38020584), "56070e45dadaa85fff82e0fbfbc06de5"),
)
# Its page needs a browser, so it is only unpacked, never downloaded.
IBM = Archive(
    "DvsGesture", ("https://research.ibm.com/dvsgesture",), "8a5c71fb11e24e5ca5b11866ca6c00a1"
)
_GZIP_MAGIC = b"\x1f\x8b"


def fetch_dataset(
    output_directory: Path, archives: Sequence[Archive], manual_archive: Archive
) -> list[Path]:
    """Unpack the archives in `output_directory`, and first download those that are missing."""
    if output_directory.exists() and not output_directory.is_dir():
        raise InputError(f"{output_directory}: not a directory")
    output_directory.mkdir(parents=True, exist_ok=True)
    is_manual = (output_directory / manual_archive.name).exists() or (
        output_directory / manual_archive.directory
    ).exists()
    selected = [manual_archive] if is_manual else archives
    with FileLock(output_directory / ".tritwave-lock"):
        for archive in selected:
            try:
                _install(archive, output_directory)
            except DownloadError as error:
                files = " and ".join(f"{item.urls[0]} as {item.name}" for item in archives)
                raise ToolError(
                    f"{error}.\nTo download by hand, save {files} with a browser, or "
                    f"{manual_archive.name} from {manual_archive.urls[0]}, into "
                    f"{output_directory}. Then run this command again."
                ) from None
    return [output_directory / archive.directory for archive in selected]


def _install(archive: Archive, output_directory: Path) -> None:
    target, archive_path = output_directory / archive.directory, output_directory / archive.name
    checksum = Checksum("md5", archive.md5)
    # Delete what a killed run left unpacked.
    for temporary_path in list(output_directory.glob(f"{TEMPORARY_PREFIX}*/{archive.directory}")):
        shutil.rmtree(temporary_path.parent)
    if target.is_dir() and any(target.iterdir()):
        return
    if target.is_symlink() or target.is_file():
        raise InputError(
            f"{target}: the path is a file or a link: move it, or choose another --out"
        )
    if archive_path.exists():
        if not checksum.matches(archive_path):
            raise InputError(
                f"{archive_path}: the MD5 sum is not {archive.md5}: delete it, and try again"
            )
        _unpack(archive_path, target)
        return
    with download_file(archive.urls, archive_path, checksum, _GZIP_MAGIC) as downloaded_path:
        _unpack(downloaded_path, target)


def _unpack(path: Path, target: Path) -> None:
    """Write the archive's regular files under `target`, which appears only when it is complete."""
    with write_atomically(target) as temporary_path, tarfile.open(path, "r|gz") as archive:
        for member in tqdm(archive, f"unpacking {target.name}", unit="file", disable=None):
            parts = PurePosixPath(member.name.lstrip("/")).parts
            if member.isfile() and ".." not in parts and (source := archive.extractfile(member)):
                file = temporary_path.joinpath(*parts[parts[0] == target.name :])
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
