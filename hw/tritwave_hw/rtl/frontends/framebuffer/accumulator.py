"""The polynomial encoder in recurrent form: running sums at each pixel, without stored bins."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import uses_sweep
from ....target.polynomial import polynomial_layout, sum_bits, value_bits
from ...domains import MAIN
from ...lib.bits import add_register, add_wire
from .activity import get_delta_shape
from .addressing import get_request_layout
from .pixel_store import PixelStore, SweptPixelStore
from .ring import address_update, get_update_layout, place_in_row
from .sweep import gate_step, get_step_layout


class Accumulator(wiring.Component):
    """Adds each basis polynomial's value in the open bin to the sums at an event's pixel.

    It accepts one event per cycle, with a latency of one cycle. An event is dropped if the count
    of its pixel and polarity in the open bin has reached `polynomial.clip`.

    In a core that uses sweeps, it accepts an event every other cycle, and `request` must
    hold meanwhile. `update.channels` is then the row of `step`, and the rest of `update` is zero.

    polynomial  : In(layout)         Coefficients and thresholds.
    request     : In(request)        The event's pixel in the frame.
    on          : In(1)              Its polarity.
    next_bin    : In(1)              Closes the bin, after this cycle's update.
    next_window : In(1)              With `next_bin`: also closes the window.
    clear       : In(1)              Zeroes the counts and sums at a start.
    step        : In(step)           The sweep's step, if the core uses sweeps.
    update      : Out(update)        The write of all channels of the pixel.
    delta       : Out(signed)        The update's change in the number of non-zero trits.
    busy        : Out(1)             `update` and `delta` belong to an event.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                "polynomial": In(polynomial_layout(config)),
                "request": In(get_request_layout(config)),
                "on": In(1),
                "next_bin": In(1),
                "next_window": In(1),
                "clear": In(1),
                **({"step": In(get_step_layout(config))} if uses_sweep(config) else {}),
                "update": Out(get_update_layout(config)),
                "delta": Out(get_delta_shape(config)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, polynomial = Module(), self._config, self.polynomial
        count_layout = data.ArrayLayout(range(config.clip + 1), 2)  # indexed by `on`
        sum_layout = data.StructLayout(
            {f"degree{degree}": signed(bits) for degree, bits in enumerate(sum_bits(config))}
        )
        counts, sums = (
            SweptPixelStore(config, layout)
            if uses_sweep(config)
            else PixelStore(config, layout, name)
            for name, layout in (("counts", count_layout), ("sums", sum_layout))
        )
        m.submodules.counts, m.submodules.sums = counts, sums
        on = add_register(m, MAIN, "current_on", self.on, self.request.valid)

        old_count = add_wire(m, "old_count", Mux(on, counts.old_value[1], counts.old_value[0]))
        below_clip = add_wire(m, "below_clip", old_count < polynomial.clip)
        for polarity, count in enumerate(counts.old_value):
            increment = add_wire(m, f"increment{polarity}", below_clip & (on == polarity))
            m.d.comb += counts.new_value[polarity].eq(count + increment)
        subtract = add_wire(m, "subtract", ~on & polynomial.subtract_off)
        for (name, _), value in zip(sum_layout, self._evaluate_basis(m), strict=True):
            addend = add_wire(m, f"{name}_addend", Mux(below_clip, Mux(subtract, -value, value), 0))
            m.d.comb += sums.new_value[name].eq(sums.old_value[name] + addend)

        for index, channel in enumerate(self.update.channels):
            trits = Cat(
                self._quantise_channel(m, f"channel{index}_{x}", index, pixel_sums)
                for x, pixel_sums in enumerate(sums.new_word)
            )
            m.d.comb += channel.eq(
                place_in_row(m, config, f"row{index}", trits, sums.current.column)
            )
        m.d.comb += [
            counts.request.eq(self.request),
            sums.request.eq(self.request),
            self.busy.eq(sums.current.valid),
        ]
        if uses_sweep(config):
            sums_step = gate_step(
                m, "sums_step", self.step, self.step.ends_window | self.step.initial
            )
            m.d.comb += [counts.step.eq(self.step), sums.step.eq(sums_step)]
        else:
            m.d.comb += counts.clear.eq(self.next_bin | self.clear)
            m.d.comb += sums.clear.eq(self.next_window | self.clear)
            self._drive_update(m, sums, below_clip)
        return m

    def _drive_update(self, m: Module, sums: wiring.Component, below_clip: Value) -> None:
        """Drive `delta` and the address of `update`, for the event at `sums.current`."""
        current, was_nonzero, is_nonzero = sums.current, [], []
        for index, channel in enumerate(self.update.channels):
            old_trit = self._quantise_channel(m, f"channel{index}_old", index, sums.old_value)
            was_nonzero.append(old_trit.any())
            is_nonzero.append(channel.word_select(current.column, 2).any())
        m.d.comb += [
            self.delta.eq(sum(is_nonzero) - sum(was_nonzero)),
            self.update.valid.eq(current.valid & below_clip),
        ]
        address_update(m, self._config, self.update, current)

    def _evaluate_basis(self, m: Module) -> list[Value]:
        """Return each basis polynomial's value in the open bin, by forward differences."""
        first_bin, values = Signal(init=1), []
        with m.If(self.next_bin):
            m.d.sync += first_bin.eq(self.next_window)
        advance = add_wire(m, "advance", self.next_bin & self.polynomial.enabled)
        for degree, bits in enumerate(value_bits(self._config)):
            initial = self.polynomial[f"differences{degree}"]
            difference = initial[degree]  # the highest order is constant
            for order in reversed(range(degree)):
                name = f"degree{degree}_difference{order}"
                stored = Signal(signed(bits), name=f"{name}_stored", reset_less=True)
                current = add_wire(m, name, Mux(first_bin, initial[order], stored))
                with m.If(advance):
                    m.d.sync += stored.eq(current + difference)
                difference = current
            values.append(difference)
        return values

    def _quantise_channel(self, m: Module, name: str, channel: int, sums: data.View) -> Value:
        """Return the trit of `channel`: a thresholded linear combination of a pixel's `sums`."""
        polynomial = self.polynomial
        terms = zip(polynomial.mix[channel], sums.shape(), strict=True)
        total = add_wire(
            m, f"{name}_sum", sum(factor * sums[field] for factor, (field, _) in terms)
        )
        trit = Cat(total >= polynomial.hi[channel], total < polynomial.lo[channel])
        return add_wire(m, f"{name}_trit", trit)
