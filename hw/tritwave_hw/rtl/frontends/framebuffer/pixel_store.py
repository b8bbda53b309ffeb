"""Read-modify-write memories with one value per pixel."""

from amaranth import Cat, DomainRenamer, Elaboratable, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.geometry import TILE
from ...cells.clock_gate import gate_clocks
from ...cells.ram import Ram
from ...domains import MAIN
from ...lib.bits import add_register, add_wire, build_mux
from .addressing import count_access_pixels, count_tile_words, get_request_layout, get_tile_address
from .sweep import SweptRam, get_step_layout
from .valid_bits import TileValidBits


def _get_members(config: Config, value_layout: data.Layout) -> dict[str, wiring.Member]:
    return {
        "request": In(get_request_layout(config)),
        "current": Out(get_request_layout(config)),
        "old_value": Out(value_layout),
        "new_value": In(value_layout),
        "new_word": Out(data.ArrayLayout(value_layout, count_access_pixels(config))),
    }


class PixelStore(wiring.Component):
    """A two-stage pipeline that modifies one pixel per cycle, and clears all pixels in one cycle.

    A word has `count_access_pixels` values, and each word of a tile is in its own RAM. The first
    write to a tile after `clear` also zeroes the tile's other pixels. `name` prefixes the clock
    domains of the RAMs' ports, which run only for an access.

    request   : In(request)      Read stage: the pixel to modify.
    current   : Out(request)     Write stage: `request`, one cycle later.
    old_value : Out(layout)      The value of the pixel `current`.
    new_value : In(layout)       Its new value, which may depend on `old_value`.
    new_word  : Out(layout x n)  The pixel's word, with `new_value`.
    clear     : In(1)            Zeroes all values, after this cycle's write. Required at a start.
    """

    def __init__(self, config: Config, value_layout: data.Layout, name: str) -> None:
        self._config, self._name = config, name
        super().__init__({**_get_members(config, value_layout), "clear": In(1)})

    def elaborate(self, platform: object) -> Elaboratable:
        m, config, request, current = Module(), self._config, self.request, self.current
        read_domain, write_domain = f"{self._name}_read", f"{self._name}_write"
        lane_count = count_access_pixels(config)
        lane_bits, bank_count = (lane_count - 1).bit_length(), TILE * TILE // lane_count
        read_address = add_wire(m, "read_address", get_tile_address(config, request.position))
        write_address = add_wire(m, "write_address", get_tile_address(config, current.position))
        read_bank, write_bank = (
            Cat(stage.column, stage.position.row)[lane_bits:] for stage in (request, current)
        )
        write_lane = current.column[:lane_bits]
        with m.If(request.valid):
            m.d.sync += current.eq(request)
        m.d.sync += current.valid.eq(request.valid)

        valid_bits = TileValidBits(config)
        m.submodules.valid_bits = DomainRenamer(write_domain)(valid_bits)
        tile_valid, changed = valid_bits.is_valid, self.new_value != self.old_value
        write = add_wire(m, "write", current.valid & (changed | ~tile_valid))
        lane_mask = add_wire(m, "lane_mask", Mux(tile_valid, 1 << write_lane, -1)[:lane_count])
        # A word that is read in the cycle of its write is forwarded from the write data.
        same_bank = add_wire(m, "same_bank", read_bank == write_bank)
        same_tile = add_wire(m, "same_tile", read_address == write_address)
        hazard = add_wire(m, "hazard", current.valid & same_tile & (same_bank | ~tile_valid))
        read = add_wire(m, "read", request.valid & ~hazard)
        shape, rams = (count_tile_words(config), len(self.new_word.as_value())), []
        for bank in range(bank_count):
            ram = Ram(*shape, lanes=lane_count, write=write_domain, read=read_domain)
            m.submodules[f"ram{bank}"] = ram
            selected = add_wire(m, f"bank{bank}_write", write & (write_bank == bank))
            m.d.comb += [
                ram.read_enable.eq(read & (read_bank == bank)),
                ram.read_address.eq(read_address),
                ram.write_enable.eq(Mux(selected | write & ~tile_valid, lane_mask, 0)),
                ram.write_address.eq(write_address),
                ram.write_data.eq(Mux(selected, self.new_word, 0)),
            ]
            rams.append(ram)

        use_bypass = add_register(m, MAIN, "use_bypass", hazard, request.valid)
        bypass_data = add_register(
            m, MAIN, "bypass_data", Mux(same_bank, self.new_word, 0), request.valid & hazard
        )
        ram_data = add_wire(m, "ram_data", build_mux(write_bank, [ram.read_data for ram in rams]))
        stored_word = add_wire(m, "stored_word", Mux(use_bypass, bypass_data, ram_data))
        old_word = add_wire(m, "old_word", Mux(tile_valid, stored_word, 0))
        old_values = [pixel.as_value() for pixel in data.View(self.new_word.shape(), old_word)]
        m.d.comb += [
            valid_bits.y.eq(current.position.y),
            valid_bits.x.eq(current.position.x),
            valid_bits.set_bit.eq(current.valid),
            valid_bits.clear.eq(self.clear),
            self.old_value.eq(build_mux(write_lane, old_values)),
        ]
        for lane, old_value in enumerate(old_values):
            m.d.comb += self.new_word[lane].eq(Mux(write_lane == lane, self.new_value, old_value))
        enables = {read_domain: read, write_domain: write | self.clear}
        return gate_clocks(m, platform, enables, config.clock_gating)


class SweptPixelStore(wiring.Component):
    """Modifies one pixel in two cycles of a one-port RAM. A sweep reads and zeroes all pixels.

    request   : In(request)      The pixel to modify. Its coordinates hold for one more cycle.
    current   : Out(request)     `request`, one cycle later.
    old_value : Out(layout)      The value of the pixel `current`.
    new_value : In(layout)       Its new value, which may depend on `old_value`.
    step      : In(step)         The sweep's step.
    new_word  : Out(layout x 4)  With `step.write`: the values of the row `step.position`.
    """

    def __init__(self, config: Config, value_layout: data.Layout) -> None:
        self._config = config
        super().__init__(
            {**_get_members(config, value_layout), "step": In(get_step_layout(config))}
        )

    def elaborate(self, platform: object) -> Module:
        m, request, current = Module(), self.request, self.current
        m.submodules.ram = ram = SweptRam(self._config, self.old_value.shape())
        modifying = Signal()
        m.d.sync += modifying.eq(request.valid)
        changed = add_wire(m, "changed", modifying & (self.new_value != self.old_value))
        m.d.comb += [
            current.eq(request),
            current.valid.eq(modifying),
            ram.step.eq(self.step),
            ram.position.eq(request.position),
            ram.read_enable.eq(request.valid),
            ram.write_enable.eq(changed << request.column),
            ram.write_data.eq(self.new_value.as_value().replicate(TILE)),
            self.old_value.eq(build_mux(request.column, [v.as_value() for v in ram.read_data])),
            self.new_word.eq(ram.read_data),
        ]
        return m
