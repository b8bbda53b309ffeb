"""The connections between the register file and the event front end."""

from amaranth import Module, Value

from ...config import Config
from ...host.register_file import RegisterFile
from ..lib.bits import add_wire
from .interface import FrontEnd


def bind_event_registers(
    m: Module, config: Config, frontend: FrontEnd, registers: RegisterFile, write_protect: Value
) -> None:
    """Connect each register field of an `EventFrontEnd` to its port."""
    _bind_settings(m, frontend, registers, write_protect)
    _bind_host_input(m, frontend, registers)
    _bind_status(m, frontend, registers)
    if config.export:
        _bind_export_status(m, frontend, registers)


def _bind_settings(
    m: Module, frontend: FrontEnd, registers: RegisterFile, write_protect: Value
) -> None:
    def protect_register(name: str) -> Value:
        """Write-protect the register `name`, and return its value."""
        port = getattr(registers, name)
        m.d.comb += port.write_protect.eq(write_protect)
        return port.value

    mode = registers.settings_mode.value  # shared with other blocks, so the top level protects it
    window = protect_register("settings_window")
    grid = protect_register("settings_grid")
    block = protect_register("settings_block")
    crop_corner = protect_register("settings_crop_corner")
    crop_size = protect_register("settings_crop_size")
    placement = protect_register("settings_placement")
    frame_time = protect_register("settings_frame_time")
    frame_fraction = protect_register("settings_frame_fraction")
    export_at = protect_register("settings_export_at")
    settings, timer_settings = frontend.settings, frontend.timer_settings
    m.d.comb += [
        frontend.use_timer.eq(mode.timer),
        frontend.use_exporter.eq(mode.export),
        frontend.export_base.eq(export_at.base),
        settings.sensor.eq(mode.sensor),
        settings.frames.eq(window.frames),
        settings.stride.eq(window.stride),
        settings.grid_width.eq(grid.grid_width),
        settings.grid_height.eq(grid.grid_height),
        settings.downsample.eq(block.downsample),
        settings.on_sum.eq(block.on_sum),
        settings.off_sum.eq(block.off_sum),
        settings.left.eq(crop_corner.left),
        settings.top.eq(crop_corner.top),
        settings.width.eq(crop_size.width),
        settings.height.eq(crop_size.height),
        settings.offset_x.eq(placement.offset_x),
        settings.offset_y.eq(placement.offset_y),
        settings.flip_x.eq(placement.flip_x),
        settings.flip_y.eq(placement.flip_y),
        settings.shift.eq(placement.shift),
        timer_settings.period.eq(frame_time.period),
        timer_settings.use_rtc.eq(frame_time.rtc),
        timer_settings.numerator.eq(frame_fraction.numerator),
        timer_settings.denominator.eq(frame_fraction.denominator),
    ]


def _bind_host_input(m: Module, frontend: FrontEnd, registers: RegisterFile) -> None:
    """Connect the registers through which the host writes tiles and closes frames."""
    command, tile = registers.command, registers.tile
    with m.If(command.sw_write_data.tick & (~frontend.running | frontend.use_timer)):
        m.d.comb += command.write_protect.eq(1)
    m.d.comb += [
        frontend.host_tick.eq(command.written & command.sw_write_data.tick),
        frontend.tile_write.eq(tile.written),
        frontend.host_tile.y.eq(registers.tile_at.value.y),
        frontend.host_tile.x.eq(registers.tile_at.value.x),
        frontend.host_tile.pixels.eq(tile.sw_write_data.pixels),
        tile.write_protect.eq(~frontend.tile_allowed),
    ]


def _bind_status(m: Module, frontend: FrontEnd, registers: RegisterFile) -> None:
    flags = registers.pending.hw_write_data
    m.d.comb += [
        registers.status.hw_write_data.tick_waiting.eq(frontend.tick_waiting),
        flags.window.eq(frontend.tensor.valid),
        flags.lost_event.eq(frontend.event_lost),
        flags.overrun.eq(frontend.overrun),
        registers.counters_events.hw_write_data.eq(frontend.event_taken),
        registers.counters_ignored.hw_write_data.eq(frontend.event_ignored),
        registers.counters_lost.hw_write_data.eq(frontend.event_lost),
        registers.counters_frames.hw_write_data.eq(frontend.frame_tick),
        registers.counters_overruns.hw_write_data.eq(frontend.overrun),
    ]


def _bind_export_status(m: Module, frontend: FrontEnd, registers: RegisterFile) -> None:
    flags = registers.pending.hw_write_data
    overwritten = add_wire(m, "overwritten", frontend.export_start & registers.pending.value.window)
    with m.If(frontend.use_exporter):
        m.d.comb += flags.window.eq(frontend.export_done)
    m.d.comb += [
        flags.export_error.eq(frontend.export_error),
        flags.overwritten.eq(overwritten),
        registers.counters_overwritten.hw_write_data.eq(overwritten),
    ]
