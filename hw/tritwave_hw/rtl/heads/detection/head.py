"""The detection head and its registers."""

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.detection import MAX_BOXES

from ....config import Config
from ....host.register_file import RegisterFile
from ....target.detection import BOX_REGISTERS, DRAIN_CYCLES
from ..output_map import MapHead
from .cells import CellCollector
from .layouts import LOGIT, get_box_layout, get_rank_range
from .peaks import PeakFinder
from .sorter import BoxSorter

_BOX_ADDRESS_BITS = 4  # the registers of a box take 16 bytes


class DetectionHead(MapHead):
    """Converts each window to a list of boxes. That of an idle window is empty.

    Ports beyond those of `MapHead`:

    threshold      : In(signed)  The lowest logit of a box, sampled at the start of a window.
    max_boxes      : In(range)   The list's capacity, up to `config.boxes`, sampled likewise.
    sequence       : Out(16)     The number of lists since `clear`.
    wakeup         : Out(1)      Pulse: a new list or the one before it has a box.
    overflowed     : Out(1)      Pulse: a new list has overflowed.
    result_dropped : Out(1)      With `result_valid`: the previous inference's list was not read.
    count, overflow, snapshot, read_request, read_index, read_wait, read_box : As in `BoxSorter`.
    """

    def _get_members(self) -> dict[str, wiring.Member]:
        config = self._config
        flags = "wakeup", "overflowed", "result_dropped", "overflow", "read_wait"
        return super()._get_members() | {
            "threshold": In(LOGIT),
            "max_boxes": In(range(MAX_BOXES + 1)),
            "sequence": Out(16),
            "count": Out(range(config.boxes + 1)),
            **dict.fromkeys(("snapshot", "read_request"), In(1)),
            "read_index": In(get_rank_range(config)),
            "read_box": Out(get_box_layout(config)),
            **dict.fromkeys(flags, Out(1)),
        }

    @staticmethod
    def get_parameter_registers(config: Config) -> list[str]:
        return [*MapHead.get_parameter_registers(config), "detection_settings"]

    def bind_registers(self, m: Module, registers: RegisterFile) -> None:
        super().bind_registers(m, registers)
        settings, summary = registers.detection_settings.value, registers.detection_list
        flags = registers.pending.hw_write_data
        m.d.comb += [
            self.threshold.eq(settings.threshold),
            self.max_boxes.eq(settings.max_boxes),
            self.snapshot.eq(summary.read),
            summary.hw_write_data.sequence.eq(self.sequence),
            summary.hw_write_data.count.eq(self.count),
            summary.hw_write_data.overflow.eq(self.overflow),
            registers.counters_unread.hw_write_data.eq(self.result_dropped),
            flags.unread.eq(self.result_dropped),
            flags.boxes.eq(self.wakeup),
            flags.box_overflow.eq(self.overflowed),
        ]
        requests = []
        for rank in range(self._config.boxes):
            for name in BOX_REGISTERS:
                port = getattr(registers, f"box_{rank}_{name}")
                requests.append(port.requested)
                m.d.comb += port.wait.eq(self.read_wait)
                for field, _ in port.value.shape():
                    m.d.comb += port.hw_write_data[field].eq(self.read_box[field])
        m.d.comb += [
            self.read_request.eq(Cat(requests).any()),
            self.read_index.eq(registers.access.address[_BOX_ADDRESS_BITS:]),
        ]

    def _add_result(self, m: Module, is_idle: Value) -> Value:
        config = self._config
        m.submodules.collector = collector = CellCollector(config)
        m.submodules.peak_finder = finder = PeakFinder(config)
        sorter = BoxSorter(config)
        m.submodules.sorter = ResetInserter(self.clear)(sorter)
        window_started, decoding, unread = Signal(), Signal(), Signal()
        draining = Signal(DRAIN_CYCLES)
        m.d.sync += [
            window_started.eq(self.tensor_valid),
            draining.eq(Cat(collector.done, draining)),
            decoding.eq(self.score.valid | decoding & ~self.result_valid),
        ]
        accepts_boxes = Signal()
        with m.If(window_started):
            capacity = Mux(self.max_boxes > config.boxes, config.boxes, self.max_boxes)
            m.d.sync += [finder.threshold.eq(self.threshold), sorter.capacity.eq(capacity)]
            m.d.sync += accepts_boxes.eq(~is_idle)
        m.d.comb += [
            collector.score.eq(self.score),
            finder.cell.eq(collector.cell),
            sorter.valid.eq(finder.valid & accepts_boxes),
            sorter.box.eq(finder.box),
            sorter.commit.eq(self.result_valid | self.skipped),
            sorter.snapshot.eq(self.snapshot),
            sorter.read_request.eq(self.read_request),
            sorter.read_index.eq(self.read_index),
            self.read_wait.eq(sorter.read_wait),
            self.read_box.eq(sorter.read_box),
            self.count.eq(sorter.count),
            self.overflow.eq(sorter.overflow),
            self.result_valid.eq(draining[-1]),
            self.wakeup.eq(sorter.commit & (sorter.next_count.any() | sorter.count.any())),
            self.overflowed.eq(sorter.commit & sorter.next_overflow),
            self.result_dropped.eq(self.result_valid & unread & ~self.snapshot),
        ]
        m.d.sync += unread.eq(self.result_valid | unread & ~self.snapshot & ~self.clear)
        with m.If(sorter.commit | self.clear):
            m.d.sync += self.sequence.eq(Mux(self.clear, 0, self.sequence + 1))
        return decoding
