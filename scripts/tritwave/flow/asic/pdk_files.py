"""The Liberty files of the supported processes, from $TRITWAVE_DATA or a pinned download.

`PDK.sha256` lists each process's files, relative to its URL, in the format of `sha256sum`.
"""

from pathlib import Path

from filelock import FileLock

from tritwave_sw.errors import ToolError
from tritwave_sw.support.cache import get_cache_root
from tritwave_sw.support.download import Checksum, DownloadError, download_file
from tritwave_sw.support.environment import get_data_directory

PDK_URLS = {
    "asap7": "https://raw.githubusercontent.com/siliconcompiler/lambdapdk/"
    "f306daae6c6b424d1064c5fbdcb125c19658bfcc/lambdapdk/asap7/libs/asap7sc7p5t_rvt/nldm",
    "sg13g2": "https://raw.githubusercontent.com/IHP-GmbH/IHP-Open-PDK/"
    "5cccb161f7492697cfa52eb14dc03beb00bdca9e/ihp-sg13g2/libs.ref",
}


def read_digests(pdk: str) -> dict[str, str]:
    """Return the SHA-256 digest of each file of `pdk`, by relative path."""
    lines = Path(__file__).with_name(f"{pdk}.sha256").read_text().splitlines()
    return {name: digest for digest, name in map(str.split, lines)}


def get_pdk_files(pdk: str) -> list[Path]:
    """Return the files in $TRITWAVE_DATA/`pdk`, which may be gzipped, or else a downloaded copy."""
    digests = read_digests(pdk)
    if data_directory := get_data_directory():
        paths = [data_directory / pdk / name for name in digests]
        paths = [path if path.is_file() else Path(f"{path}.gz") for path in paths]
        if all(path.is_file() for path in paths):
            return paths
    paths = [get_cache_root() / pdk / name for name in digests]
    for path, (name, digest) in zip(paths, digests.items(), strict=True):
        _ensure_downloaded(f"{PDK_URLS[pdk]}/{name}", Checksum("sha256", digest), path)
    return paths


def _ensure_downloaded(url: str, checksum: Checksum, path: Path) -> None:
    with FileLock(f"{path}.lock"):
        if path.is_file() and checksum.matches(path):
            return
        try:
            with download_file([url], path, checksum) as downloaded_path:
                downloaded_path.replace(path)
        except DownloadError as error:
            advice = f"save the file in {path.parent} by hand, or give --liberty"
            raise ToolError(f"cannot download {error}: {advice}") from None
