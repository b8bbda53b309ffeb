"""Atomic file writes: a killed process leaves the old file or the new one, never a partial one."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TEMPORARY_PREFIX = ".tritwave-tmp-"


@contextmanager
def make_staging_directory(directory: Path) -> Iterator[Path]:
    """Yield a temporary directory from which files can be renamed into `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory, prefix=TEMPORARY_PREFIX) as name:
        yield Path(name)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` unless the block raises."""
    with make_staging_directory(path.parent) as staging_directory:
        yield (temporary_path := staging_directory / path.name)
        temporary_path.replace(path)
