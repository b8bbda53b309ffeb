"""The DVS132S's scan port."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.scan import CONTINUE_CODE, END_CODES, MAX_SCAN_CLOCKS, ScanTiming, get_code_tables
from ...cells.shared import ModuleRegistry
from ...domains import PORT
from ...lib.bits import add_wire
from ...lib.layouts import EventKind, get_sensor_port_members

_PULSE_PINS = ("sample", "sensey", "restart", "xclk", "yclk")


class Dvs132sPort(wiring.Component):
    """Starts a read-out every `scan_period_us`, or when the previous one ends if that is later.

    It emits one `LOST` event for each pixel that is both ON and OFF or has an unknown X code, for
    each unknown Y code, and for each scan timeout, which also aborts the read-out. Elaboration
    raises `InputError` if the code tables are unset, except for a simulator build.

    pins.sample, .sensey, .restart : Out(1)  Pulses that start a read-out, in this order.
    pins.xclk, .yclk               : Out(1)  Scan clocks.
    pins.xrst_n, .yrst_n           : Out(1)  Scan resets, active low.
    pins.sxy                       : Out(1)  Axis select: 1 for X, 0 for Y.
    pins.xydata                    : In(8)   Address code, continue code or end code.
    pins.on, .off                  : In(4)   Events of the addressed 2 x 2 group, a bit per pixel.
    events : Out(stream(EVENT))  A group's events, lowest bit first. Back-pressure stalls the scan.
    busy   : Out(1)              Clock enable of the domain `PORT`.
    wake   : Out(1)              Constant 1, because the period counter always runs.
    """

    PINS = wiring.Signature(
        {
            **dict.fromkeys((*_PULSE_PINS, "xrst_n", "yrst_n", "sxy"), Out(1)),
            "xydata": In(8, init=END_CODES["y"]),
            "on": In(4),
            "off": In(4),
        }
    )

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(get_sensor_port_members(self.PINS))

    def elaborate(self, platform: object) -> Module:
        simulation = isinstance(platform, ModuleRegistry) and platform.simulation
        tables = get_code_tables(self._config, simulation=simulation)
        m, pins, timing, x_selected = Module(), self.pins, ScanTiming(self._config), self.pins.sxy
        period_timer = Signal(range(timing.period_cycles + 1))
        step_timer = Signal(range(timing.restart_cycles + 1))
        x_clock_count = Signal(range(MAX_SCAN_CLOCKS + 1))
        y_clock_count = Signal(range(MAX_SCAN_CLOCKS + 1))
        code, on_mask, off_mask, error = Signal(8), Signal(4), Signal(4), Signal()
        y_index, y_valid = _decode_address(m, "y", code, tables["y"])
        x_index, x_valid = _decode_address(m, "x", code, tables["x"])
        row_index = Signal.like(y_index)
        self._emit_events(m, on_mask, off_mask, error, row_index, x_index, x_valid)
        step = add_wire(m, "step", (step_timer == 0) & ~self.events.valid)

        def enter_state(state: str, *set_high: Signal, cycles: int = timing.step_cycles) -> None:
            m.d[PORT] += [signal.eq(1) for signal in set_high] + [step_timer.eq(cycles - 1)]
            m.next = state

        def pulse_clock(state: str) -> None:
            m.d[PORT] += [pins.xclk.eq(x_selected), pins.yclk.eq(~x_selected)]
            enter_state(state)

        with m.If(step_timer.any()):
            m.d[PORT] += step_timer.eq(step_timer - 1)
        with m.Else():
            m.d[PORT] += [getattr(pins, name).eq(0) for name in _PULSE_PINS]
        with m.If(period_timer.any()):
            m.d.sync += period_timer.eq(period_timer - 1)

        with m.FSM(domain=PORT) as fsm:
            with m.State("IDLE"), m.If(step & (period_timer == 0)):
                m.d.sync += period_timer.eq(max(timing.period_cycles - 1, 0))
                m.d[PORT] += [Cat(pins.xrst_n, pins.yrst_n, x_selected, y_clock_count).eq(0)]
                enter_state("SAMPLE", pins.sample)
            with m.State("SAMPLE"), m.If(step):
                enter_state("SAMPLE_DELAY")
            with m.State("SAMPLE_DELAY"), m.If(step):
                enter_state("SENSE", pins.sensey)
            with m.State("SENSE"), m.If(step):
                enter_state("RESTART", pins.restart, cycles=timing.restart_cycles)
            with m.State("RESTART"), m.If(step):
                enter_state("IN_RESET")
            with m.State("IN_RESET"), m.If(step):
                pulse_clock("RESET_CLOCK_HIGH")
            with m.State("RESET_CLOCK_HIGH"), m.If(step):
                enter_state("RESET_CLOCK_LOW")
            with m.State("RESET_CLOCK_LOW"), m.If(step):
                m.d[PORT] += [pins.xrst_n.eq(x_selected), x_clock_count.eq(0)]
                enter_state("AXIS_SELECTED", pins.yrst_n)
            with m.State("AXIS_SELECTED"), m.If(step):
                pulse_clock("CLOCK_HIGH")
            with m.State("CLOCK_HIGH"), m.If(step):
                enter_state("CLOCK_LOW")
            with m.State("CLOCK_LOW"), m.If(step):
                m.d[PORT] += code.eq(pins.xydata)
                with m.If(x_selected):
                    m.d[PORT] += x_clock_count.eq(x_clock_count + 1)
                    with m.If(~pins.xydata.matches(CONTINUE_CODE, END_CODES["x"])):
                        m.d[PORT] += [on_mask.eq(pins.on), off_mask.eq(pins.off)]
                with m.Else():
                    m.d[PORT] += y_clock_count.eq(y_clock_count + 1)
                enter_state("DECODE")
            with m.State("DECODE"), m.If(step):
                x_timeout = x_selected & (x_clock_count == MAX_SCAN_CLOCKS)
                with m.If(~x_selected & (code == END_CODES["y"])):
                    enter_state("IDLE")
                with m.Elif((y_clock_count == MAX_SCAN_CLOCKS) | x_timeout):
                    enter_state("IDLE", error)
                with m.Elif(x_selected & (code == END_CODES["x"])):
                    m.d[PORT] += Cat(x_selected, pins.xrst_n).eq(0)
                    enter_state("AXIS_SELECTED")
                with m.Elif(x_selected | (code == CONTINUE_CODE)):
                    pulse_clock("CLOCK_HIGH")
                with m.Elif(y_valid):
                    m.d[PORT] += row_index.eq(y_index)
                    enter_state("IN_RESET", x_selected)
                with m.Else():
                    enter_state("AXIS_SELECTED", error)
        m.d.comb += self.busy.eq(~(fsm.ongoing("IDLE") & step & period_timer.any()))
        m.d.comb += self.wake.eq(1)
        return m

    def _emit_events(
        self,
        m: Module,
        on_mask: Signal,
        off_mask: Signal,
        error: Signal,
        y_index: Value,
        x_index: Value,
        x_valid: Value,
    ) -> None:
        """Drive `events` with `error` or the lowest pending pixel, and clear it on a transfer."""
        event, pixel_index = self.events.payload, Signal(2)
        pending_mask = add_wire(m, "pending_mask", on_mask | off_mask)
        lowest_bit = add_wire(m, "lowest_bit", pending_mask & (-pending_mask)[:4])
        for bit, raster_index in enumerate(self._config.scan_pixels):
            with m.If(lowest_bit[bit]):
                m.d.comb += pixel_index.eq(raster_index)
        is_lost = error | ~x_valid | (on_mask & off_mask & lowest_bit).any()
        m.d.comb += [
            self.events.valid.eq(error | pending_mask.any()),
            event.x.eq(Cat(pixel_index[0], y_index)),
            event.y.eq(Cat(pixel_index[1], x_index)),
            event.on.eq((on_mask & lowest_bit).any()),
            event.kind.eq(Mux(is_lost, EventKind.LOST, EventKind.PIXEL)),
        ]
        with m.If(self.events.valid & self.events.ready):
            m.d[PORT] += [mask.eq(mask & ~lowest_bit) for mask in (on_mask, off_mask)]
            m.d[PORT] += error.eq(0)


def _decode_address(
    m: Module, axis: str, code: Value, table: tuple[int, ...]
) -> tuple[Signal, Signal]:
    """Return the index of `code` in `table`, and a flag that is high if `table` contains it."""
    index, valid = Signal(range(len(table)), name=f"{axis}_index"), Signal(name=f"{axis}_valid")
    with m.Switch(code):
        for group_index, group_code in enumerate(table):
            with m.Case(group_code):
                m.d.comb += [index.eq(group_index), valid.eq(1)]
    return index, valid
