"""The memory of a multi-bit input tensor, which the image and audio front ends fill."""

from amaranth import Module, Mux
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.geometry import ceil_div
from ..cells.ram import Ram
from ..engine.rams import get_ram_depth
from ..lib.bits import add_wire
from ..lib.layouts import get_frame_port_signature


def get_tensor_write_layout(config: Config) -> data.StructLayout:
    """Return the layout of a write of one value. A negative value is in two's complement."""
    position = {"channel": config.frames, "y": config.height, "x": config.width}
    indices = {name: range(size) for name, size in position.items()}
    return data.StructLayout({"valid": 1, **indices, "value": config.input_bits})


class TensorBuffer(wiring.Component):
    """Stores one tensor of up to `frames` x `height` x `width` values, and serves it to the engine.

    It takes one write a cycle, in any order, without back-pressure. Every value of the network's
    input must be written before the first `tensor.valid`, and none from `tensor.valid` until
    `tensor.locked` has fallen. A value stays until it is overwritten.

    The domain `sync` must run while `write.valid` or `reading` is high.

    write   : In(write)       One value of the tensor.
    frames  : In(frame_port)  The read port of the tensor stream, with a latency of one cycle.
    reading : Out(1)          `frames` accesses the RAM.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "write": In(get_tensor_write_layout(config)),
                "frames": In(get_frame_port_signature(config)),
                "reading": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, write, request = Module(), self._config, self.write, self.frames.request
        lanes = len(self.frames.values)
        word_count = ceil_div(config.frames, lanes) * config.height * config.width
        m.submodules.ram = ram = Ram(
            get_ram_depth(config, word_count),
            lanes * config.input_bits,
            lanes=lanes,
            write="sync",
            read="sync",
            ports=config.ram_ports,
        )
        group = Mux(write.valid, write.channel // lanes, self.frames.group)
        y = Mux(write.valid, write.y, request.y[: len(write.y)])
        x = Mux(write.valid, write.x, request.x[: len(write.x)])
        address = add_wire(m, "address", (group * config.height + y) * config.width + x)
        m.d.comb += [
            self.reading.eq(request.rows & request.columns),
            ram.write_enable.eq(write.valid << add_wire(m, "lane", write.channel % lanes)),
            ram.write_address.eq(address),
            ram.write_data.eq(write.value.replicate(lanes)),
            ram.read_enable.eq(self.reading),
            ram.read_address.eq(address),
            self.frames.values.eq(ram.read_data),
        ]
        return m
