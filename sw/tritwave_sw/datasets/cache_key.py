"""The names of cache entries: digests of everything that an entry's content depends on."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

from ..support.outputs import compute_digest
from .detection.dataset import Sample
from .labelled import LabelledClip

PACKAGE_DIRECTORY = Path(__file__).parents[1]
_SOURCE_PATTERNS = (
    *("events/**/*.py", "datasets/**/*.py", "boxes.py"),
    *("clip.py", "frames/*.py", "network.py", "ir/*.py"),
)
_DECODER_LIBRARIES = ("faery", "h5py", "numpy")


def generate_keys[Item: (LabelledClip, Sample)](
    clips: Iterable[Item], *settings: object
) -> Iterator[tuple[Item, str]]:
    """Yield each clip with its key.

    A file counts by its content, since an edit can keep its size and its modification time.
    """
    digest_file = cache(compute_digest)  # In IBM's layout, a dozen clips share a file.
    for clip in clips:
        # Readers take the format and the time unit from the path too.
        source = clip.path and (clip.path.absolute(), digest_file(clip.path))
        parts = compute_code_digest(), clip.identity or clip.name, source, settings
        yield clip, hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def compute_code_digest() -> str:
    """Return a digest of the code that reads and frames clips, so that no entry outlives a fix."""
    sources = sorted(path for p in _SOURCE_PATTERNS for path in PACKAGE_DIRECTORY.glob(p))
    parts = *map(compute_digest, sources), *map(version, _DECODER_LIBRARIES)
    return hashlib.sha256(repr(parts).encode()).hexdigest()
