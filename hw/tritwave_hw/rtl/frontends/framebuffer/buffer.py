"""The frame buffer's top level."""

from amaranth import (
    Cat,
    Const,
    DomainRenamer,
    Elaboratable,
    Module,
    Mux,
    ResetInserter,
    Signal,
    Value,
)
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import get_settings_layout, uses_sweep
from ....target.polynomial import polynomial_layout
from ...cells.clock_gate import gate_clocks
from ...lib.bits import add_wire
from ...lib.layouts import EVENT, EventKind, get_frame_port_signature, get_occupancy_signature
from ..interface import get_activity_range
from .accumulator import Accumulator
from .activity import ActivityCounter, TileCounter, count_nonzero_trits, get_delta_shape
from .addressing import add_request
from .capture import Capture, SweptCapture
from .cell_occupancy import CellOccupancy
from .host_tile import TileSerialiser
from .ring import Ring, get_channels_layout, get_update_layout
from .sweep import gate_step
from .ticks import TickControl
from .view import ViewTransform
from .window_memory import WindowMemory

RING = "ring"  # the clock domain of the ring buffer's writes and of the activity count


class FrameBuffer(wiring.Component):
    """Accepts one event per cycle, and closes a frame on each `tick`.

    An event in the cycle of a tick belongs to the new frame. A tick is pending while `locked` is
    high and, if it completes a window, until `ready` is high. A pending tick stalls `events`.
    With `polynomial.enabled`, a tick closes a time bin, and `settings.frames` counts channels.

    With two-port RAMs, each event updates the open frame. In a core that uses sweeps, events write
    only the encoder's RAM, and a tick is also pending while a sweep moves the frame from there to
    the readers' memory. The polynomial encoder then accepts an event in every other cycle.

    settings      : In(settings)       Geometry, downsampling and window length.
    polynomial    : In(layout)         Coefficients of the polynomial encoder.
    clear         : In(1)              Pulse at a start, with a reset of the domain `sync`.
    running       : In(1)              Enables `events` and `tick`.
    events        : In(stream(EVENT))  Sensor events. Ready only with `settings.sensor`.
    tile          : In(update)         A tile from the host. Only without `settings.sensor`.
    tick          : In(1)              Requests that the open frame is closed.
    locked        : In(1)              A reader has locked the closed frames.
    ready         : In(1)              The readers can accept a new window.
    frames        : In(frame_port)     The read port, valid one cycle after `window_valid`.
    occupancy     : In(occupancy)      The rows and columns that may contain non-zero trits.
    activity      : Out(range)         The non-zero trit count, one cycle after `window_valid`.
    tick_waiting  : Out(1)  A tick is pending, or the initial sweep is in progress.
    frame_closed  : Out(1)  Pulse: a frame closes, one cycle after its tick is accepted.
    window_valid  : Out(1)  With `frame_closed`: the frame completes a window.
    overrun       : Out(1)  Pulse: a tick is dropped, because the previous one is still pending.
    event_taken   : Out(1)  Pulse, one cycle after each transfer on `events`.
    event_ignored : Out(1)  With `event_taken`: the event is outside the crop or the grid.
    event_lost    : Out(1)  Pulse with the transfer of a `LOST` event.
    busy          : Out(1)  Clock enable of the domain `sync`.
    """

    energy_block = "frame buffer"

    def __init__(self, config: Config) -> None:
        self._config, self._ring_enable = config, Signal(name="ring_enable")
        self._one_port_read = Signal(name="one_port_read")  # it needs the clock of the RAM's writes
        pulses = (
            "frame_closed",
            "window_valid",
            "overrun",
            "event_taken",
            "event_ignored",
            "event_lost",
        )
        super().__init__(
            {
                "settings": In(get_settings_layout(config)),
                "polynomial": In(polynomial_layout(config)),
                "clear": In(1),
                "running": In(1),
                "events": In(stream.Signature(EVENT)),
                "tile": In(get_update_layout(config)),
                "tick": In(1),
                "locked": In(1),
                "ready": In(1),
                "frames": In(get_frame_port_signature(config)),
                "occupancy": In(get_occupancy_signature(config)),
                "activity": Out(get_activity_range(config)),
                "tick_waiting": Out(1),
                "busy": Out(1),
                **dict.fromkeys(pulses, Out(1)),
            }
        )

    @property
    def _use_polynomial(self) -> Value:
        return self.polynomial.enabled if self._config.bins else Const(0)

    def elaborate(self, platform: object) -> Elaboratable:
        m, config, settings, events = Module(), self._config, self.settings, self.events
        m.submodules.ticks = ticks = TickControl(config)
        m.d.comb += [ticks.settings.eq(settings), ticks.use_stride.eq(self._use_polynomial)]
        for name in ("running", "tick", "locked", "ready"):
            m.d.comb += getattr(ticks, name).eq(getattr(self, name))
        for name in ("tick_waiting", "frame_closed", "window_valid", "overrun"):
            m.d.comb += getattr(self, name).eq(getattr(ticks, name))

        transfer = add_wire(m, "event_transfer", events.valid & events.ready)
        m.d.sync += self.event_taken.eq(transfer)
        m.d.comb += [
            events.ready.eq(self.running & settings.sensor & ~ticks.stall_events),
            self.event_lost.eq(transfer & (events.payload.kind == EventKind.LOST)),
        ]
        requests = [self.clear, self.tick, self.tick_waiting, self.frame_closed, self.tile.valid]
        requests += [transfer, self.event_taken, self._one_port_read]
        m.d.comb += self.busy.eq(Cat(requests).any())
        if uses_sweep(config):
            self._add_swept_path(m, transfer, ticks)
        else:
            self._add_direct_path(m, transfer)
        if config.is_serial:
            return m
        return gate_clocks(m, platform, {RING: self._ring_enable}, config.clock_gating)

    def _add_direct_path(self, m: Module, transfer: Value) -> None:
        """Update the ring buffer with each event or tile."""
        config = self._config
        ring, activity_delta = self._add_ring(m)
        if config.host_tiles:
            m.d.comb += ring.update.eq(self.tile)
        if config.host_tiles and config.engine:
            m.submodules.tile_counter = tile_counter = TileCounter(config)
            m.d.comb += [
                tile_counter.tile.eq(self.tile),
                tile_counter.tile_valid.eq(ring.tile_valid),
                activity_delta.eq(tile_counter.delta),
            ]
            with m.If(tile_counter.busy):
                m.d.comb += self.busy.eq(1)
        if not config.ports:
            return
        m.submodules.capture = capture = Capture(config)
        m.d.comb += [
            capture.settings.eq(self.settings),
            capture.clear.eq(self.frame_closed | self.clear),
        ]
        accumulator = self._connect_events(m, transfer, capture)
        for encoder in (capture, accumulator) if accumulator else (capture,):
            with m.If(encoder.busy):
                m.d.comb += [
                    ring.update.eq(encoder.update),
                    activity_delta.eq(encoder.delta),
                    self.busy.eq(1),
                ]

    def _add_swept_path(self, m: Module, transfer: Value, ticks: TickControl) -> None:
        """Store events and tiles in the encoders, whose rows a sweep moves to the frames."""
        config, step, use_polynomial = self._config, ticks.step, self._use_polynomial
        m.submodules.capture = capture = SweptCapture(config)
        m.d.comb += capture.settings.eq(self.settings)
        m.d.comb += capture.step.eq(gate_step(m, "capture_step", step, ~use_polynomial))
        writers, channels = [], Signal(get_channels_layout(config))
        if config.host_tiles:
            m.submodules.serialiser = serialiser = TileSerialiser(config)
            m.d.comb += [serialiser.tile.eq(self.tile), capture.host_row.eq(serialiser.row)]
            writers.append(serialiser.row.valid)
        if config.ports and (accumulator := self._connect_events(m, transfer, capture)):
            m.d.comb += accumulator.step.eq(gate_step(m, "accumulator_step", step, use_polynomial))
            m.d.comb += channels.eq(Mux(step.initial, 0, accumulator.update.channels))
            with m.If(use_polynomial & self.event_taken):
                m.d.comb += self.events.ready.eq(0)
            writers.append(accumulator.busy)
        m.d.comb += ticks.writing.eq(Cat(writers).any())
        with m.If(ticks.writing):
            m.d.comb += self.busy.eq(1)

        row = add_wire(m, "row", Mux(step.initial, 0, capture.row))
        step = gate_step(m, "frame_step", step, ~use_polynomial | step.ends_window | step.initial)
        if config.is_serial:
            self._add_window_memory(m, step, row, channels)
        else:
            self._write_rows_to_ring(m, step, row, channels)

    def _add_window_memory(
        self, m: Module, step: data.View, row: Value, channels: data.View
    ) -> None:
        m.submodules.window = window = WindowMemory(self._config)
        wiring.connect(m, wiring.flipped(self.frames), window.frames)
        m.d.comb += [
            window.step.eq(step),
            window.frame_count.eq(self.settings.frames),
            window.row.eq(row),
            window.use_channels.eq(self._use_polynomial),
            window.channels.eq(channels),
            window.close_window.eq(self.window_valid),
            self.activity.eq(window.activity),
            self._one_port_read.eq(window.reading),
        ]

    def _write_rows_to_ring(
        self, m: Module, step: data.View, row: Value, channels: data.View
    ) -> None:
        """Write each non-zero row of a sweep to the ring buffer's open frame."""
        ring, activity_delta = self._add_ring(m)
        trits = add_wire(m, "row_trits", Mux(self._use_polynomial, channels, row))
        m.d.comb += self._one_port_read.eq(self.frames.request.rows.any())
        nonzero_count = count_nonzero_trits(m, "nonzero_count", trits)
        with m.If(step.write):
            m.d.comb += [
                ring.update.valid.eq(nonzero_count.any()),
                ring.update.y.eq(step.position.y),
                ring.update.x.eq(step.position.x),
                ring.update.rows.eq(1 << step.position.row),
                ring.update.columns.eq(1),
                ring.update.pixels.eq(row << Cat(Const(0, 3), step.position.row)),
                ring.update.channels.eq(channels),
                activity_delta.eq(nonzero_count),
            ]

    def _refine_occupancy(self, m: Module, ring: Ring) -> wiring.PureInterface:
        if not self._config.has_cell_occupancy:
            return ring.occupancy
        cells = CellOccupancy(self._config)
        m.submodules.cells = DomainRenamer(RING)(ResetInserter(self.clear)(cells))
        wiring.connect(m, cells.tiles, ring.occupancy)
        m.d.comb += [
            cells.frame_count.eq(self.settings.frames),
            cells.stride.eq(self.settings.stride),
            cells.disable.eq(self._use_polynomial),
            cells.update.eq(ring.update),
            cells.close_frame.eq(self.frame_closed),
            cells.close_window.eq(self.window_valid),
        ]
        return cells.occupancy

    def _add_ring(self, m: Module) -> tuple[Ring, Signal]:
        """Return the ring buffer, and the wire for each update's change in activity."""
        ring, activity_delta = Ring(self._config), Signal(get_delta_shape(self._config))
        m.submodules.ring = DomainRenamer(RING)(ResetInserter(self.clear)(ring))
        requests = self.clear, ring.update.valid, ring.rotate, activity_delta, self._one_port_read
        m.d.comb += self._ring_enable.eq(Cat(requests).any())
        wiring.connect(m, wiring.flipped(self.frames), ring.frames)
        wiring.connect(m, wiring.flipped(self.occupancy), self._refine_occupancy(m, ring))
        m.d.comb += [
            ring.frame_count.eq(self.settings.frames),
            ring.rotate.eq(Mux(self._use_polynomial, self.window_valid, self.frame_closed)),
            ring.all_open.eq(self._use_polynomial),
            ring.invalidate.eq(self.window_valid),
        ]
        if self._config.engine:
            counter = ActivityCounter(self._config)
            m.submodules.activity_counter = DomainRenamer(RING)(ResetInserter(self.clear)(counter))
            m.d.comb += [
                counter.delta.eq(activity_delta),
                counter.frame_count.eq(ring.frame_count),
                counter.all_open.eq(ring.all_open),
                counter.close_frame.eq(ring.rotate),
                counter.close_window.eq(self.window_valid),
                self.activity.eq(counter.activity),
            ]
        return ring, activity_delta

    def _connect_events(
        self, m: Module, transfer: Value, capture: Capture | SweptCapture
    ) -> Accumulator | None:
        """Route each event to `capture`, or to the polynomial encoder, which is returned."""
        config, downsample = self._config, self.settings.downsample
        m.submodules.view = view = ViewTransform(config)
        pixel = view.pixel
        request = add_request(m, config, pixel.valid, pixel.y >> downsample, pixel.x >> downsample)
        m.d.comb += [
            view.settings.eq(self.settings),
            view.valid.eq(transfer),
            view.event.eq(self.events.payload),
            self.event_ignored.eq(view.ignored),
            capture.block_index.eq(Mux(downsample, Cat(pixel.x[0], pixel.y[0]), 0)),
            capture.request.eq(request),
            capture.request.valid.eq(pixel.valid & ~self._use_polynomial),
            capture.on.eq(pixel.on),
        ]
        if not config.bins:
            return None
        m.submodules.accumulator = accumulator = Accumulator(config)
        m.d.comb += [
            accumulator.polynomial.eq(self.polynomial),
            accumulator.clear.eq(self.clear),
            accumulator.next_bin.eq(self.frame_closed),
            accumulator.next_window.eq(self.window_valid),
            accumulator.request.eq(request),
            accumulator.request.valid.eq(pixel.valid & self._use_polynomial),
            accumulator.on.eq(pixel.on),
        ]
        return accumulator
