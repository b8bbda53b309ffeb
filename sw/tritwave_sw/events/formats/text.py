"""Events as CSV or any other text table, including E2VID's and v2e's."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from ...errors import InputError
from ..options import ReadOptions
from ..read_log import ReadLog
from .columns import Layout, get_role, has_names, infer_layout
from .common import InputFile, Size, Source, resolve_sensor_size
from .table import (
    BLOCK_BYTES,
    SAMPLE_SIZE,
    BlockReader,
    Table,
    decode_lines,
    open_table,
    parse_size_line,
)

_MAX_SAMPLE_LENGTH = 1 << 20  # characters


def read(file: InputFile, options: ReadOptions) -> Source:
    if file.live:
        return _read_live(file, options)
    table, layout = _open_events(file.path, options)
    with file.path.open("rb") as stream:
        stream.seek(-2, os.SEEK_END)  # one character of UTF-16
        if not re.search(rb"[\r\n]", stream.read()):
            note = "the last line has no line end, so the file may be truncated"
            layout = replace(layout, notes=(*layout.notes, note))
    size = resolve_sensor_size(_parse_size(table), options)
    return layout.build_source("CSV", partial(table.chunks, layout.indices), size)


def _read_live(file: InputFile, options: ReadOptions) -> Source:
    """Infer the layout from the first row if the columns are named, or else from a full sample."""
    blocks = iter(partial(file.open(is_last_pass=True).read1, BLOCK_BYTES), b"")
    texts, head, attempt_line_count = decode_lines(blocks), "", 2
    for text in texts:
        head += text
        line_count = len(head.splitlines())
        if line_count > SAMPLE_SIZE or len(head) > _MAX_SAMPLE_LENGTH:
            break
        if line_count >= attempt_line_count:
            if _is_unambiguous(head, options):
                break
            attempt_line_count = 2 * line_count
    table, layout = _open_events(lambda: iter([head.splitlines()]), options)

    def read_lines(log: ReadLog) -> Iterator[list[str]]:
        for text in chain([head], texts):
            lines = text.splitlines()
            if lines and text[-1] not in "\r\n" and not table.is_complete_row(lines[-1]):
                file.report_truncation("a line", log)
                lines.pop()
            yield lines

    def build_source(log: ReadLog) -> Source:
        body = replace(table, read_blocks=partial(read_lines, log))
        size = resolve_sensor_size(_parse_size(table), options)
        return layout.build_source("CSV", partial(body.chunks, layout.indices), size)

    return replace(build_source(ReadLog()), decode=lambda log: build_source(log).decode(log))


def _is_unambiguous(head: str, options: ReadOptions) -> bool:
    """Return whether `head` has a row of events, and the order of the columns is stated."""
    try:
        table, _ = _open_events(lambda: iter([head.splitlines()]), options)
    except InputError:
        return False
    return len(table.sample[0]) > 0 and (bool(options.columns) or has_names(table.headings))


def _open_events(source: Path | BlockReader, options: ReadOptions) -> tuple[Table, Layout]:
    table, layout = _infer_table(source, options)
    if not options.decimal_mark and _has_grouped_times(table, layout):
        return _infer_table(source, replace(options, decimal_mark="point"))
    return table, layout


def _infer_table(source: Path | BlockReader, options: ReadOptions) -> tuple[Table, Layout]:
    table = open_table(
        source, lambda cells: set("txy") <= set(map(get_role, cells)), options.decimal_mark
    )
    # E2VID's files start with the sensor size, and v2e's with comments. Both use seconds.
    is_e2vid_or_v2e = _parse_e2vid_size(table) or "created by v2e" in table.title
    is_seconds = is_e2vid_or_v2e and any("." in cell for cell in table.sample_cells(0))
    return table, infer_layout(table.headings, table.sample, options, "s" if is_seconds else None)


def _has_grouped_times(table: Table, layout: Layout) -> bool:
    """Return whether the comma in a time such as `80,048` separates thousands, or refuse it."""
    if table.thousands_mark or layout.unit == "s":
        return False
    example = None
    for cell in table.sample_cells(layout.indices[0]):
        if re.fullmatch(r"[1-9]\d{0,2}(,\d{3}){2,}", cell):
            return True
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
            example = example or cell
        elif not re.fullmatch(r"\d{1,3}", cell):
            return False
    if example and layout.unit not in ("us", "ns"):  # these two have no fractions
        raise InputError(
            f"the time {example} is ambiguous: give --decimal-mark point if the comma separates "
            "thousands, or else --decimal-mark comma"
        )
    return bool(example)


def _parse_e2vid_size(table: Table) -> Size | None:
    return parse_size_line(table.title.rstrip().rpartition("\n")[2])


def _parse_size(table: Table) -> Size | None:
    # Metavision puts the size above the table, and faery puts it in the headings.
    match = re.search(r"geometry[: ]+(\d{1,9})[x,](\d{1,9})", table.title) or re.search(
        r"\bx@(\d{1,9}) y@(\d{1,9})", " ".join(table.headings or ())
    )
    return (int(match[1]), int(match[2])) if match else _parse_e2vid_size(table)
