"""Opening any supported file or in-memory array as a `Recording`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from numpy.typing import ArrayLike

from ..errors import InputError
from .compression import COMPRESSED_SUFFIXES, DecompressedFile
from .formats import arrays, detection
from .formats.common import InputFile, Source
from .live_input import LiveInput
from .live_timeline import order_live_events
from .options import ReadOptions
from .plausibility import check_geometry, check_sample
from .read_log import ReadLog
from .stream import CHUNK, MAX_SENSOR, Events, Recording
from .timeline import order_events

SUFFIXES = tuple(
    suffix + compressed
    for compressed in ("", *COMPRESSED_SUFFIXES)
    for suffix in detection.SUFFIXES
)


def read_recording(
    path: str | PathLike[str] | ArrayLike | Mapping[str, ArrayLike],
    options: ReadOptions | None = None,
) -> Recording:
    """Open a file, a structured or 2-D array, or a mapping from column names to arrays.

    An error past the file's header raises `InputError` during iteration.
    """
    options = options or ReadOptions()
    if not isinstance(path, str | PathLike):
        with prefix_errors("array"):
            return _build_recording("array", arrays.read_memory(path, options), options)
    original = Path(path)
    with prefix_errors(original):
        content = DecompressedFile(original)
        file = InputFile(content.path, original.with_name(content.name))
        source = detection.select_reader(file, options)(file, options)
        return _build_recording(str(original), replace(source, resource=content), options)


def read_stream(descriptor: int, name: str, options: ReadOptions) -> Recording:
    """Wait for the header on a pipe. The recording's `chunks` can be iterated only once."""
    with prefix_errors(name):
        file = InputFile(Path(name), Path(name), LiveInput(descriptor))
        source = detection.select_live_reader(file, options)(file, options)
        return _build_recording(name, source, options, is_live=True)


@contextmanager
def prefix_errors(path: Path | str) -> Iterator[None]:
    """Prefix `path` to the message of an `InputError`, and convert an `OSError` to one."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _build_recording(
    name: str, source: Source, options: ReadOptions, *, is_live: bool = False
) -> Recording:
    if source.size and not all(0 < side <= MAX_SENSOR for side in source.size):
        size = "{} x {}".format(*source.size)
        raise InputError(f"the sensor size is {size}, and a side must be from 1 to {MAX_SENSOR}")
    checks = source.time_checks
    if not options.columns and min(source.size or (2,)) > 1:
        checks = (check_geometry, *checks)
    swap_polarity = options.swap_polarity and source.has_polarity
    last_log = ReadLog()

    def read_chunks() -> Iterator[Events]:
        nonlocal last_log
        log, count = ReadLog(), 0
        with prefix_errors(name):
            sort_events = order_live_events if is_live else order_events
            chunks = sort_events(_decode(source, log), log, source.wrap_periods)
            for events in check_sample(chunks, checks, is_live=is_live):
                count += len(events)
                if source.origin_us:
                    events = replace(events, t=events.t + source.origin_us)
                yield replace(events, on=~events.on) if swap_polarity else events
            log.check_share(count)
        last_log = log

    return Recording(
        name,
        read_chunks,
        source.size,
        source.has_polarity,
        notes=source.notes,
        format=source.format,
        get_read_log=lambda: last_log,
    )


def _decode(source: Source, log: ReadLog) -> Iterator[Events]:
    """Yield the decoded chunks, and refuse a large invalid file without reading all of it."""
    count = 0
    for events in source.decode(log):
        count += len(events)
        if log.dropped.total() > CHUNK:
            log.check_share(count)
        yield events
