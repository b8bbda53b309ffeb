"""SRAM macros: their pins, accesses and energies, in the units of `liberty.py`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from numpy.typing import NDArray

# The level of each listed pin at a rising clock edge. A bus is high if any of its bits is.
Condition = Mapping[str, bool]


class Strobe(NamedTuple):
    """The rising edges of `clock` under `condition`. With `mask`, one strobe for each set bit."""

    clock: str
    condition: Condition
    mask: str | None = None


class Access(NamedTuple):
    """A read or a write. The bits of the strobe's mask select equal sections of `data`."""

    strobe: Strobe
    address: str
    data: str


@dataclass(frozen=True, eq=False)
class Macro:
    """A macro of a library, or a RAM under the per-bit model."""

    name: str
    depth: int
    width: int
    ports: int
    area: float
    leakage: float
    access_ps: float
    inputs: dict[str, NDArray]  # the capacitance of each bit
    outputs: dict[str, int]  # the bit count
    clocks: tuple[str, ...]
    read: Access
    write: Access
    strobe_fj: list[tuple[Strobe, float]]  # the internal energy of one strobe
    toggle_fj: dict[str, float]  # the internal energy of one toggle of a bit of an input
