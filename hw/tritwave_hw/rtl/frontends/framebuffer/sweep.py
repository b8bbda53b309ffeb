"""The sweep: one pass at each tick that reads and clears the encoders' one-port RAMs."""

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import count_tiles
from ....target.geometry import TILE
from ...cells.ram import OnePortRam
from ...domains import MAIN
from ...lib.bits import add_wire
from .addressing import count_tile_words, get_row_address, get_row_layout


def get_step_layout(config: Config) -> data.StructLayout:
    """Return the layout of a sweep's step. Each row has a `read` cycle, then a `write` cycle.

    The `initial` sweep follows a start. It only writes, because the RAMs' contents are undefined.
    """
    flags = dict.fromkeys(("read", "write", "initial", "ends_window"), 1)
    return data.StructLayout({"position": get_row_layout(config), **flags})


def gate_step(m: Module, name: str, step: data.View, enable: Value) -> data.View:
    """Return `step`, which neither reads nor writes unless `enable` is high."""
    gated = Signal.like(step, name=name)
    m.d.comb += [gated.eq(step), gated.read.eq(step.read & enable)]
    m.d.comb += gated.write.eq(step.write & enable)
    return gated


class Sweep(wiring.Component):
    """Visits the rows of each tile, and the tiles in raster order. A row takes two cycles.

    advance     : In(1)      Performs one step.
    ends_window : In(1)      The frame that this sweep closes completes a window.
    step        : Out(step)  This cycle's step.
    initialised : Out(1)     The initial sweep has ended. It does not depend on `advance`.
    done        : Out(1)     With `advance`: the last step of a sweep other than the initial one.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        inputs = dict.fromkeys(("advance", "ends_window"), In(1))
        outputs = dict.fromkeys(("initialised", "done"), Out(1))
        super().__init__({**inputs, "step": Out(get_step_layout(config)), **outputs})

    def elaborate(self, platform: object) -> Module:
        m, step = Module(), self.step
        row_count, column_count = count_tiles(self._config)
        writing, initialised = Signal(), Signal()
        position = Signal(get_row_layout(self._config))
        counters = (
            (writing, 2),
            (position.row, TILE),
            (position.x, column_count),
            (position.y, row_count),
        )
        carry: Value = self.advance
        for level, (counter, limit) in enumerate(counters):
            is_last = counter == limit - 1
            with m.If(carry):
                m.d.sync += counter.eq(
                    Mux(is_last, 0, counter + 1) if limit & limit - 1 else counter + 1
                )
            carry = add_wire(m, f"carry{level}", carry & is_last)
        with m.If(carry):
            m.d.sync += initialised.eq(1)
        m.d.comb += [
            step.position.eq(position),
            step.read.eq(self.advance & ~writing & initialised),
            step.write.eq(self.advance & writing),
            step.initial.eq(~initialised),
            self.initialised.eq(initialised),
            step.ends_window.eq(self.ends_window),
            self.done.eq(carry & initialised),
        ]
        return m


class SweptRam(wiring.Component):
    """A one-port RAM with a value for each pixel, in words of one row of a tile.

    A sweep reads each word, and writes zero to it unless it is zero. The other accesses are
    allowed only between sweeps.

    step         : In(step)         The sweep's step.
    position     : In(row)          The word for `read_enable` and `write_enable`.
    read_enable  : In(1)            Starts a read.
    write_enable : In(4 x lanes)    One bit for each of `lanes` equal sections of each value.
    write_data   : In(layout x 4)   The new values.
    read_data    : Out(layout x 4)  Valid from one cycle after a read until the next access.
    """

    def __init__(self, config: Config, value_layout: data.Layout, lanes: int = 1) -> None:
        self._config, word_layout = config, data.ArrayLayout(value_layout, TILE)
        super().__init__(
            {
                "step": In(get_step_layout(config)),
                "position": In(get_row_layout(config)),
                "read_enable": In(1),
                "write_enable": In(TILE * lanes),
                "write_data": In(word_layout),
                "read_data": Out(word_layout),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, step, word = Module(), self._config, self.step, self.write_data.as_value()
        depth, lanes = TILE * count_tile_words(config), len(self.write_enable)
        m.submodules.ram = ram = OnePortRam(depth, len(word), domain=MAIN, lanes=lanes)
        clear = add_wire(m, "clear", step.write & (step.initial | ram.read_data.any()))
        selected_position = Signal.like(self.position, name="selected_position")
        m.d.comb += [
            selected_position.eq(Mux(step.read | step.write, step.position, self.position)),
            ram.enable.eq(step.read | clear | self.read_enable | self.write_enable.any()),
            ram.address.eq(get_row_address(config, selected_position)),
            ram.write_enable.eq(Mux(clear, -1, self.write_enable)),
            ram.write_data.eq(Mux(step.write, 0, word)),
            self.read_data.eq(ram.read_data),
        ]
        return m
