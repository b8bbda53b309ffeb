"""The core's RAM cells, built of a library's macros or of latches."""

from collections.abc import Sequence

from amaranth import Cat, ClockSignal, Const, Elaboratable, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from tritwave_hw.rtl.cells.latch_ram import LatchRam
from tritwave_hw.rtl.cells.ram import RamCell
from tritwave_hw.rtl.lib.bits import add_register, add_wire, build_mux
from tritwave_hw.target.geometry import ceil_div

from .macro import Access, Macro
from .ram_shape import RamShape
from .sg13g2 import instantiate_macro


class _ReplacementRam(RamCell):
    """A RAM with the module name and the ports of the core's RAM of `shape`."""

    def __init__(self, shape: RamShape) -> None:
        self.MODULE_PREFIX = shape.module_prefix  # type: ignore[misc]
        self.clocks = dict.fromkeys(shape.clocks, "sync")
        members = {pin: In(width) for pin, width in shape.input_widths.items()}
        super().__init__(*shape[:3], members | {shape.read.data: Out(shape.width)})


class OnePortLatchRam(_ReplacementRam):
    """A `LatchRam`, `words`, whose ports share one address. The ports are those of `OnePortRam`."""

    def __init__(self, shape: RamShape) -> None:
        super().__init__(shape)
        self.words = LatchRam(self.depth, self.width, write="sync", read="sync", lanes=self.lanes)
        self.words.module_name = f"{self.module_name}_latches"

    def build(self) -> Elaboratable:
        m = Module()
        m.submodules.words = words = self.words
        m.d.comb += [
            words.write_enable.eq(self.write_enable & self.enable.replicate(self.lanes)),
            words.write_address.eq(self.address),
            words.write_data.eq(self.write_data),
            words.read_enable.eq(self.enable & ~self.write_enable.any()),
            words.read_address.eq(self.address),
            self.read_data.eq(words.read_data),
        ]
        return m


class MacroRam(_ReplacementRam):
    """Rows of the macros `columns`, which have one depth and together at least the RAM's width.

    A read enables one row. A write enables only that row's macros that hold an enabled lane. The
    ports are those of `OnePortRam` or `Ram`.
    """

    def __init__(self, shape: RamShape, columns: Sequence[Macro]) -> None:
        super().__init__(shape)
        self._read, self._write, self._columns = shape.read, shape.write, columns
        self._address_bits = (columns[0].depth - 1).bit_length()

    def build(self) -> Elaboratable:
        m = Module()
        read_enable = add_wire(m, "is_read", self._build_enable(self._read))
        write_enable = add_wire(m, "is_write", self._build_enable(self._write))
        read_row, write_row = (
            getattr(self, access.address)[self._address_bits :]
            for access in (self._read, self._write)
        )
        words = [
            self._add_row(
                m,
                f"row{row}",
                add_wire(m, f"row{row}_read", read_enable & (read_row == row)),
                add_wire(m, f"row{row}_write", write_enable & (write_row == row)),
            )
            for row in range(ceil_div(self.depth, self._columns[0].depth))
        ]
        if len(words) > 1:
            domain = self.clocks[self._read.strobe.clock]
            read_row = add_register(m, domain, "last_read_row", read_row, read_enable)
        m.d.comb += self.read_data.eq(build_mux(read_row, words))
        return m

    def _build_enable(self, access: Access) -> Value:
        pins = access.strobe.condition.items()
        return Cat(getattr(self, pin).any() == level for pin, level in pins).all()

    def _add_row(self, m: Module, name: str, read_enable: Value, write_enable: Value) -> Value:
        """Add one macro of each column, and return their read data."""
        lane_width, start, outputs = self.width // self.lanes, 0, []
        for column, macro in enumerate(self._columns):
            bits = range(start, min(start + macro.width, self.width))
            lanes = self.write_enable[bits[0] // lane_width : bits[-1] // lane_width + 1]
            outputs.append(Signal(macro.width, name=f"{name}_column{column}_data"))
            signals = {
                macro.read.data: outputs[-1],
                macro.write.data: _resize(self.write_data[start:], macro.width),
            }
            for inner, outer in ((macro.read, self._read), (macro.write, self._write)):
                signals[inner.strobe.clock] = ClockSignal(self.clocks[outer.strobe.clock])
                signals[inner.address] = _resize(getattr(self, outer.address), self._address_bits)
            if mask_pin := macro.write.strobe.mask:  # constant where possible: toggles take energy
                mask = Cat(self.write_enable[bit // lane_width] for bit in bits)
                signals[mask_pin] = _resize(
                    mask if len(lanes) > 1 else ~Const(0, len(bits)), macro.width
                )
            m.submodules[f"{name}_column{column}"] = instantiate_macro(
                macro, signals, read_enable, write_enable & lanes.any()
            )
            start += macro.width
        return Cat(outputs)


def _resize(value: Value, width: int) -> Value:
    return Cat(value, Const(0, max(width - len(value), 0)))[:width]
