"""The target technology: a cell library, with either its SRAM macros or a per-bit SRAM model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tritwave_sw.errors import InputError

from .liberty import read_library
from .macro import Macro
from .mapping import Mapping
from .pdk_files import get_pdk_files
from .sg13g2 import read_macro
from .sram_model import Sram


@dataclass(frozen=True)
class Technology:
    pdk: str | None  # None for the user's Liberty files
    mapping: Mapping
    sram: Sram | None  # None if there are `macros`
    macros: Sequence[Macro] = ()
    wire_ff: float = 0.2  # assumed at each input pin, for the estimate of what wires would add


def load_technology(
    pdk: str | None = None, liberty: Sequence[Path] = (), sram: Sram | None = None
) -> Technology:
    """Load the files `liberty` or the process `pdk`, by default ASAP7."""
    if liberty:
        return Technology(None, Mapping(read_library(liberty)), sram or Sram())
    if pdk != "sg13g2":
        return Technology("asap7", Mapping(read_library(get_pdk_files("asap7"))), sram or Sram())
    if sram:
        raise InputError("--sram does not apply to --pdk sg13g2, which has its own SRAM macros")
    cells, *macros = get_pdk_files(pdk)
    mapping = Mapping(read_library([cells]))
    return Technology(pdk, mapping, None, [*map(read_macro, macros)], wire_ff=2.0)
