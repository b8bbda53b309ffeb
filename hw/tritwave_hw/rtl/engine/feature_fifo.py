"""The input of the temporal layers: one feature vector for each recent window."""

from amaranth import Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...target.descriptor import descriptor_layout
from ...target.geometry import ceil_div
from ..cells.ram import Ram
from ..domains import ENGINE
from ..lib.bits import add_modulo, add_register, add_wire, build_mux, get_trit_layout
from ..lib.layouts import get_patch_request_layout
from .layouts import get_group_shape, get_write_layout
from .rams import get_ram_depth


class FeatureFifo(wiring.Component):
    """A ring buffer of `Config.steps` vectors, read as a one-row feature map.

    Pixel `layer.x.inputs - 1` is the newest vector. The read latency is one cycle.

    Ports:
        layer      : In(descriptor)  The current layer.
        push       : In(1)           Replaces the oldest vector by an invalid one.
        push_count : Out(range)      The number of pushes since reset, saturating.
        write      : In(write)       Writes to the newest vector. `y` and `x` are ignored.
        request    : In(request)     Reads pixel `x`, if bit 0 of `rows` and of `columns` is set.
        read_group : In(range)       The channel group to read.
        word       : Out(trits)      The response.
        word_valid : Out(1)          Low if the vector has not been written since its push.
    """

    energy_block = "TCN history"
    always_on = True

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "layer": In(descriptor_layout(config)),
                "push": In(1),
                "push_count": Out(range(config.steps + config.past_windows + 1)),
                "write": In(get_write_layout(config)),
                "request": In(get_patch_request_layout(config)),
                "read_group": In(get_group_shape(config)),
                "word": Out(get_trit_layout(config.lanes)),
                "word_valid": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, write, request = Module(), self._config, self.write, self.request
        slot_count, group_count = config.steps, ceil_div(config.channels, config.lanes)
        width = 2 * config.lanes
        # A serial core writes whole words. No layer both reads and writes the FIFO.
        lanes = 1 if config.is_serial else width // config.write_granularity
        depth = get_ram_depth(config, slot_count * group_count)
        m.submodules.ram = ram = Ram(
            depth, width, lanes=lanes, write=ENGINE, read=ENGINE, ports=config.ram_ports
        )
        write_slot, slot_valid = Signal(range(slot_count)), Signal(slot_count)
        next_write_slot = add_modulo(m, "next_write_slot", write_slot + 1, slot_count)
        below_limit = add_wire(m, "below_limit", self.push_count < slot_count + config.past_windows)
        with m.If(self.push):
            m.d[ENGINE] += [
                write_slot.eq(next_write_slot),
                slot_valid.eq(slot_valid & ~(Const(1, slot_count) << next_write_slot)),
                self.push_count.eq(self.push_count + below_limit),
            ]
        with m.Elif(write.valid):
            m.d[ENGINE] += slot_valid.eq(slot_valid | 1 << write_slot)

        age = add_wire(m, "read_age", self.layer.x.inputs - 1 - request.x)
        read_slot = (write_slot + slot_count - age)[: slot_count.bit_length() + 1]
        read_slot = add_modulo(m, "read_slot", read_slot, slot_count)
        read_valid = request.rows[0] & request.columns[0] & build_mux(read_slot, list(slot_valid))
        read_valid = add_wire(m, "read_valid", read_valid)
        m.d.comb += [
            ram.write_enable.eq(write.grain_mask.replicate(2) & write.valid.replicate(lanes)),
            ram.write_address.eq(write_slot * group_count + write.group),
            ram.write_data.eq(write.word),
            ram.read_enable.eq(read_valid),
            ram.read_address.eq(read_slot * group_count + self.read_group),
            self.word.eq(ram.read_data),
            self.word_valid.eq(
                add_register(m, ENGINE, "response_valid", read_valid, request.rows[0])
            ),
        ]
        return m
