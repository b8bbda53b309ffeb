"""The filter bank, which time-multiplexes one cascade of sections over the bands."""

from amaranth import Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....target.audio import (
    SECTION,
    SETTINGS_ROW_COUNT,
    TAP,
    count_audio_rows,
    count_band_rows,
    get_settings_layout,
)
from ...cells.ram import Ram
from ...engine.rams import get_ram_depth
from ...lib.bits import add_register, add_wire, build_mux
from .ring import get_ring_port_signature
from .section import Section, get_signal_layout, get_state_layout


def get_band_layout(config: Config) -> data.StructLayout:
    """Return the layout of the bank's output.

    `start` is a pulse at least two cycles before the band's first `y`. `weight` is valid from the
    cycle after it. `index`, `is_last` and `is_first_hop` hold until the consumer has finished.
    """
    return data.StructLayout(
        {
            **dict.fromkeys(("start", "is_last", "is_first_hop"), 1),
            "index": range(config.bands),
            "weight": TAP["weight"].shape if config.synthesis else 0,
            "y": get_signal_layout(config),
        }
    )


def get_row_write_layout(config: Config) -> data.StructLayout:
    index = range(count_audio_rows(config))
    return data.StructLayout({"valid": 1, "index": index, "data": SECTION.size})


class FilterBank(wiring.Component):
    """A pass filters one hop, band after band, at one sample a cycle.

    A band's coefficients and states stay in registers for the whole hop, so each is read from RAM
    once a hop and not once a sample. `count_pass_cycles` bounds a pass.

    settings      : In(layout)
    row           : In(row_write)  A row of the image, while no pass is in progress.
    start         : In(1)   Pulse: start a pass.
    is_synthesis  : In(1)   During a pass: use the taps and the second set of states.
    is_first_hop  : In(1)   During a pass: all states start at zero.
    ring          : Out(ring_port)
    band          : Out(band)
    consumer_busy : In(1)   From the cycle after `band.y.last`: delays the next band.
    done          : Out(1)  Pulse: the pass has ended.
    """

    energy_block = "filter bank"

    def __init__(self, config: Config) -> None:
        self._config = config
        controls = "start", "is_synthesis", "is_first_hop", "consumer_busy"
        super().__init__(
            {
                "settings": In(get_settings_layout(config)),
                "row": In(get_row_write_layout(config)),
                **dict.fromkeys(controls, In(1)),
                "ring": Out(get_ring_port_signature(config)),
                "band": Out(get_band_layout(config)),
                "done": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, settings = Module(), self._config, self.settings
        ring, band = self.ring, self.band
        row_count, state_count = count_band_rows(config), config.bands * config.sections
        rows = self._add_ram(m, "rows", count_audio_rows(config), SECTION.size)
        state_depth = state_count * (1 + config.synthesis)
        states = self._add_ram(m, "states", state_depth, get_state_layout(config).size)
        row_address, state_address = Signal.like(rows.read_address), Signal(range(state_depth))
        step = Signal(range(row_count + 1))  # counts a band's rows, and then its stored states
        sample_count = Signal.like(settings.hop, name="sample_count")
        is_loading, is_last_sample = Signal(), Signal()
        step_address = add_wire(m, "step_address", state_address + step)
        sections = self._add_sections(m, rows.read_data, states.read_data, is_loading, step)
        m.d.sync += [
            sections[0].x.valid.eq(ring.read & ring.grant),
            sections[0].x.last.eq(is_last_sample),
        ]
        m.d.comb += [
            rows.write_enable.eq(self.row.valid),
            rows.write_address.eq(self.row.index),
            rows.write_data.eq(self.row.data),
            rows.read_address.eq(row_address),
            states.read_address.eq(step_address),
            states.write_address.eq(step_address),
            is_last_sample.eq(ring.read & (sample_count == settings.hop)),
            band.is_last.eq(band.index == settings.last_band),
            band.is_first_hop.eq(self.is_first_hop),
            band.y.eq(sections[-1].y),
        ]
        if config.synthesis:  # the band's last row is still at the RAM's output
            tap = data.View(TAP, rows.read_data[: TAP.size])
            m.d.comb += [
                ring.offset.eq(Mux(self.is_synthesis, tap.offset, settings.delay)),
                band.weight.eq(add_register(m, "sync", "weight", tap.weight, band.start)),
            ]

        with m.FSM():
            with m.State("IDLE"), m.If(self.start):
                first_state = Mux(self.is_synthesis, state_count, 0)
                m.d.sync += [band.index.eq(0), state_address.eq(first_state)]
                m.d.sync += row_address.eq(SETTINGS_ROW_COUNT)
                m.next = "LOAD"
            with m.State("LOAD"):
                m.d.comb += is_loading.eq(1)
                with m.If(step == row_count):
                    m.d.comb += [ring.seek.eq(1), band.start.eq(1)]
                    m.d.sync += [step.eq(0), sample_count.eq(1)]
                    m.next = "FILTER"
                with m.Else():
                    m.d.comb += rows.read_enable.eq(1)
                    m.d.comb += states.read_enable.eq(~self.is_first_hop & (step < config.sections))
                    m.d.sync += [step.eq(step + 1), row_address.eq(row_address + 1)]
            with m.State("FILTER"):
                m.d.comb += ring.read.eq(1)
                with m.If(ring.grant):
                    m.d.sync += sample_count.eq(sample_count + 1)
                    with m.If(is_last_sample):
                        m.next = "DRAIN"
            with m.State("DRAIN"), m.If(band.y.last):
                m.next = "STORE"
            with m.State("STORE"):
                stored_state = build_mux(step, [each.state.as_value() for each in sections])
                m.d.comb += [states.write_enable.eq(1), states.write_data.eq(stored_state)]
                m.d.sync += step.eq(step + 1)
                with m.If(step == config.sections - 1):
                    m.d.sync += [step.eq(0), state_address.eq(step_address + 1)]
                    m.next = "WAIT"
            with m.State("WAIT"), m.If(~self.consumer_busy):
                m.d.comb += self.done.eq(band.is_last)
                with m.If(band.is_last):
                    m.next = "IDLE"
                with m.Else():
                    m.d.sync += band.index.eq(band.index + 1)
                    m.next = "LOAD"
        return m

    def _add_ram(self, m: Module, name: str, word_count: int, width: int) -> Ram:
        depth, port_count = get_ram_depth(self._config, word_count), self._config.ram_ports
        m.submodules[name] = ram = Ram(depth, width, write="sync", read="sync", ports=port_count)
        return ram

    def _add_sections(
        self, m: Module, row: Signal, state: Signal, is_loading: Signal, step: Signal
    ) -> list[Section]:
        """Add the cascade. Each section loads its `row` and `state` one step after their read."""
        sections = [Section(self._config) for _ in range(self._config.sections)]
        loaded_state = add_wire(m, "loaded_state", Mux(self.is_first_hop, 0, state))
        for index, section in enumerate(sections):
            m.submodules[f"section{index}"] = section
            m.d.comb += [
                section.load.eq(is_loading & (step == index + 1)),
                section.coefficients.eq(row),
                section.loaded_state.eq(loaded_state),
            ]
            if index:
                m.d.comb += section.x.eq(sections[index - 1].y)
        m.d.comb += sections[0].x.value.eq(self.ring.sample << self.settings.fraction_bits)
        return sections
