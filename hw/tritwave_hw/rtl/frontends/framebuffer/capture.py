"""The frame encoder: the last event at each grid pixel, and 2 x 2 downsampling."""

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.frame_settings import get_settings_layout
from ....target.geometry import TILE
from ...domains import MAIN
from ...lib.bits import add_register, add_wire, build_mux
from .activity import get_delta_shape
from .addressing import get_request_layout
from .host_tile import get_host_row_layout
from .pixel_store import PixelStore
from .ring import ROW_BITS, address_update, get_update_layout, place_in_row
from .sweep import SweptRam, get_step_layout

BLOCK = data.ArrayLayout(2, 4)  # the last event's trit at each grid pixel of a 2 x 2 block


def _get_event_members(config: Config) -> dict[str, wiring.Member]:
    return {
        "settings": In(get_settings_layout(config)),
        "request": In(get_request_layout(config)),
        "block_index": In(2),
        "on": In(1),
    }


class Capture(wiring.Component):
    """Accepts one event per cycle. One cycle later, it updates the open frame if a trit changes.

    settings    : In(settings)       Downsampling and its thresholds.
    request     : In(request)        The event's pixel in the frame.
    block_index : In(2)              Its raster index in that pixel's block; 0 without downsampling.
    on          : In(1)              Its polarity.
    clear       : In(1)              Clears the stored events, after this cycle's update.
    update      : Out(update)        The write of the new trit. All zero unless it has changed.
    delta       : Out(signed)        The update's change in the number of non-zero trits.
    busy        : Out(1)             `update` and `delta` belong to an event.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **_get_event_members(config),
                "clear": In(1),
                "update": Out(get_update_layout(config)),
                "delta": Out(get_delta_shape(config)),
                "busy": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, accept = Module(), self._config, self.request.valid
        m.submodules.store = store = PixelStore(config, BLOCK, "capture")
        current_index = add_register(m, MAIN, "current_index", self.block_index, accept)
        current_on = add_register(m, MAIN, "current_on", self.on, accept)
        event_trit = add_wire(m, "event_trit", Cat(current_on, ~current_on))
        for index, old_event in enumerate(store.old_value):
            m.d.comb += store.new_value[index].eq(
                Mux(current_index == index, event_trit, old_event)
            )
        old_trit = _downsample_block(m, "old", self.settings, store.old_value)
        trits = [
            _downsample_block(m, f"pixel{x}", self.settings, block)
            for x, block in enumerate(store.new_word)
        ]
        current, update = store.current, self.update
        new_trit = add_wire(m, "new_trit", build_mux(current.column, trits))
        row = place_in_row(m, config, "row", Cat(trits), current.column)
        m.d.comb += [
            store.request.eq(self.request),
            store.clear.eq(self.clear),
            self.busy.eq(current.valid),
            update.valid.eq(current.valid & (old_trit != new_trit)),
        ]
        with m.If(update.valid):
            address_update(m, config, update, current)
            m.d.comb += update.pixels.eq(
                Cat(Mux(current.position.row == y, row, 0) for y in range(TILE))
            )
            m.d.comb += self.delta.eq(new_trit.any() - old_trit.any())
        return m


class SweptCapture(wiring.Component):
    """Stores one event per cycle with a masked write. A sweep then downsamples the whole frame.

    settings, request, block_index, on : As in `Capture`.
    host_row : In(host_row)  A row of a tile from the host, which replaces that row's events.
    step     : In(step)      The sweep's step.
    row      : Out(8)        With `step.write`: the trits of the row `step.position`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **_get_event_members(config),
                "host_row": In(get_host_row_layout(config)),
                "step": In(get_step_layout(config)),
                "row": Out(ROW_BITS),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, request, host_row = Module(), self._config, self.request, self.host_row
        # Without a sensor port, only the host's trits are stored.
        block = BLOCK if config.ports else data.ArrayLayout(2, 1)
        m.submodules.ram = ram = SweptRam(config, block, lanes=block.length)
        m.d.comb += ram.step.eq(self.step)
        if config.ports:
            m.d.comb += [
                ram.position.eq(request.position),
                ram.write_enable.eq(request.valid << Cat(self.block_index, request.column)),
                ram.write_data.eq(Cat(self.on, ~self.on).replicate(TILE * block.length)),
            ]
        if config.host_tiles:
            with m.If(host_row.valid):
                # Four equal trits downsample to that trit with any thresholds.
                blocks = Cat(trit.replicate(block.length) for trit in host_row.trits)
                m.d.comb += [ram.position.eq(host_row.position), ram.write_data.eq(blocks)]
                m.d.comb += ram.write_enable.eq(-1)
        trits = Cat(
            _downsample_block(m, f"pixel{x}", self.settings, events) if config.ports else events
            for x, events in enumerate(ram.read_data)
        )
        m.d.comb += self.row.eq(trits)
        return m


def _downsample_block(m: Module, name: str, settings: data.View, block: data.View) -> Value:
    """Return the thresholded sum of a 2 x 2 block or, without downsampling, `block[0]`."""
    level = Const(0b1111, 8)  # the sum plus 4, as a thermometer code
    for index, (on, off) in enumerate(block):
        next_level = Mux(on, Cat(1, level), Mux(off, level[1:], level))
        level = add_wire(m, f"{name}_level{index}", next_level[:8])
    # The thresholds are 1 to 4, so their low two bits are 0 for 4.
    plus = add_wire(m, f"{name}_plus", build_mux(settings.on_sum[:2], [level[7], *level[4:7]]))
    minus = add_wire(
        m, f"{name}_minus", ~build_mux(settings.off_sum[:2], [level[0], *level[3:0:-1]])
    )
    return add_wire(m, f"{name}_trit", Mux(settings.downsample, Cat(plus, minus), block[0]))
