"""The per-bit SRAM model, for cell libraries without macros."""

from dataclasses import asdict, dataclass

import numpy as np

from tritwave_sw.errors import InputError

from .macro import Macro
from .ram_shape import RamShape


@dataclass(frozen=True)
class Sram:
    """The model of a RAM of `min_words` or more. docs/energy.md has each default's source."""

    min_words: int = 64
    area_um2_per_bit: float = 0.0507
    leakage_pw_per_bit: float = 34.0
    read_fj_per_bit: float = 56.7
    write_fj_per_bit: float = 56.7
    pin_ff: float = 0.32
    clock_pin_ff: float = 5.66
    access_ps: float = 100.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if not 0 <= value < float("inf"):
                raise InputError(f"{name} must be 0 or more, not {value}")

    def create_macro(self, name: str, shape: RamShape) -> Macro:
        """Return a macro of exactly `shape`, with the RAM's own pins."""
        read, write, bit_count = shape.read, shape.write, shape.depth * shape.width
        inputs = {clock: np.full(1, self.clock_pin_ff) for clock in shape.clocks}
        inputs |= {pin: np.full(width, self.pin_ff) for pin, width in shape.input_widths.items()}
        return Macro(
            name=name,
            depth=shape.depth,
            width=shape.width,
            ports=shape.ports,
            area=self.area_um2_per_bit * bit_count,
            leakage=self.leakage_pw_per_bit * bit_count,
            access_ps=self.access_ps,
            inputs=inputs,
            outputs={read.data: shape.width},
            clocks=shape.clocks,
            read=read,
            write=write,
            strobe_fj=[
                (read.strobe, self.read_fj_per_bit * shape.width),
                (write.strobe, self.write_fj_per_bit * shape.width / shape.lanes),
            ],
            toggle_fj={},
        )
