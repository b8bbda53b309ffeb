"""Conversion of numeric columns to events: each column's role, the time unit and the polarity."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..options import ReadOptions
from ..plausibility import check_high_rate, check_low_rate, check_rounding
from ..read_log import ReadLog
from ..stream import Events
from ..timeline import WRAP_PERIODS_32
from .common import Size, Source, make_events

_ROLES = {
    "t": r"t|ts|times?|time ?stamps?",
    "x": r"xs?|x ?(addr|address|pos|position|coord|coordinate)|col|column",
    "y": r"ys?|y ?(addr|address|pos|position|coord|coordinate)|row",
    "p": r"ps?|pol|pols|polarity|polarities|on|is on|on off",
}
_UNITS = {
    "s": r"s|secs?|seconds?",
    "ms": r"ms|msecs?|millis|milliseconds?",
    "us": r"us|usecs?|micros|microseconds?",
    "ns": r"ns|nsecs?|nanos|nanoseconds?",
}
MICROSECONDS = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_MAX_US = 10**17  # three thousand years after 1970
_MAX_FLOAT_STEP_US = 4000
_COLUMNS_HINT = "give their order, as in --columns t,x,y,p"
# The default column names of pandas, Polars, R, MATLAB, Excel and NumPy, and of an index column.
_PLACEHOLDER_NAME = re.compile(r"(column|col|var|v|f|arr|field)?[ _]?\d[\d.,e+]*", re.IGNORECASE)
_INDEX_NAME = re.compile(r"|index|unnamed: 0", re.IGNORECASE)


def name_and_unit(heading: str) -> tuple[str, str | None]:
    """Return a heading's lower-case words, and the time unit that it ends in, if any."""
    # The micro sign in either form, or the replacement character from a file that is not UTF-8.
    heading = re.sub("[\u00b5\u03bc\ufffd]", "u", re.sub(r"([a-z]{2})([A-Z])", r"\1 \2", heading))
    words = re.findall(r"[a-z]+", heading.lower())
    for unit, pattern in _UNITS.items():
        if len(words) > 1 and re.fullmatch(pattern, words[-1]):
            return " ".join(words[:-1]).removesuffix(" in"), unit
    return re.sub(r" (px|pixels?)$", "", " ".join(words)), None


def get_role(heading: str) -> str:
    """Return which of t, x, y and p a heading names, or _."""
    name = re.sub(r"^events? ", "", name_and_unit(heading)[0])
    return next((role for role, pattern in _ROLES.items() if re.fullmatch(pattern, name)), "_")


@dataclass(frozen=True)
class Layout:
    """How to convert a table's columns to events."""

    indices: tuple[int, ...]  # the columns of t, x, y and, if present, p
    unit: str | None  # None: microseconds are assumed, and the times must be integers
    is_unit_from_user: bool
    notes: tuple[str, ...]

    def build_source(
        self, format: str, read_chunks: Callable[[], Iterable[Sequence[NDArray]]], size: Size | None
    ) -> Source:
        """`read_chunks` yields the columns at `indices`, one block of rows at a time."""

        def decode(log: ReadLog) -> Iterator[Events]:
            off_codes: set[int] = set()
            for columns in read_chunks():
                t, x, y, *p = _drop_invalid_times(columns, self.unit, log)
                _check_integer(x, "x")
                _check_integer(y, "y")
                on = _decode_polarity(p[0], off_codes) if p else np.ones(len(t), bool)
                yield make_events(_convert_to_microseconds(t, self.unit), x, y, on, size, log)

        checks = [check_rounding]
        checks += [] if self.is_unit_from_user else [check_high_rate]
        checks += [] if self.unit else [check_low_rate]
        return Source(
            format,
            decode,
            size,
            self.notes,
            WRAP_PERIODS_32 if self.unit in (None, "us") else (),
            has_polarity=len(self.indices) == 4,
            time_checks=tuple(checks),
        )


