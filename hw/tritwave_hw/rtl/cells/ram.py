"""The wrappers for every RAM in the core."""

import re
from typing import ClassVar

from amaranth import Elaboratable, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from .shared import DeduplicatedComponent


class RamCell(DeduplicatedComponent):
    """A RAM whose Verilog module is named after its shape, so that users can replace it."""

    MODULE_PREFIX: ClassVar[str]
    file_name = "tritwave_ram.v"

    def __init__(
        self, depth: int, width: int, lanes: int, members: dict[str, wiring.Member]
    ) -> None:
        self.depth, self.width, self.lanes = depth, width, lanes
        self.module_name = f"{self.MODULE_PREFIX}_{depth}x{width}_{lanes}"
        super().__init__(members)

    @classmethod
    def parse_module_name(cls, module_name: str) -> tuple[int, int, int] | None:
        """Return the depth, width and lanes of a module of this class, or `None` for another."""
        match = re.fullmatch(rf"{cls.MODULE_PREFIX}_(\d+)x(\d+)_(\d+)", module_name)
        return (int(match[1]), int(match[2]), int(match[3])) if match else None


class OnePortRam(RamCell):
    """A RAM that does one read or one write in each enabled cycle of `domain`.

    A write makes all of `read_data` undefined until the next read. In simulation it is then the
    inverse of `write_data`, or X. The core never uses a word that it has not written.

    Ports:
        enable       : In(1)       Starts a read if `write_enable` is zero, and a write otherwise.
        address      : In(range)   The word to read or write.
        write_enable : In(lanes)   One bit for each of `lanes` equal sections of a word.
        write_data   : In(width)   The word's new value.
        read_data    : Out(width)  Valid from one cycle after a read until the next read or write.
    """

    MODULE_PREFIX = "tritwave_ram_1p"

    def __init__(self, depth: int, width: int, *, domain: str, lanes: int = 1) -> None:
        depth = max(depth, 2)
        self.clocks = {"clk": domain}
        members = {
            "enable": In(1),
            "address": In(range(depth)),
            "write_enable": In(lanes),
            "write_data": In(width),
            "read_data": Out(width),
        }
        super().__init__(depth, width, lanes, members)

    def build(self) -> Elaboratable:
        m, domain, is_write = Module(), self.clocks["clk"], self.write_enable.any()
        m.submodules.words = words = Memory(shape=self.width, depth=self.depth, init=[])
        write = words.write_port(domain=domain, granularity=self.width // self.lanes)
        read = words.read_port(domain=domain)
        is_undefined, undefined_data = Signal(), Signal(self.width)
        with m.If(self.enable):
            m.d[domain] += [is_undefined.eq(is_write), undefined_data.eq(~self.write_data)]
        m.d.comb += [
            write.en.eq(Mux(self.enable, self.write_enable, 0)),
            write.addr.eq(self.address),
            write.data.eq(self.write_data),
            read.en.eq(self.enable),
            read.addr.eq(self.address),
            self.read_data.eq(Mux(is_undefined, undefined_data, read.data)),
        ]
        return m


class Ram(RamCell):
    """A RAM with a write port and a read port. `write` and `read` name their clock domains.

    A lane of `read_data` is undefined if that lane of the word is written during or after the read.
    The core never uses a word that it has not written.

    With `ports=1`, both share a `OnePortRam` and must be in one domain. A write then cancels a read
    in the same cycle, and makes all of `read_data` undefined until the next read.

    Ports:
        write_enable  : In(lanes)   One bit for each of `lanes` equal sections of a word.
        write_address : In(range)   The word to write.
        write_data    : In(width)   Its new value.
        read_enable   : In(1)       Starts a read.
        read_address  : In(range)   The word to read.
        read_data     : Out(width)  Valid from one cycle after a read until the next read.
    """

    MODULE_PREFIX = "tritwave_ram"

    def __init__(
        self, depth: int, width: int, *, write: str, read: str, lanes: int = 1, ports: int = 2
    ) -> None:
        if ports == 1 and write != read:
            raise ValueError(f"ports=1 needs one domain, not write={write!r} and read={read!r}")
        depth, self.port_count = max(depth, 2), ports
        self.clocks = {"write_clk": write, "read_clk": read}
        members = {
            "write_enable": In(lanes),
            "write_address": In(range(depth)),
            "write_data": In(width),
            "read_enable": In(1),
            "read_address": In(range(depth)),
            "read_data": Out(width),
        }
        super().__init__(depth, width, lanes, members)

    def elaborate(self, platform: object) -> Elaboratable:
        if self.port_count == 2:
            return super().elaborate(platform)
        m, is_write = Module(), self.write_enable.any()
        m.submodules.cell = cell = OnePortRam(
            self.depth, self.width, domain=self.clocks["write_clk"], lanes=self.lanes
        )
        m.d.comb += [
            cell.enable.eq(is_write | self.read_enable),
            cell.address.eq(Mux(is_write, self.write_address, self.read_address)),
            cell.write_enable.eq(self.write_enable),
            cell.write_data.eq(self.write_data),
            self.read_data.eq(cell.read_data),
        ]
        return m

    def build(self) -> Elaboratable:
        m = Module()
        m.submodules.words = words = Memory(shape=self.width, depth=self.depth, init=[])
        write = words.write_port(
            domain=self.clocks["write_clk"], granularity=self.width // self.lanes
        )
        read = words.read_port(domain=self.clocks["read_clk"])
        m.d.comb += [
            write.en.eq(self.write_enable),
            write.addr.eq(self.write_address),
            write.data.eq(self.write_data),
            read.en.eq(self.read_enable),
            read.addr.eq(self.read_address),
            self.read_data.eq(read.data),
        ]
        return m
