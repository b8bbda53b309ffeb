"""A two-dimensional banked memory that reads any small rectangle of words in one cycle."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...target.geometry import BANKS
from ..cells.ram import Ram
from ..domains import ENGINE
from .bits import add_modulo, add_register, add_wire, build_mux


class BankedMemory(wiring.Component):
    """Stores word (row, column) in bank (row % 4, column % 2**column_bits).

    The words of a rectangle of 4 rows and `columns` columns are therefore in different banks. A
    bank whose output already holds the requested address is not read again, so a rectangle that
    moves by one column reads one column. Read addresses wrap once at `depth`.

    The read port is in the domain `engine`, and the write port in the domain that `write` names.
    With `ports=1`, the RAMs are in the domain `write`, which must also run for reads. A write is
    then allowed only in a cycle without a read, and `words` is undefined after it.

    Ports:
        write_rows    : In(4)             The mask of the bank rows to write.
        write_column  : In(column_bits)   The bank column to write.
        write_address : In(range)         The address in those banks.
        write_lanes   : In(lanes)         The write enable of each lane of a word.
        write_data    : In(4 x width)     A word for each bank row.
        invalidate    : In(1)             Invalidates the banks' outputs. Required between a write
                                          and a read of the same address.
        base          : In(range)         The address of word (0, 0).
        row_words     : In(range)         The address stride from row r to row r + 4.
        row, column   : In(signed)        The rectangle's top left word.
        read_rows     : In(4)             The mask of its rows to read. Zero for no read.
        read_columns  : In(columns)       The mask of its columns to read.
        words         : Out(width)[4][]   The rectangle, from one cycle after a read until the
                                          next. Words outside the two masks are undefined.
    """

    def __init__(
        self,
        depth: int,
        width: int,
        lanes: int,
        columns: int,
        extent: int,
        write: str,
        ram_class: type[Ram] = Ram,
        ports: int = 2,
    ) -> None:
        self.column_bits = (columns - 1).bit_length()
        self._depth, self._column_count = depth, columns
        bank_columns = range(1 << self.column_bits)
        read = write if ports == 1 else ENGINE
        self._rams = [
            [
                ram_class(depth, width, lanes=lanes, write=write, read=read, ports=ports)
                for _ in bank_columns
            ]
            for _ in range(BANKS)
        ]
        coordinate = signed(extent.bit_length() + 3)
        super().__init__(
            {
                "write_rows": In(BANKS),
                "write_column": In(self.column_bits),
                "write_address": In(range(depth)),
                "write_lanes": In(lanes),
                "write_data": In(data.ArrayLayout(width, BANKS)),
                "invalidate": In(1),
                "base": In(range(2 * depth)),
                "row_words": In(range(depth + 1)),
                "row": In(coordinate),
                "column": In(coordinate),
                "read_rows": In(BANKS),
                "read_columns": In(columns),
                "words": Out(width).array(BANKS, columns),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        first_row, first_column = self.row[:2], self.column[: self.column_bits]
        origin = self.base + (self.row >> 2) * self.row_words + (self.column >> self.column_bits)
        origin = add_wire(m, "origin_address", origin[: self._depth.bit_length() + 1])
        column_mask = [*self.read_columns, *[0] * (len(self._rams[0]) - self._column_count)]
        column_enables = [
            add_wire(
                m,
                f"column{c}_enable",
                build_mux((c - first_column)[: self.column_bits], column_mask),
            )
            for c in range(len(column_mask))
        ]

        for r, rams in enumerate(self._rams):
            row_base = add_wire(m, f"row{r}_base", origin + Mux(r < first_row, self.row_words, 0))
            row_enable = add_wire(
                m, f"row{r}_enable", build_mux((r - first_row)[:2], list(self.read_rows))
            )
            for c, ram in enumerate(rams):
                m.submodules[f"ram_{r}_{c}"] = ram
                name, address = f"bank{r}_{c}", (row_base + (c < first_column))[: len(origin)]
                self._connect_read_port(m, name, ram, address, row_enable & column_enables[c])
                selected = add_wire(
                    m, f"{name}_write", self.write_rows[r] & (self.write_column == c)
                )
                m.d.comb += [
                    ram.write_enable.eq(Mux(selected, self.write_lanes, 0)),
                    ram.write_address.eq(self.write_address),
                    ram.write_data.eq(self.write_data[r]),
                ]

        first_bank = Cat(first_row, first_column)
        self._rotate_words(m, add_register(m, ENGINE, "rotation", first_bank, self.read_rows.any()))
        return m

    def _connect_read_port(
        self, m: Module, name: str, ram: Ram, address: Value, requested: Value
    ) -> None:
        """Read `address` if `requested`, unless the RAM's output already holds that word."""
        address = add_wire(m, f"{name}_request_address", address)
        tag = add_register(m, ENGINE, f"{name}_tag", address, ram.read_enable)
        tag_valid = Signal(name=f"{name}_tag_valid")
        hit = add_wire(m, f"{name}_hit", tag_valid & (tag == address))
        invalidate = self.invalidate
        if ram.port_count == 1:
            invalidate = add_wire(m, f"{name}_invalidate", invalidate | ram.write_enable.any())
        m.d[ENGINE] += tag_valid.eq(~invalidate & (tag_valid | ram.read_enable))
        m.d.comb += [
            ram.read_enable.eq(add_wire(m, f"{name}_request", requested) & ~hit),
            ram.read_address.eq(add_modulo(m, f"{name}_address", address, self._depth)),
        ]

    def _rotate_words(self, m: Module, rotation: Value) -> None:
        """Drive `words` from the banks. `rotation` is the first word's bank row and column."""
        for c in range(self._column_count):
            words = []
            for r, rams in enumerate(self._rams):
                choices = [ram.read_data for ram in rams[c:] + rams[:c]]
                words.append(add_wire(m, f"bank_row{r}_word{c}", build_mux(rotation[2:], choices)))
            for r in range(BANKS):
                m.d.comb += self.words[r][c].eq(build_mux(rotation[:2], words[r:] + words[:r]))