def infer_layout(
    headings: Sequence[str] | None,
    sample: Sequence[NDArray],
    options: ReadOptions,
    default_unit: str | None = None,
) -> Layout:
    """Determine a table's layout from the options, else its headings, else its first rows."""
    notes = []
    roles = infer_roles(headings, sample, options)
    if not options.columns and not has_names(headings):
        if headings:
            notes.append(f"the first row, {','.join(headings)[:60]}, is read as default headings")
        notes.append(f"the columns have no names, and are read as {','.join(roles)} (--columns)")
    indices = tuple(roles.index(role) for role in "txyp" if role in roles)
    times = sample[indices[0]]
    stated = name_and_unit(headings[indices[0]])[1] if headings else None
    stated = "us" if times.dtype.kind in "mM" else stated
    if stated and options.time_unit not in (None, stated):
        raise InputError(f"the times are in {stated}, which --time-unit contradicts")
    unit = stated or options.time_unit or default_unit
    if times.dtype.kind in "iuf" and len(finite := times[np.isfinite(times)]):
        typical = abs(np.sort(finite)[len(finite) // 2])
        if not unit and 10**18 <= float(typical) < 4 * 10**18:
            unit = "ns"  # since 1970
        step_us = float(np.spacing(typical)) * MICROSECONDS[unit or "us"]
        if times.dtype.kind == "f" and float(typical) < _MAX_US and step_us > _MAX_FLOAT_STEP_US:
            raise InputError(
                f"the times are {times.dtype}, which has rounded {typical} to a resolution of "
                f"{step_us / 1000:g} ms: export them as integers"
            )
    hint = "" if stated or options.time_unit else " (--time-unit)"
    notes.append(f"times are read as {_UNIT_NAMES[unit or 'us']}{hint}")
    notes.append("the origin is assumed to be top left (--flip-x, --flip-y)")
    return Layout(indices, unit, bool(options.time_unit), tuple(notes))


def has_names(headings: Sequence[str] | None) -> bool:
    """Return whether any heading is more than a writer's default."""
    return not all(
        _PLACEHOLDER_NAME.fullmatch(heading) or _INDEX_NAME.fullmatch(heading)
        for heading in headings or ()
    )


def infer_roles(
    headings: Sequence[str] | None, sample: Sequence[NDArray], options: ReadOptions
) -> str:
    """Return one letter of `txyp_` for each column."""
    if options.columns:
        roles = re.sub(r"[\s,]", "", options.columns.lower())
        if not _is_complete(roles.replace("_", "")):
            raise InputError(
                "--columns takes t, x, y and optionally p, once each; _ skips a column"
            )
        if len(roles) != len(sample):
            raise InputError(
                f"the recording has {len(sample)} columns, and --columns names {len(roles)}"
            )
        return roles
    if not headings or not has_names(headings):
        index_count = int(bool(headings and _INDEX_NAME.fullmatch(headings[0])))
        return "_" * index_count + _infer_roles_from_values(sample[index_count:])
    roles = "".join(map(get_role, headings))
    for role in "txyp":
        if roles.count(role) > 1 or (role != "p" and role not in roles):
            found = f"{roles.count(role) or 'none'} of the columns ({', '.join(headings)[:80]})"
            raise InputError(f"{found} can be {role}: {_COLUMNS_HINT}")
    for heading, role, values in zip(headings, roles, sample, strict=True):
        if role == "_" and "p" not in roles and _is_polarity(values) and len(np.unique(values)) > 1:
            raise InputError(f"the column `{heading}` may be polarity: {_COLUMNS_HINT}")
    return roles


def _infer_roles_from_values(sample: Sequence[NDArray]) -> str:
    """Time is the one column that increases, polarity the one with two values; x precedes y."""
    for is_time in (_increases_overall, _increases_locally):
        roles = "".join("p" if _is_polarity(v) else "t" if is_time(v) else "_" for v in sample)
        if _is_complete(roles := roles.replace("__", "xy", 1)):
            return roles
    raise InputError(f"the columns have no names, and their values are ambiguous: {_COLUMNS_HINT}")


def _is_complete(roles: str) -> bool:
    return sorted(roles) in (list("txy"), list("ptxy"))


def _is_polarity(values: NDArray) -> bool:
    return values.dtype.kind in "biuf" and bool(np.isin(values, (-1, 0, 1)).all())


def _increases_overall(values: NDArray) -> bool:
    """Compare rows that are far apart, which tolerates jitter."""
    if values.dtype.kind not in "iufmM":
        return False
    step = max(len(values) // 4, 1)
    earlier, later = values[:-step], values[step:]
    return bool(len(later) and values[-1] > values[0] and (later >= earlier).mean() > 0.99)


def _increases_locally(values: NDArray) -> bool:
    """Compare adjacent rows, which tolerates a burst of outliers."""
    if values.dtype.kind not in "iufmM":
        return False
    earlier, later = values[:-1], values[1:]
    return bool((later > earlier).any() and (later >= earlier).mean() > 0.98)


def _check_integer(values: NDArray, axis: str) -> None:
    if values.dtype.kind == "f" and (is_fractional := np.floor(values) < values).any():
        value = values[is_fractional.argmax()]
        raise InputError(f"{axis} = {value} is not an integer pixel coordinate (see --columns)")


def _decode_polarity(values: NDArray, off_codes: set[int]) -> NDArray[np.bool_]:
    """`off_codes` accumulates the values that meant OFF in earlier chunks."""
    if values.dtype.kind == "b":
        return values
    on = values == 1
    unknown_count = len(on) - np.count_nonzero(on)
    for code in (0, -1):
        if unknown_count and (count := np.count_nonzero(values == code)):
            off_codes.add(code)
            unknown_count -= count
    if unknown_count or len(off_codes) > 1:
        seen = ", ".join(f"{value:g}" for value in sorted({*np.unique(values), *off_codes})[:5])
        raise InputError(f"polarity must be 0/1, -1/1 or true/false, not {seen} (see --columns)")
    return on


def _drop_invalid_times(
    columns: Sequence[NDArray], unit: str | None, log: ReadLog
) -> Sequence[NDArray]:
    """Drop the rows whose time is NaN or too large for int64 microseconds."""
    t = columns[0]
    if t.dtype.kind in "mM":
        t = t.astype(f"{t.dtype.kind}8[us]").view(np.int64)
    t = np.ascontiguousarray(t, np.float64 if t.dtype.kind == "f" else None)
    limit = min(_MAX_US / MICROSECONDS[unit or "us"], 9e18)
    if -limit < float(t.min(initial=0)) and float(t.max(initial=0)) < limit:
        return [t, *columns[1:]]
    is_valid = abs(t.astype(np.float64)) < limit
    example = f"t = {t[is_valid.argmin()]} {unit or 'us'}; see --time-unit"
    log.drop("with a time out of range", len(t) - int(is_valid.sum()), example)
    return [column[is_valid] for column in (t, *columns[1:])]


def _convert_to_microseconds(t: NDArray, unit: str | None) -> NDArray[np.int64]:
    scale = MICROSECONDS[unit or "us"]
    if t.dtype.kind != "f":
        t = t.astype(np.int64, copy=False)
        return t // 1000 if unit == "ns" else t if scale == 1 else t * int(scale)
    if not unit and (t != np.rint(t)).any():
        value = t[(t != np.rint(t)).argmax()]
        raise InputError(f"the times, such as {value}, have no unit: give --time-unit s, ms or us")
    return np.rint(t * scale).astype(np.int64)
