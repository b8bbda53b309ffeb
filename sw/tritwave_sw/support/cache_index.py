"""The usage record of a cache directory, and least-recently-used eviction.

A process appends a line to the journal before it reads or creates an entry, so the line order is
the order of use. The line names the process's lease: a file that the process keeps locked until it
ends. Eviction considers only entries that are in the journal and have no locked lease.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from .files import write_atomically

INDEX_DIRECTORY = ".tritwave-index"
INCOMPLETE_SUFFIX = ".incomplete"  # of a directory entry that is being built or deleted

_leases: dict[tuple[Path, int], BaseFileLock] = {}  # by cache directory and process ID


@dataclass
class _Entry:
    contents: list[str] | None = None  # None if no record says that tritwave created the entry
    leases: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class CacheIndex:
    """The index of the entries at `root/SECTION/NAME`, each a file or a directory."""

    root: Path

    def record_use(self, path: Path, contents: list[str] | None = None) -> None:
        """Mark `path` as most recently used, and protect it until this process ends.

        `contents` declares that tritwave creates the entry, which makes it evictable. It is
        `list_contents` of a directory, and empty for a file.
        """
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._lock(), self._journal_path.open("a") as journal:
            name = path.relative_to(self.root).as_posix()
            # The newline comes first, so that a line cut short by a crash cannot damage this one.
            journal.write("\n" + json.dumps([name, contents, [self._acquire_lease()]]))

    def evict(self, limit_bytes: float) -> None:
        """Delete unused entries, oldest first, until all entries total at most `limit_bytes`."""
        with self._lock():
            entries, live_leases = self._read_journal(), self._prune_leases()
            sizes = {name: _measure_entry(self.root / name, e) for name, e in entries.items()}
            total_bytes = sum(filter(None, sizes.values()))
            lines = []
            for name, entry in entries.items():
                path, size = self.root / name, sizes[name]
                leases = sorted(entry.leases & live_leases)
                if leases or (size is not None and total_bytes <= limit_bytes):
                    lines.append(json.dumps([name, entry.contents, leases]))
                elif size is not None:
                    _delete_entry(path)
                    total_bytes -= size
            with write_atomically(self._journal_path) as temporary_path:
                temporary_path.write_text("\n".join(lines))

    @property
    def _journal_path(self) -> Path:
        return self.root / INDEX_DIRECTORY / "journal"

    @contextmanager
    def _lock(self) -> Iterator[None]:
        with FileLock(self._journal_path.with_suffix(".lock")):
            yield

    def _acquire_lease(self) -> str:
        """Return the name of this process's lease, and create it on first use."""
        key = self.root, os.getpid()
        if key not in _leases or not os.path.exists(_leases[key].lock_file):
            self._prune_leases()
            path = self._journal_path.with_name(f"{os.urandom(8).hex()}.lease")
            _leases[key] = FileLock(path, thread_local=False)
            _leases[key].acquire()
        return Path(_leases[key].lock_file).stem

    def _prune_leases(self) -> set[str]:
        """Delete the leases of processes that have ended, and return the names of the others."""
        live_leases = set()
        for path in self._journal_path.parent.glob("*.lease"):
            try:
                with FileLock(path, timeout=0):
                    pass
            except Timeout:
                live_leases.add(path.stem)
            else:
                path.unlink(missing_ok=True)
        return live_leases

    def _read_journal(self) -> dict[str, _Entry]:
        """Return the entries by name, least recently used first. Damaged lines are ignored."""
        entries: dict[str, _Entry] = {}
        path = self._journal_path
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, TypeError):
                name, contents, leases = json.loads(line)
                section, entry_name = str(name).split("/")
                if {section, entry_name}.isdisjoint({"", ".", ".."}):
                    entries[name] = entry = entries.pop(name, None) or _Entry()
                    entry.leases.update(leases)
                    if contents is not None:
                        entry.contents = contents
        return entries


def list_contents(directory: Path) -> list[str]:
    """Return the relative path of everything under `directory`, sorted."""
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*"))


def _measure_entry(path: Path, entry: _Entry) -> int | None:
    """Return the entry's size in bytes, or None if it is missing or includes a user's file."""
    if entry.contents is None or path.is_symlink():
        return None
    try:
        if not path.is_dir():
            return None if entry.contents else path.stat().st_size
        contents = list_contents(path)
        if not set(contents) <= set(entry.contents):
            return None
        return sum((path / name).lstat().st_size for name in contents)
    except FileNotFoundError:
        return None


def _delete_entry(path: Path) -> None:
    if path.is_dir():
        # Rename first, so that an interrupted deletion leaves no partial entry to be used.
        incomplete_path = path.with_name(path.name + INCOMPLETE_SUFFIX)
        shutil.rmtree(incomplete_path, ignore_errors=True)
        shutil.rmtree(path.rename(incomplete_path))
        Path(f"{path}.lock").unlink(missing_ok=True)
    else:
        path.unlink(missing_ok=True)
