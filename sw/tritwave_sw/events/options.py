"""Read options: the properties of a recording that its file may not state."""

from dataclasses import dataclass
from typing import Literal, get_args

from ..errors import InputError

TimeUnit = Literal["s", "ms", "us", "ns"]
Encoding = Literal["evt2", "evt2.1", "evt3"]
DecimalMark = Literal["point", "comma"]


@dataclass(frozen=True)
class ReadOptions:
    time_unit: TimeUnit | None = None  # of tables and arrays; the other formats define theirs
    columns: str | None = None  # the column order, such as "x,y,p,t"; "_" skips a column
    sensor: tuple[int, int] | None = None  # width and height
    swap_polarity: bool = False
    encoding: Encoding | None = None  # of a Prophesee RAW file whose header names none
    decimal_mark: DecimalMark | None = None  # of a text file with ambiguous numbers, as in 80,048

    def __post_init__(self) -> None:
        literals = {"time_unit": TimeUnit, "encoding": Encoding, "decimal_mark": DecimalMark}
        for name, literal in literals.items():
            value, choices = getattr(self, name), get_args(literal)
            if value is not None and value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
