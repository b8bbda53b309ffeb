"""The logic that delays ticks until frames can close, and counts the frames of a window."""

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import get_settings_layout, uses_sweep
from ...lib.bits import add_wire
from .sweep import Sweep, get_step_layout


class TickControl(wiring.Component):
    """Holds one tick while the frames are locked, the readers are busy, or a sweep is in progress.

    settings     : In(settings)  The window's length and stride.
    use_stride   : In(1)         The first window also takes `stride` ticks, not `frames`.
    writing      : In(1)         An encoder uses its RAM, so a sweep cannot start.
    stall_events : Out(1)        No event may be accepted in this cycle.
    step         : Out(step)     The sweep's step, if the core uses sweeps.
    running, tick, locked, ready                       : In(1)   As in `FrameBuffer`.
    tick_waiting, frame_closed, window_valid, overrun  : Out(1)  As in `FrameBuffer`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        inputs = "use_stride", "running", "tick", "locked", "ready"
        outputs = "stall_events", "tick_waiting", "frame_closed", "window_valid", "overrun"
        members = {"settings": In(get_settings_layout(config))}
        members |= dict.fromkeys(inputs, In(1)) | dict.fromkeys(outputs, Out(1))
        if uses_sweep(config):
            members |= {"writing": In(1), "step": Out(get_step_layout(config))}
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m, settings = Module(), self.settings
        # The first window needs `frames` ticks, and each later one `stride`.
        tick_count, warmed_up, pending = Signal.like(settings.frames, init=1), Signal(), Signal()
        ticks_per_window = Mux(warmed_up | self.use_stride, settings.stride, settings.frames)
        ends_window = add_wire(m, "ends_window", tick_count == ticks_per_window)
        request = add_wire(m, "tick_request", self.running & (self.tick | pending))
        blocked = add_wire(
            m, "readers_busy", self.frame_closed | self.locked | ends_window & ~self.ready
        )
        initialising: Value = Const(0)
        if uses_sweep(self._config):
            m.submodules.sweep = sweep = Sweep(self._config)
            initialising = add_wire(m, "initialising", self.running & ~sweep.initialised)
            m.d.comb += [
                sweep.advance.eq(initialising | self.running & pending & ~blocked & ~self.writing),
                sweep.ends_window.eq(ends_window),
                self.step.eq(sweep.step),
            ]
            blocked = add_wire(m, "tick_blocked", ~sweep.done)
        accept = add_wire(m, "tick_accept", request & ~blocked)
        second_tick = add_wire(m, "second_tick", self.running & self.tick & pending)
        next_pending = add_wire(m, "next_pending", request & blocked | second_tick)
        with m.If(accept):
            m.d.sync += tick_count.eq(Mux(ends_window, 1, tick_count + 1))
            m.d.sync += warmed_up.eq(warmed_up | ends_window)
        m.d.sync += [
            pending.eq(next_pending),
            self.frame_closed.eq(accept),
            self.window_valid.eq(accept & ends_window),
        ]
        m.d.comb += [
            self.overrun.eq(second_tick & blocked),
            self.tick_waiting.eq(pending | initialising),
            self.stall_events.eq(next_pending | initialising),
        ]
        return m
