"""The front end for event cameras."""

from amaranth import Cat, DomainRenamer, Module, ResetInserter, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ...host.register_file import RegisterFile
from ...target.frame_settings import get_settings_layout
from ...target.polynomial import polynomial_layout
from ..domains import TIMER
from ..lib.bits import add_wire
from ..lib.layouts import EVENT
from ..memory_port import WORD_ADDRESS_BITS
from .event_registers import bind_event_registers
from .framebuffer.buffer import FrameBuffer
from .framebuffer.exporter import Exporter
from .framebuffer.host_tile import HOST_TILE, HostTilePort
from .framebuffer.settings import are_settings_legal, get_frame_size
from .framebuffer.timer import FrameTimer, get_timer_settings_layout
from .interface import FrontEnd, NetworkInput
from .sensor.ports import SensorPorts, get_port_members

FRAMES = "frames"  # the frame buffer's clock domain, apart from its read port


class EventFrontEnd(FrontEnd):
    """The frame timer, the frame buffer and the exporter. Each window is one tensor.

    The exporter reads a window after the engine unlocks it. Ports beyond those of `FrontEnd`:

    settings       : In(layout)          Geometry, downsampling and window length.
    polynomial     : In(layout)          Coefficients of the polynomial encoder.
    timer_settings : In(layout)          The frame period.
    use_timer      : In(1)   The timer closes frames.
    use_exporter   : In(1)   Each window is written to `memory`.
    export_base    : In(30)  Word address of the exported window.
    host_tick      : In(1)   Closes the open frame.
    host_tile      : In(HOST_TILE)  A tile for the open frame.
    tile_write     : In(1)   Writes `host_tile`.
    tile_allowed   : Out(1)  `tile_write` may be high in this cycle.
    tick_waiting   : Out(1)  A tick is pending.
    timer_enable   : Out(1)  Clock enable of the domain `TIMER`.
    frames_enable  : Out(1)  Clock enable of the domain `FRAMES`.
    frame_tick, overrun                    : Out(1)  Pulses: a frame closed, a tick was lost.
    event_taken, event_ignored, event_lost : Out(1)  Pulses, as in `FrameBuffer`.
    export_start, export_done, export_error : Out(1)  Pulses, as in `Exporter`.
    """

    EVENT_LAYOUT = EVENT

    def _get_members(self) -> dict[str, wiring.Member]:
        config = self._config
        return {
            "settings": In(get_settings_layout(config)),
            "polynomial": In(polynomial_layout(config)),
            "timer_settings": In(get_timer_settings_layout(config)),
            **dict.fromkeys(("use_timer", "use_exporter", "host_tick", "tile_write"), In(1)),
            "export_base": In(WORD_ADDRESS_BITS),
            "host_tile": In(HOST_TILE),
            **dict.fromkeys(("tile_allowed", "tick_waiting"), Out(1)),
            **dict.fromkeys(("timer_enable", "frames_enable"), Out(1)),
            **dict.fromkeys(("overrun", "event_ignored", "event_lost"), Out(1)),
            **dict.fromkeys(("export_start", "export_done", "export_error"), Out(1)),
        }

    @staticmethod
    def get_source_pins(config: Config) -> dict[str, wiring.Member]:
        return get_port_members(config)

    @staticmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        return {"frame_tick": Out(1), "event_taken": Out(1)}

    @staticmethod
    def create_source(config: Config) -> wiring.Component | None:
        return SensorPorts(config) if config.ports else None

    def get_clock_enables(self) -> dict[str, Value]:
        return {TIMER: self.timer_enable, FRAMES: self.frames_enable}

    def bind_registers(self, m: Module, registers: RegisterFile, write_protect: Value) -> None:
        bind_event_registers(m, self._config, self, registers, write_protect)

    def bind_network(self, m: Module, registers: RegisterFile, network: NetworkInput) -> Value:
        settings, polynomial = self.settings, self.polynomial
        shapes = zip(network.shape, (settings.frames, *get_frame_size(settings)), strict=True)
        shape_matches = add_wire(m, "shape_matches", Cat(a == b for a, b in shapes).all())
        if not self._config.bins:
            return shape_matches
        m.d.comb += [
            polynomial.eq(network.parameters),
            polynomial.enabled.eq(network.parameters.enabled & network.loaded),
        ]
        # With a polynomial encoder, the register counts time bins and `frames` counts channels.
        with m.If(polynomial.enabled):
            m.d.comb += settings.frames.eq(network.shape[0])
        window = registers.settings_window.value
        bins_match = (window.frames == polynomial.bins) & (window.stride == polynomial.bins)
        encoder_matches = add_wire(m, "encoder_matches", bins_match & settings.sensor)
        return shape_matches & (~polynomial.enabled | encoder_matches)

    def elaborate(self, platform: object) -> Module:
        m, config, tensor = Module(), self._config, self.tensor
        buffer = FrameBuffer(config)
        m.submodules.buffer = DomainRenamer(FRAMES)(ResetInserter(self.clear)(buffer))
        m.submodules.timer = timer = FrameTimer(config)
        wiring.connect(m, wiring.flipped(self.events), buffer.events)
        wiring.connect(m, wiring.flipped(tensor.occupancy), buffer.occupancy)
        m.d.comb += [
            timer.settings.eq(self.timer_settings),
            timer.rtc.eq(self.rtc),
            timer.restart.eq(self.clear),
            timer.enable.eq(self.running & self.use_timer),
            self.timer_enable.eq(timer.timer_enable),
            self.wake.eq(timer.wake),
        ]
        if config.host_tiles:
            self._add_tile_port(m, buffer)
        register_updates = Cat(buffer.frame_closed, buffer.overrun, buffer.event_lost)
        if config.counters:
            register_updates = Cat(register_updates, buffer.event_taken)
        m.d.comb += [
            buffer.settings.eq(self.settings),
            buffer.polynomial.eq(self.polynomial),
            buffer.clear.eq(self.clear),
            buffer.running.eq(self.running),
            buffer.tick.eq(timer.tick | self.host_tick),
            buffer.locked.eq(tensor.locked | self.busy),
            buffer.ready.eq(tensor.ready),
            tensor.valid.eq(buffer.window_valid),
            tensor.frames.pixels.eq(buffer.frames.pixels),
            tensor.activity.eq(buffer.activity),
            self.frames_enable.eq(buffer.busy),
            self.active_enable.eq(register_updates.any()),
            self.tick_waiting.eq(buffer.tick_waiting),
            self.frame_tick.eq(buffer.frame_closed),
            self.overrun.eq(buffer.overrun),
            self.event_taken.eq(buffer.event_taken),
            self.event_ignored.eq(buffer.event_ignored),
            self.event_lost.eq(buffer.event_lost),
        ]
        m.d.comb += buffer.frames.request.eq(tensor.frames.request)
        if config.export:
            exporter = self._add_exporter(m, buffer)
            with m.If(~tensor.locked):
                m.d.comb += buffer.frames.request.eq(exporter.frames.request)

        checks = [are_settings_legal(self.settings, config), ~self.use_timer | timer.settings_valid]
        if not config.export:
            checks.append(~self.use_exporter)
        if not config.ports:
            checks.append(~self.settings.sensor)
        if not config.host_tiles:
            checks.append(self.settings.sensor)
        m.d.comb += self.settings_valid.eq(Cat(checks).all())
        return m

    def _add_tile_port(self, m: Module, buffer: FrameBuffer) -> None:
        m.submodules.tile_port = tile_port = HostTilePort(self._config)
        m.d.comb += [
            tile_port.settings.eq(self.settings),
            tile_port.tile.eq(self.host_tile),
            tile_port.write.eq(self.tile_write),
            tile_port.enable.eq(self.running & ~buffer.tick_waiting & ~buffer.frame_closed),
            self.tile_allowed.eq(tile_port.allowed),
            buffer.tile.eq(tile_port.update),
        ]

    def _add_exporter(self, m: Module, buffer: FrameBuffer) -> Exporter:
        m.submodules.exporter = exporter = Exporter(self._config)
        wiring.connect(m, wiring.flipped(self.memory), exporter.memory)
        m.d.comb += [
            self.export_start.eq(buffer.window_valid & self.use_exporter),
            exporter.settings.eq(self.settings),
            exporter.base_address.eq(self.export_base),
            exporter.start.eq(self.export_start),
            exporter.grant.eq(~self.tensor.locked),
            exporter.frames.pixels.eq(buffer.frames.pixels),
            self.busy.eq(exporter.busy),
            self.export_done.eq(exporter.done),
            self.export_error.eq(exporter.error),
        ]
        return exporter
