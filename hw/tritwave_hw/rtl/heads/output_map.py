"""The head of a network that ends in a feature map."""

from amaranth import Const, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...host.register_file import RegisterFile
from ...target.detection import has_map_exporter
from ..lib.bits import add_wire
from ..memory_port import WORD_ADDRESS_BITS, MemoryPortSignature
from .interface import Head
from .map_exporter import MapExporter


class MapHead(Head):
    """Skips idle windows, and with `config.export` writes each output map to system memory.

    The next inference waits while it is `busy`. Ports beyond those of `Head`:

    min_activity : In(16)  A window with less activity is idle.
    skip_idle    : In(1)   No layer runs on an idle window.
    result_valid : Out(1)  Pulse: an inference's result is complete.
    was_skipped  : Out(1)  The last window was skipped.
    export_enable, export_base, export_done, export_error, memory : As in `MapExporter`.
    """

    def _get_members(self) -> dict[str, wiring.Member]:
        members = {
            "min_activity": In(16),
            "skip_idle": In(1),
            **dict.fromkeys(("result_valid", "was_skipped"), Out(1)),
        }
        if has_map_exporter(self._config):
            members |= {
                "export_enable": In(1),
                "export_base": In(WORD_ADDRESS_BITS),
                **dict.fromkeys(("export_done", "export_error"), Out(1)),
                "memory": Out(MemoryPortSignature()),
            }
        return members

    @staticmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        return {}

    @staticmethod
    def get_parameter_registers(config: Config) -> list[str]:
        return ["rejection_thresholds", "rejection_policy"]

    def get_memory_ports(self) -> list[wiring.PureInterface]:
        return [self.memory] if has_map_exporter(self._config) else []

    def bind_registers(self, m: Module, registers: RegisterFile) -> None:
        flags = registers.pending.hw_write_data
        m.d.comb += [
            self.min_activity.eq(registers.rejection_thresholds.value.min_activity),
            self.skip_idle.eq(registers.rejection_policy.value.skip_idle),
            registers.activity.hw_write_data.count.eq(self.activity),
            registers.activity.hw_write_data.skipped.eq(self.was_skipped),
            registers.counters_skipped.hw_write_data.eq(self.skipped),
            flags.result.eq(self.result_valid),
        ]
        if not has_map_exporter(self._config):
            return
        export = registers.map_export
        m.d.comb += [
            export.write_protect.eq(registers.settings_mode.write_protect),
            self.export_enable.eq(export.value.enable),
            self.export_base.eq(export.value.base),
            flags.map_exported.eq(self.export_done),
            flags.map_error.eq(self.export_error),
            flags.map_overwritten.eq(self.memory.valid & registers.pending.value.map_exported),
        ]

    def bind_engine(
        self, m: Module, writes: wiring.PureInterface, tensor: wiring.PureInterface
    ) -> None:
        with m.If(self.busy):
            m.d.comb += tensor.ready.eq(0)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        is_idle = add_wire(m, "is_idle", self.activity < self.min_activity)
        decoding, exporting = self._add_result(m, is_idle), self._add_exporter(m)
        m.d.comb += [self.skip.eq(is_idle & self.skip_idle), self.busy.eq(decoding | exporting)]
        with m.If(self.clear | self.tensor_valid | self.skipped):
            m.d.sync += self.was_skipped.eq(self.skipped)
        return m

    def _add_result(self, m: Module, is_idle: Value) -> Value:
        """Drive `result_valid`. Return whether a result is incomplete after the map's end."""
        map_ended = Signal()
        m.d.sync += map_ended.eq(self.score.valid & self.score.last)
        m.d.comb += self.result_valid.eq(map_ended)
        return map_ended

    def _add_exporter(self, m: Module) -> Value:
        """Return whether an export is in progress."""
        if not has_map_exporter(self._config):
            return Const(0)
        m.submodules.exporter = exporter = MapExporter(self._config)
        wiring.connect(m, wiring.flipped(self.memory), exporter.memory)
        m.d.comb += [
            exporter.score.eq(self.score),
            exporter.enable.eq(self.export_enable),
            exporter.base_address.eq(self.export_base),
            self.export_done.eq(exporter.done),
            self.export_error.eq(exporter.error),
        ]
        return exporter.busy
