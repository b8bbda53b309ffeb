"""Numeric tables in text, as programs, spreadsheets and people write them."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path

import numpy as np
import webencodings
from numpy.typing import NDArray

from ...errors import InputError

BLOCK_BYTES = 1 << 18  # also the maximum line length
SAMPLE_SIZE = 1000
_TAIL_SIZE = 8
_SEPARATORS = ("\t", ";", ",", "|", " ")
_BOOLEAN_WORDS = {"true": "1", "false": "0", "on": "1", "off": "0"}
# A spreadsheet's display of a long number, without its last digits.
_SPREADSHEET_ROUNDED = re.compile(r"\d[.,]\d{1,5}E\+(0[6-9]|[1-9]\d)")
# The same from %g or %e. R writes a round number so too, so only consecutive rows are evidence.
_PRINTF_ROUNDED = re.compile(
    r"\d[.,]\d{1,5}e\+(0[6-9]|[1-9]\d)|\d[.,]\d{6}e\+(0[7-9]|[1-9]\d)", re.IGNORECASE
)
# Digit groups with a mark that is never a decimal mark, or with two commas or points.
_GROUPED = re.compile(
    r"[1-9]\d{0,2}(?:([ '\xa0\u202f\u2019])\d{3}(?:\1\d{3})*|([.,])\d{3}(?:\2\d{3})+)(?:[.,]\d+)?"
)
_SIZE_LINE = re.compile(r"\s*([1-9]\d{0,3})[\s,;]+([1-9]\d{0,3})[\s,;]*")


type BlockReader = Callable[[], Iterator[list[str]]]  # yields a text's lines, in blocks


@dataclass(frozen=True)
class Table:
    read_blocks: BlockReader
    title: str  # all text above the table
    headings: list[str] | None
    separator: str
    thousands_mark: str  # empty if the numbers have none
    first_row_line: int  # from 0
    sample: list[NDArray]  # each column's first values, with NaN for a cell that is no number

    def chunks(self, indices: Sequence[int]) -> Iterator[list[NDArray]]:
        """Yield the columns at `indices`, one block of rows at a time."""
        for first_number, lines in self._read_row_blocks():
            self._check_rounding(lines, first_number, indices)
            columns = self._parse_block(lines, indices) or self._parse_rows(
                lines, first_number, indices
            )
            if len(columns[0]):
                yield columns

    def is_complete_row(self, line: str) -> bool:
        """Return whether `line` has a number or a Boolean word in its last column."""
        cells = _split_cells(line, self.separator)
        has_all_cells = len(cells) == len(self.sample)
        return has_all_cells and _is_numeric(_normalise_numbers(cells[-1], self.separator))

    def sample_cells(self, index: int) -> Iterator[str]:
        """Yield the text of column `index` in the first rows, and in the last of each block."""
        for block_index, (_, lines) in enumerate(self._read_row_blocks()):
            head = [] if block_index else lines[:SAMPLE_SIZE]
            for line in head + lines[-_TAIL_SIZE:]:
                cells = _split_cells(line, self.separator)
                if len(cells) == len(self.sample) and _is_numeric(cells[index]):
                    yield cells[index]

    def _read_row_blocks(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each non-empty block of lines below the headings, after its first line number."""
        line_count = 0
        for lines in self.read_blocks():
            skip_count = max(self.first_row_line - line_count, 0)
            if any(map(str.strip, lines[skip_count:])):
                yield line_count + skip_count + 1, lines[skip_count:]
            line_count += len(lines)

    def _check_rounding(self, lines: list[str], first_number: int, indices: Sequence[int]) -> None:
        rows = [_split_cells(line, self.separator) for line in lines[-_TAIL_SIZE:]]
        for index in indices:
            cells = [row[index] if index < len(row) else "" for row in rows]
            rounded = [(i, cell) for i, cell in enumerate(cells) if _PRINTF_ROUNDED.fullmatch(cell)]
            if len(rounded) > max(len(rows) // 2, 1):
                number = first_number + len(lines) - len(rows) + rounded[0][0]
                raise _make_rounding_error(number, rounded[0][1])

    def _parse_block(self, lines: list[str], indices: Sequence[int]) -> list[NDArray] | None:
        """Parse a regular block with NumPy. Return None if it needs `_parse_rows`."""
        if self.thousands_mark:
            return None
        separator = self.separator.strip(" ") or None
        for dtype in ("i8", "f8"):
            if dtype == "f8":
                text = "\n".join(lines)
                if "E+" in text and _SPREADSHEET_ROUNDED.search(text):
                    break
                lines = _normalise_numbers(text, self.separator).split("\n")
            # With a field for every column, NumPy refuses a row of another length.
            row = np.dtype([("", dtype if i in indices else "U1") for i in range(len(self.sample))])
            with suppress(ValueError):
                rows = np.loadtxt(lines, row, None, separator, quotechar='"', ndmin=1)
                columns = [rows[f"f{index}"] for index in indices]
                if dtype == "i8" or np.isfinite(columns).all():
                    return columns
        return None

    def _parse_rows(
        self, lines: list[str], first_number: int, indices: Sequence[int]
    ) -> list[NDArray]:
        rows = []
        for number, line in enumerate(lines, first_number):
            cells = _split_cells(line, self.separator)
            is_comment = line.lstrip().startswith(("#", "%")) and not _is_error_row(cells)
            if not cells or cells == self.headings or is_comment:
                continue
            if not max(indices) < len(cells) <= len(self.sample):
                hint = "truncated?" if len(cells) < len(self.sample) else "a separator in a number?"
                counts = f"{len(cells)} values, not {len(self.sample)}"
                raise InputError(f"line {number} has {counts} ({hint}): {line[:40]!r}")
            rows.append(
                [_parse_number(cells[i], self.separator, self.thousands_mark) for i in indices]
            )
            for index, value in zip(indices, rows[-1], strict=True):
                if _SPREADSHEET_ROUNDED.search(cells[index]):
                    raise _make_rounding_error(number, cells[index])
                if not math.isfinite(value):
                    raise InputError(f"line {number}: {cells[index][:40]!r} is not a plain number")
        return list(np.array(rows).reshape(-1, len(indices)).T)


def open_table(
    source: Path | BlockReader,
    is_header: Callable[[list[str]], bool],
    decimal_mark: str | None = None,
) -> Table:
    """Find the table: below a row that `is_header` accepts, or from the first numeric row.

    `decimal_mark` is "point" or "comma". The other of the two then separates thousands.
    """
    read_blocks = partial(_read_file_blocks, source) if isinstance(source, Path) else source
    lines = next(read_blocks(), [])
    if any("\0" in line for line in lines):
        raise InputError("the file is not a text file")
    start, headings, separator = _locate_table(lines, is_header)
    first_row_line = start + bool(headings)
    if headings and first_row_line < len(lines):
        units = _split_cells(lines[first_row_line], separator)
        merged = [f"{name} ({unit})" for name, unit in zip_longest(headings, units, fillvalue="")]
        is_text = units != headings and not any(map(_is_numeric, units))
        if (
            is_text
            and 0 < len(units) <= len(headings)
            and units[0][:1] != "#"
            and is_header(merged)
        ):
            headings, first_row_line = merged, first_row_line + 1
    sample_lines = lines[first_row_line : first_row_line + SAMPLE_SIZE]
    rows = [cells for line in sample_lines if (cells := _split_cells(line, separator))]
    rows = [row for row in rows if row != headings]
    column_count = len(headings or rows[0])
    rows = [row for row in rows if len(row) == column_count]
    grouped = (match for row in rows for cell in row if (match := _GROUPED.fullmatch(cell)))
    default_mark = {"point": ",", "comma": ".", None: ""}[decimal_mark]
    thousands_mark = next((match[1] or match[2] for match in grouped), default_mark)
    numbers = [[_parse_number(cell, separator, thousands_mark) for cell in row] for row in rows]
    sample = list(np.array(numbers).reshape(-1, column_count).T)
    title = "\n".join(lines[:start])
    return Table(read_blocks, title, headings, separator, thousands_mark, first_row_line, sample)


def parse_size_line(line: str) -> tuple[int, int] | None:
    """Parse a line of two integers: the sensor's width and height, as in E2VID's files."""
    match = _SIZE_LINE.fullmatch(line)
    return (int(match[1]), int(match[2])) if match else None


def _locate_table(
    lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, list[str] | None, str]:
    """Return the index of the table's first line, its headings and its separator."""
    for start, line in enumerate(lines[:SAMPLE_SIZE]):
        splits = {separator: _split_cells(line, separator) for separator in _SEPARATORS}
        separator = next((s for s, cells in splits.items() if len(cells) >= 3), None)
        if separator is None:
            continue
        cells = splits[separator]
        names = cells[1:] if cells[0] in ("#", "%") else cells
        if (is_header(names) and not any(map(_is_numeric, names))) or _is_numbered_header(names):
            return start, names, separator
        if _is_error_row(cells):
            raise InputError(f"line {start + 1}: {cells[0][:40]!r} is not a plain number")
        is_comment = cells[0].startswith(("#", "%"))
        if not is_comment and sum(map(_is_numeric, cells)) >= max(3, len(cells) - 1):
            above = next(
                (i for i in reversed(range(start)) if _split_cells(lines[i], separator)), None
            )
            if above is None or (len(cells) == 4 and parse_size_line(lines[above])):
                return start, None, separator
            headings = _split_cells(lines[above], separator)
            if _is_numeric(headings[0]) and len(headings) > 1:
                raise InputError(f"line {above + 1} is an incomplete row: {lines[above][:40]!r}")
            if len(headings) == len(cells) and not lines[above].startswith(("#", "%")):
                return above, headings, separator
            return start, None, separator
    raise InputError("the file contains no table of three or more columns")


def _is_numbered_header(cells: list[str]) -> bool:
    """Detect pandas' default header `0,1,2`, which has an empty first cell above an index."""
    names = cells if cells[0] else cells[1:]
    values = [_parse_number(name, ";", "") for name in names]
    return len(values) >= 3 and values == list(range(len(values)))


def _read_file_blocks(path: Path) -> Iterator[list[str]]:
    with path.open("rb") as file:
        for text in decode_lines(iter(partial(file.read, BLOCK_BYTES), b"")):
            yield text.splitlines()


def decode_lines(blocks: Iterable[bytes]) -> Iterator[str]:
    """Yield texts of complete lines, and finally the text after the last line end."""
    remainder = ""
    for text in webencodings.iter_decode(blocks, "utf-8")[0]:
        text = remainder + text
        # A CR at the end of the block may be half of a CR LF.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        remainder = text[end:]
        if len(remainder) > BLOCK_BYTES:
            raise InputError(f"the file is not a table: a line has over {BLOCK_BYTES} characters")
        if end:
            yield text[:end]
    yield remainder


def _split_cells(line: str, separator: str) -> list[str]:
    """Return a line's cells, without trailing empty ones."""
    try:
        quoted = csv.reader([line], delimiter=separator, skipinitialspace=True)
        parts = next(quoted) if '"' in line else line.split(separator.strip(" ") or None)
    except csv.Error as error:
        raise InputError(f"the file is not a table: {error}") from None
    cells = [cell.strip() for cell in parts]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _normalise_numbers(text: str, separator: str) -> str:
    """Convert Boolean words, minus signs and decimal commas to Python's notation."""
    text = text.lower().replace("\u2212", "-")
    for word, digit in _BOOLEAN_WORDS.items():
        text = re.sub(rf"\b{word}\b", digit, text) if word in text else text
    return text if separator == "," else text.replace(",", ".")


def _parse_number(cell: str, separator: str, thousands_mark: str) -> float:
    if thousands_mark and re.fullmatch(
        rf"[1-9]\d{{0,2}}([{thousands_mark}]\d{{3}})+([.,]\d+)?", cell
    ):
        cell = cell.replace(thousands_mark, "")
    with suppress(ValueError):
        return float(cell)
    with suppress(ValueError):
        return float(_normalise_numbers(cell, separator))
    return math.nan


def _make_rounding_error(line_number: int, cell: str) -> InputError:
    return InputError(
        f"line {line_number}: {cell[:40]} was rounded by a spreadsheet or a format such as %g: "
        "export it with all digits, to avoid the rounding"
    )


def _is_error_row(cells: list[str]) -> bool:
    """Detect a spreadsheet's #DIV/0!, #N/A or ##### in the first column, which is no comment."""
    is_error = re.fullmatch(r"#[A-Z#]\S*", cells[0])
    return bool(is_error) and len(cells) >= 3 and any(map(_is_numeric, cells[1:]))


def _is_numeric(cell: str) -> bool:
    is_plain = re.fullmatch(r"[-+]?[\d.,]+(e[-+]?\d+)?", cell, re.IGNORECASE)
    return bool(is_plain or _GROUPED.fullmatch(cell))
