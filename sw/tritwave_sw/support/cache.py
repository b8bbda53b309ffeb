"""The cache directory: build products and preprocessed clips, named by digests of their inputs."""

import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from .cache_index import INCOMPLETE_SUFFIX, CacheIndex, list_contents
from .environment import get_cache_limit_bytes, get_cache_override


def get_cache_root() -> Path:
    """Return the root of every cache."""
    return (get_cache_override() or user_cache_path("tritwave")).absolute()


def get_or_build(kind: str, inputs: Iterable[object], make: Callable[[Path], object]) -> Path:
    """Return the directory that `make` fills for `inputs`, and call `make` only on a cache miss.

    The directory appears only when it is complete, and is not evicted while this process runs.
    """
    digest = hashlib.sha256()
    for item in inputs:
        digest.update(
            hashlib.sha256(item if isinstance(item, bytes) else repr(item).encode()).digest()
        )
    index, limit_bytes = CacheIndex(get_cache_root()), get_cache_limit_bytes()
    directory = index.root / "sim_build" / f"{kind}-{digest.hexdigest()[:16]}"
    index.record_use(directory)
    if directory.is_dir():
        return directory
    with FileLock(f"{directory}.lock"):
        if not directory.is_dir():
            incomplete_directory = directory.with_name(directory.name + INCOMPLETE_SUFFIX)
            shutil.rmtree(incomplete_directory, ignore_errors=True)  # left by a killed build
            incomplete_directory.mkdir()
            make(incomplete_directory)
            index.record_use(directory, list_contents(incomplete_directory))
            incomplete_directory.rename(directory)
    index.evict(limit_bytes)
    return directory


def cache_files[Item, Result](
    section: str,
    keyed_items: Iterable[tuple[Item, str]],
    load_or_build: Callable[[Item, Path], Result],
) -> list[Result]:
    """Call `load_or_build` with each item and the path of its cache file, which its key names.

    The files are not evicted while this process runs, even if they exceed the size limit.
    """
    index, limit_bytes = CacheIndex(get_cache_root()), get_cache_limit_bytes()
    results = []
    for item, key in keyed_items:
        path = index.root / section / key
        index.record_use(path, contents=[])
        results.append(load_or_build(item, path))
    index.evict(limit_bytes)
    return results


def read_sources(*directories: Path) -> list[bytes]:
    """Read the source files under `directories`, as inputs for `get_or_build`."""
    paths = (path for directory in directories for path in sorted(directory.rglob("*")))
    return [path.read_bytes() for path in paths if path.suffix in (".py", ".rdl", ".v")]
