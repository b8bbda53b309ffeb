"""Overwrite protection for the files that commands write.

Each output directory has a manifest with one JSON line for each write: the file name, the command
and the SHA-256 digest. The last line for a name applies. Lines are only appended, so concurrent
commands need no lock. Without a line for a file, the file is treated as the user's.
"""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .files import make_staging_directory

MANIFEST_NAME = ".tritwave-outputs"


class ManifestEntry(NamedTuple):
    command: str
    digest: str


@dataclass(frozen=True)
class OutputFiles:
    """Writes the outputs of `command`, and replaces only its own unedited ones.

    With `force` it replaces any regular file, except those in `input_paths`.
    """

    command: str
    input_paths: tuple[Path, ...] = ()
    force: bool = False

    def check(self, *paths: Path | None) -> None:
        """Raise `InputError` unless all `paths` may be replaced. Call it before any long work."""
        real_paths: set[str] = set()
        conflicts = []
        for path in filter(None, paths):
            self.check_location(path)
            if (real_path := os.path.realpath(path)) in real_paths:
                raise InputError(f"{path}: two outputs have this path")
            real_paths.add(real_path)
            if not self.force and (reason := self.find_conflict(path)):
                conflicts.append((path, reason))
        if conflicts:
            (path, reason), *others = conflicts
            other_names = ", ".join(other.name for other, _ in others)
            note = f" (also in conflict: {other_names})" if others else ""
            raise InputError(
                f"{path}: {reason}{note}: "
                "move it, choose another output path, or pass --force to discard it"
            )

    def check_location(self, path: Path) -> None:
        """Raise `InputError` for a `path` that cannot be written even with `force`."""
        if self.is_input(path):
            raise InputError(
                f"{path}: the file is an input of this command: choose another output path"
            )
        if path.name == MANIFEST_NAME or (os.path.exists(path) and not path.is_file()):
            raise InputError(f"{path}: an output must be a regular file")
        parent = next(filter(os.path.lexists, path.absolute().parents))
        if not parent.is_dir():
            raise InputError(f"{path}: {parent} is not a directory")
        if not os.access(parent, os.W_OK | os.X_OK):
            raise InputError(f"{path}: {parent} is not writable")

    def is_input(self, path: Path) -> bool:
        """Compare by inode, so that links and other spellings of an input path match too."""
        existing_inputs = filter(os.path.exists, self.input_paths)
        return os.path.exists(path) and any(map(path.samefile, existing_inputs))

    def find_conflict(self, path: Path) -> str | None:
        """Return why replacing `path` would lose the user's data, or None if it would not."""
        if not os.path.lexists(path):
            return None
        if path.is_symlink():
            return "the path is a symbolic link"
        entry = read_manifest(path.parent).get(path.name)
        if entry is None:  # An empty file, such as `mktemp` creates, has no data to lose.
            is_empty = not path.stat().st_size
            return None if is_empty else f"the file exists, and `{self.command}` did not write it"
        if entry.digest != compute_digest(path):
            return f"the file was edited after `{entry.command}` wrote it"
        if entry.command != self.command:
            return f"the file is an output of `{entry.command}`"
        return None

    def list_previous(self, directory: Path) -> list[Path]:
        """Return the paths in `directory` that earlier runs of `command` wrote."""
        entries = read_manifest(directory).items()
        return [directory / name for name, entry in entries if entry.command == self.command]

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """Yield a temporary path, which is renamed to `path` unless the block raises."""
        with self.write_directory(path.parent) as staging_directory:
            yield staging_directory / path.name

    @contextmanager
    def write_partial(self, path: Path | None) -> Iterator[Path | None]:
        """Like `write`, but keep what was written even if the block raises. None writes nothing."""
        if path is None:
            yield None
            return
        with make_staging_directory(path.parent) as staging_directory:
            try:
                yield staging_directory / path.name
            finally:
                self.install(staging_directory.iterdir(), path.parent)

    @contextmanager
    def write_directory(self, directory: Path) -> Iterator[Path]:
        """Yield a temporary directory, whose files move to `directory` unless the block raises."""
        with make_staging_directory(directory) as staging_directory:
            yield staging_directory
            self.install(sorted(staging_directory.iterdir()), directory)

    def install(self, staged_paths: Iterable[Path], directory: Path) -> None:
        """Move files into `directory`: all of them, or none if one conflicts.

        A file that already has the new content is not touched, and is no conflict.
        """
        digests = {staged: compute_digest(staged) for staged in staged_paths}
        changed = [
            staged
            for staged, digest in digests.items()
            if not (path := directory / staged.name).is_file() or compute_digest(path) != digest
        ]
        self.check(*(directory / staged.name for staged in changed))
        manifest = read_manifest(directory)
        for staged, digest in digests.items():
            if staged in changed:
                staged.replace(directory / staged.name)
            if manifest.get(staged.name) != (self.command, digest):
                _append_line(directory, [staged.name, self.command, digest])

    def remove(self, path: Path) -> None:
        """Delete an output that is out of date, if it exists."""
        self.check(path)
        if os.path.lexists(path):
            path.unlink()
            _append_line(path.parent, [path.name, self.command, ""])


def compute_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(directory: Path) -> dict[str, ManifestEntry]:
    """Return the entries by file name. Damaged lines are ignored, which protects their files."""
    path, entries = directory / MANIFEST_NAME, {}
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError, RecursionError):
            match json.loads(line):
                case [str(name), str(command), str(digest)] if name == Path(name).name:
                    entries[name] = ManifestEntry(command, digest)
    return {name: entry for name, entry in entries.items() if entry.digest}


def _append_line(directory: Path, fields: list[str]) -> None:
    with (directory / MANIFEST_NAME).open("a") as manifest:
        manifest.write(json.dumps(fields) + "\n")
