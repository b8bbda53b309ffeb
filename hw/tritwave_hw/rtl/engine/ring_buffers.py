"""Addressing of past feature maps, for convolutions over time."""

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import descriptor_layout
from ...target.geometry import ceil_div
from ..domains import ENGINE
from ..lib.bits import add_register, add_wire, build_mux
from .layouts import get_group_shape


class RingBuffers(wiring.Component):
    """Translates channel groups to planes, where a layer's recent outputs form a ring buffer.

    Each layer has a pointer to its oldest output, which its next output overwrites. The pointer
    advances by `layer.ring_step` planes, modulo `layer.ring_planes`.

    Ports:
        layer          : In(descriptor)  The current layer.
        layer_index    : In(range)       Its index.
        layer_done     : In(1)           Advances its pointer. Its ring becomes the input.
        layer_skipped  : In(1)           Advances its pointer in a skipped window.
        window_start   : In(1)           An inference starts.
        window_skipped : In(1)           The inference that has just started runs no layer.
        write_group    : In(range)       A channel group of the output.
        write_plane    : Out(range)      Its plane, in the same cycle.
        read_enable    : In(1)           A read is requested.
        read_group     : In(range)       A channel group, counted from the oldest input map.
        read_plane     : Out(range)      Its plane, in the same cycle.
        read_skipped   : Out(1)          The last read was of a map of a skipped window.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        group = get_group_shape(config)
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "layer_index": In(range(config.layers + 1)),
                "layer_done": In(1),
                "layer_skipped": In(1),
                "window_start": In(1),
                "window_skipped": In(1),
                "write_group": In(group),
                "write_plane": Out(group.width + 1),
                "read_enable": In(1),
                "read_group": In(group),
                "read_plane": Out(group),
                "read_skipped": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._add_pointers(m)
        self._add_skip_flags(m)
        return m

    def _add_pointers(self, m: Module) -> None:
        layer = self.layer
        pointers = [
            Signal.like(layer.ring_step, name=f"layer{index}_pointer")
            for index in range(self._config.layers)
        ]
        input_pointer = Signal.like(layer.ring_step, name="input_pointer")
        output_pointer = add_wire(m, "output_pointer", build_mux(self.layer_index, pointers))
        advanced = add_wire(m, "next_pointer_unwrapped", output_pointer + layer.ring_step)
        next_pointer = add_wire(m, "next_pointer", Mux(advanced < layer.ring_planes, advanced, 0))
        with m.If(self.layer_done | self.layer_skipped):
            m.d[ENGINE] += input_pointer.eq(next_pointer)
            for index, pointer in enumerate(pointers):
                with m.If(self.layer_index == index):
                    m.d[ENGINE] += pointer.eq(next_pointer)
        plane = add_wire(m, "read_plane_unwrapped", input_pointer + self.read_group)
        m.d.comb += [
            self.write_plane.eq(output_pointer + self.write_group),
            self.read_plane.eq(Mux(plane > layer.last_group, plane - layer.last_group - 1, plane)),
        ]

    def _add_skip_flags(self, m: Module) -> None:
        config = self._config
        skipped_by_age = Signal(config.taps)
        with m.If(self.window_start):
            m.d[ENGINE] += skipped_by_age.eq(skipped_by_age << 1)
        with m.Elif(self.window_skipped):
            m.d[ENGINE] += skipped_by_age.eq(skipped_by_age | 1)
        # It is 0 for an input without a ring buffer, and division by 0 gives an age of 0.
        planes_per_map = Signal(range(ceil_div(config.channels, config.lanes) + 1))
        with m.If(self.layer_done):
            m.d[ENGINE] += planes_per_map.eq(self.layer.ring_step)
        newer_planes = (self.layer.last_group - self.read_group)[: len(self.read_group)]
        age = add_wire(m, "read_age", add_wire(m, "newer_planes", newer_planes) // planes_per_map)
        skipped = add_wire(m, "request_skipped", build_mux(age, list(skipped_by_age)))
        skipped = add_register(m, ENGINE, "response_skipped", skipped, self.read_enable)
        m.d.comb += self.read_skipped.eq(skipped)
