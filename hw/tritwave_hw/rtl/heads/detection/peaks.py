"""The 3 x 3 maximum of each class's heat map."""

from amaranth import Array, Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.detection import CELL_FRACTION_BITS

from ....config import Config
from ....target.detection import count_detection_classes
from ...cells.ram import Ram
from ...engine.rams import get_ram_depth
from ...lib.bits import add_wire
from .layouts import LOGIT, VALUES, get_box_layout, get_cell_layout

# A cell after the comparison with its left and right neighbours. `values.logit` is the maximum of
# the three. That is the cell's own logit if it is still a `candidate` for a peak.
_LINE_ENTRY = data.StructLayout({"candidate": 1, "values": VALUES})


class PeakFinder(wiring.Component):
    """Emits a box for each peak, in the order of the cells. It needs one line buffer.

    The 3 x 3 comparison is separable. The first stage compares a cell with its row when the next
    cell of its class arrives. The second compares it with the row maximum above it, and completes
    the cell above. A box appears two cycles after the cell that completes it.

    cell      : In(cell_layout)  The output of `CellCollector`.
    threshold : In(signed)       The lowest logit of a box.
    valid     : Out(1)           One-cycle pulse for each box.
    box       : Out(box_layout)  That box.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "cell": In(get_cell_layout(config)),
                "threshold": In(LOGIT),
                "valid": Out(1),
                "box": Out(get_box_layout(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, cell, box = Module(), self._config, self.cell, self.box
        class_bits = (count_detection_classes(config) - 1).bit_length()
        depth = get_ram_depth(config, config.extent << class_bits)
        m.submodules.line_buffer = line_buffer = Ram(
            depth, _LINE_ENTRY.size, write="sync", read="sync", ports=config.ram_ports
        )
        # The position of the previous cell of the class: it changes after the cell's last class.
        previous_y, previous_x = Signal.like(cell.y), Signal.like(cell.x)
        class_index = Signal.like(cell.class_index)
        newest_y, newest_x = Signal.like(cell.y), Signal.like(cell.x)
        is_first_class = add_wire(m, "is_first_class", cell.class_index == 0)
        read_x = add_wire(m, "read_x", Mux(is_first_class, newest_x, previous_x))
        has_previous = add_wire(m, "has_previous", cell.valid & (cell.y.any() | cell.x.any()))
        entry_valid = Signal()
        m.d.sync += entry_valid.eq(has_previous)
        with m.If(cell.valid):
            m.d.sync += class_index.eq(cell.class_index)
            with m.If(is_first_class):
                m.d.sync += [previous_y.eq(newest_y), previous_x.eq(newest_x)]
                m.d.sync += [newest_y.eq(cell.y), newest_x.eq(cell.x)]

        entry = self._compare_with_row(m)
        above = data.View(_LINE_ENTRY, line_buffer.read_data)
        has_above = add_wire(m, "has_above", previous_y.any())
        exceeds_above = add_wire(m, "exceeds_above", entry.values.logit > above.values.logit)
        updated = Signal(_LINE_ENTRY)
        m.d.comb += [
            updated.values.eq(entry.values),
            updated.candidate.eq(entry.candidate & (~has_above | exceeds_above)),
            line_buffer.read_enable.eq(has_previous),
            line_buffer.read_address.eq(Cat(cell.class_index[:class_bits], read_x)),
            line_buffer.write_enable.eq(entry_valid),
            line_buffer.write_address.eq(Cat(class_index[:class_bits], previous_x)),
            line_buffer.write_data.eq(updated),
        ]

        is_peak = add_wire(m, "is_peak", entry_valid & has_above & above.candidate & ~exceeds_above)
        is_box = add_wire(m, "is_box", is_peak & (above.values.logit >= self.threshold))
        m.d.sync += self.valid.eq(is_box)
        with m.If(is_box):
            m.d.sync += [
                box.class_index.eq(class_index),
                box.centre_x.eq((previous_x << CELL_FRACTION_BITS) + above.values.offset_x),
                box.centre_y.eq((previous_y - 1 << CELL_FRACTION_BITS) + above.values.offset_y),
                *(box[name].eq(above.values[name]) for name in ("logit", "width", "height")),
            ]
        return m

    def _compare_with_row(self, m: Module) -> data.View:
        """Return a register that holds, one cycle after `cell`, the entry of its predecessor."""
        cell, logit = self.cell, self.cell.values.logit
        class_count = count_detection_classes(self._config)
        # Each class's newest cell. `left_maximum` covers that cell and its left neighbour.
        state_layout = data.StructLayout({"left_maximum": LOGIT, "entry": _LINE_ENTRY})
        states = [Signal(state_layout, name=f"class{index}_state") for index in range(class_count)]
        previous, newest = Signal(state_layout), Signal(state_layout)
        m.d.comb += previous.eq(Array(map(Value.cast, states))[cell.class_index])
        previous_logit = previous.entry.values.logit
        in_same_row = add_wire(m, "in_same_row", cell.x.any())
        exceeds_left = add_wire(m, "exceeds_left", ~in_same_row | (logit > previous_logit))
        m.d.comb += [
            newest.left_maximum.eq(Mux(exceeds_left, logit, previous_logit)),
            newest.entry.candidate.eq(exceeds_left),
            newest.entry.values.eq(cell.values),
        ]
        entry = Signal(_LINE_ENTRY)
        with m.If(cell.valid):
            for index, state in enumerate(states):
                with m.If(cell.class_index == index):
                    m.d.sync += state.eq(newest)
            m.d.sync += [entry.eq(previous.entry), entry.values.logit.eq(previous.left_maximum)]
            with m.If(in_same_row & (logit > previous.left_maximum)):
                m.d.sync += [entry.candidate.eq(0), entry.values.logit.eq(logit)]
        return entry
