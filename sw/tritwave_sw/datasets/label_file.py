"""IBM's label files: a row for each clip of a long recording."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..events.formats.columns import MICROSECONDS, name_and_unit
from ..events.formats.table import open_table
from ..events.read import prefix_errors

_COLUMNS = (("class", "label"), ("start",), ("end", "stop"))  # heading prefixes


@dataclass(frozen=True)
class Span:
    start_us: int
    end_us: int  # exclusive
    label: int  # from 0


def read_labels(path: Path, class_count: int) -> list[Span]:
    """Return the rows by start time. Classes may repeat, be missing, be unordered and overlap."""
    with prefix_errors(path):
        table = open_table(path, lambda cells: len(_find_columns(cells)) == 3)
        headings = table.headings or ["class", "start", "end"]
        column_indices = _find_columns(headings)
        if len(column_indices) != 3 or len(headings) != len(table.sample):
            raise InputError("the columns must be class, startTime_usec and endTime_usec")
        scales = [MICROSECONDS[name_and_unit(headings[i])[1] or "us"] for i in column_indices[1:]]
        spans = []
        for columns in table.chunks(column_indices):
            for label, start, end in zip(*(column.tolist() for column in columns), strict=True):
                if label not in range(1, class_count + 1):
                    raise InputError(f"classes count from 1 to {class_count}, but one is {label:g}")
                if scales == [1, 1] and (start % 1 or end % 1):
                    raise InputError(f"the times must be integer microseconds, not {start}, {end}")
                if not -1e17 < start * scales[0] < end * scales[1] < 1e17:
                    raise InputError(f"a clip of class {label:g} runs from {start} to {end}")
                spans.append(Span(round(start * scales[0]), round(end * scales[1]), int(label) - 1))
        if not spans:
            raise InputError("the file labels no clips")
    return sorted(spans, key=lambda span: span.start_us)


def _find_columns(headings: list[str]) -> list[int]:
    names = [name_and_unit(heading)[0] for heading in headings]
    return [i for prefixes in _COLUMNS for i, name in enumerate(names) if name.startswith(prefixes)]
