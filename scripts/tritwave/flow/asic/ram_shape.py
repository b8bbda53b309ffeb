"""The shape of one of the core's RAMs, which its Verilog module's name encodes."""

from typing import NamedTuple

from tritwave_hw.rtl.cells.ram import OnePortRam, Ram, RamCell

from .macro import Access, Strobe

_CELL_CLASSES: dict[int, type[RamCell]] = {1: OnePortRam, 2: Ram}


class RamShape(NamedTuple):
    depth: int
    width: int
    lanes: int
    ports: int

    @classmethod
    def from_module_name(cls, name: str) -> RamShape | None:
        """Return `None` if the module is not a RAM."""
        for ports, cell_class in _CELL_CLASSES.items():
            if dimensions := cell_class.parse_module_name(name):
                return cls(*dimensions, ports)
        return None

    @property
    def module_prefix(self) -> str:
        return _CELL_CLASSES[self.ports].MODULE_PREFIX

    @property
    def clocks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.write.strobe.clock, self.read.strobe.clock)))

    @property
    def input_widths(self) -> dict[str, int]:
        """The width of each input but the clocks."""
        read, write = self.read, self.write
        widths = dict.fromkeys((*read.strobe.condition, *write.strobe.condition), 1)
        widths |= dict.fromkeys((write.address, read.address), (self.depth - 1).bit_length())
        return widths | {"write_enable": self.lanes, write.data: self.width}

    @property
    def read(self) -> Access:
        """A read, in terms of the RAM's pins."""
        if self.ports == 1:
            strobe = Strobe("clk", {"enable": True, "write_enable": False})
            return Access(strobe, "address", "read_data")
        return Access(Strobe("read_clk", {"read_enable": True}), "read_address", "read_data")

    @property
    def write(self) -> Access:
        """A write, in terms of the RAM's pins."""
        if self.ports == 1:
            strobe = Strobe("clk", {"enable": True, "write_enable": True}, "write_enable")
            return Access(strobe, "address", "write_data")
        strobe = Strobe("write_clk", {"write_enable": True}, "write_enable")
        return Access(strobe, "write_address", "write_data")
