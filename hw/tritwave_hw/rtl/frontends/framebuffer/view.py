"""The transform from sensor coordinates to the capture grid."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import count_grid_bits, get_settings_layout
from ...lib.bits import add_wire
from ...lib.layouts import EVENT, EventKind


class ViewTransform(wiring.Component):
    """Crops, flips, bins and offsets one event per cycle, with a latency of one cycle.

    settings : In(settings)     The region of interest and the grid size.
    valid    : In(1)            `event` is valid.
    event    : In(EVENT)        An event in sensor coordinates.
    pixel    : Out(layout)      The event in grid coordinates. They hold until the next one.
    ignored  : Out(1)           Pulse: the event is outside the crop or the grid.

    A `LOST` event produces neither `pixel` nor `ignored`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        coordinates = {"x": range(2 * config.width), "y": range(2 * config.height)}
        super().__init__(
            {
                "settings": In(get_settings_layout(config)),
                "valid": In(1),
                "event": In(EVENT),
                "pixel": Out(data.StructLayout({"valid": 1, **coordinates, "on": 1})),
                "ignored": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, settings, event = Module(), self.settings, self.event
        x, x_inside = self._map_axis(m, "x", settings.left, settings.width, settings.grid_width)
        y, y_inside = self._map_axis(m, "y", settings.top, settings.height, settings.grid_height)
        is_pixel = add_wire(m, "is_pixel", event.kind == EventKind.PIXEL)
        accept = add_wire(m, "accept", self.valid & is_pixel & x_inside & y_inside)
        m.d.sync += [
            self.pixel.valid.eq(accept),
            self.ignored.eq(self.valid & ~accept & (event.kind != EventKind.LOST)),
        ]
        with m.If(accept):
            m.d.sync += [self.pixel.x.eq(x), self.pixel.y.eq(y), self.pixel.on.eq(event.on)]
        return m

    def _map_axis(
        self, m: Module, axis: str, crop_start: Value, crop_size: Value, grid_size: Value
    ) -> tuple[Signal, Signal]:
        """Return the grid coordinate on `axis`, and whether it is inside the crop and the grid."""
        settings, position = self.settings, self.event[axis]
        sensor_bits, grid_bits = self._config.sensor_bits, count_grid_bits(self._config)
        # The carries of the distances to both edges replace comparators. Only `position` is
        # inverted, because an FPGA's carry chain needs another LUT for each inverted operand.
        inverted = add_wire(m, f"{axis}_from_start_n", ~position[:sensor_bits] + crop_start)
        to_end = crop_size + Cat(inverted[:-1], 1, 1)
        to_end = add_wire(m, f"{axis}_to_end", to_end[: sensor_bits + 2])
        outside_crop = Cat(position[sensor_bits:], inverted[-1], to_end[-1]).any()
        flipped = Mux(settings[f"flip_{axis}"], to_end[: sensor_bits + 1], ~inverted[:-1])
        binned = add_wire(
            m, f"{axis}_binned", add_wire(m, f"{axis}_flipped", flipped) >> settings.shift
        )
        on_grid = add_wire(m, f"{axis}_on_grid", binned[:grid_bits] + settings[f"offset_{axis}"])
        inside = ~outside_crop & ~binned[grid_bits:].any() & (on_grid < grid_size)
        return on_grid, add_wire(m, f"{axis}_inside", inside)
