"""The conversion of a frame's pixels to writes of the tensor buffer."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.image import MAX_TABLES, PIXEL_LEVELS

from ...config import Config
from ...target.image_input import PIXEL, PIXEL_BITS, get_table_layout
from ..cells.ram import Ram
from ..lib.bits import add_wire, build_mux
from .interface import get_activity_range
from .tensor_buffer import get_tensor_write_layout


def get_shape_layout(config: Config) -> data.StructLayout:
    """Return the layout of a frame's size along each axis of a tensor write."""
    limits = {"channel": config.frames, "y": config.height, "x": config.width}
    return data.StructLayout({axis: range(limit + 1) for axis, limit in limits.items()})


def get_table_write_layout(config: Config) -> data.StructLayout:
    return data.StructLayout({"valid": 1, "level": PIXEL_BITS, "values": get_table_layout(config)})


class ImageWriter(wiring.Component):
    """Looks up each pixel's value, and writes it one cycle later. There is no back-pressure.

    Pixels arrive in raster order, with the channels of each in order.

    shape       : In(shape_layout)  The frame's size.
    table_write : In(table_write)   A row of the table. Not with `valid`.
    valid       : In(1)      `pixel` is the next one. Not while `full`.
    pixel       : In(PIXEL)  With `first`, it starts a frame at any position.
    release     : In(1)      While `complete`: starts the next frame.
    write       : Out(write) The pixel's position and value.
    full        : Out(1)     The frame's last pixel has arrived.
    complete    : Out(1)     It has been written.
    discarded   : Out(1)     `pixel.first` ends an incomplete frame.
    activity    : Out(range) While `complete`: the frame's non-zero values.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "shape": In(get_shape_layout(config)),
                "table_write": In(get_table_write_layout(config)),
                **dict.fromkeys(("valid", "release"), In(1)),
                "pixel": In(PIXEL),
                "write": Out(get_tensor_write_layout(config)),
                **dict.fromkeys(("full", "complete", "discarded"), Out(1)),
                "activity": Out(get_activity_range(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, write = Module(), self._config, self.write
        layout = get_table_layout(config)
        m.submodules.table = table = Ram(
            PIXEL_LEVELS, layout.size, write="sync", read="sync", ports=config.ram_ports
        )
        lane = write.channel[: (MAX_TABLES - 1).bit_length()]
        m.d.comb += [
            table.write_enable.eq(self.table_write.valid),
            table.write_address.eq(self.table_write.level),
            table.write_data.eq(self.table_write.values),
            table.read_enable.eq(self.valid),
            table.read_address.eq(self.pixel.value),
        ]
        value = add_wire(m, "value", build_mux(lane, list(data.View(layout, table.read_data))))

        in_frame, write_valid = Signal(), Signal()
        is_first = add_wire(m, "is_first", ~in_frame | self.pixel.first)
        carry, is_last = 1, []  # `carry`: every faster axis wraps
        for axis in ("channel", "x", "y"):
            index = Signal.like(write[axis], name=axis)
            wraps = add_wire(m, f"{axis}_wraps", index + 1 == self.shape[axis])
            advanced = Mux(carry, Mux(wraps, 0, index + 1), index)
            next_index = add_wire(m, f"next_{axis}", Mux(is_first, 0, advanced))
            with m.If(self.valid):
                m.d.sync += index.eq(next_index)
            m.d.comb += write[axis].eq(index)
            carry &= wraps
            is_last.append(wraps)
        ends_frame = add_wire(m, "ends_frame", write_valid & Cat(is_last).all())

        m.d.sync += write_valid.eq(self.valid)
        with m.If(write_valid):
            m.d.sync += self.activity.eq(self.activity + value.any())
        with m.If(self.valid & is_first):
            m.d.sync += [in_frame.eq(1), self.activity.eq(0)]
        with m.If(ends_frame | self.release):
            m.d.sync += [in_frame.eq(0), self.complete.eq(ends_frame)]
        m.d.comb += [
            write.valid.eq(write_valid),
            write.value.eq(value),
            self.full.eq(ends_frame | self.complete),
            self.discarded.eq(self.valid & self.pixel.first & in_frame),
        ]
        return m
