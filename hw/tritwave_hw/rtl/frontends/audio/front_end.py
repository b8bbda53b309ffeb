"""The front end for microphones and PCM audio."""

from amaranth import Cat, DomainRenamer, Module, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ....host.register_file import RegisterFile
from ....target.audio import SETTINGS_ROW_COUNT, get_settings_layout
from ....target.records import WORD_BITS
from ...domains import STORE
from ...lib.bits import add_wire
from ..interface import FrontEnd, NetworkInput
from ..sensor.stream import StreamPort
from ..tensor_buffer import TensorBuffer
from .bank import FilterBank, get_band_layout, get_row_write_layout
from .clock import BIT_CLOCK
from .inputs import DECIMATOR, INPUT_SETTINGS, MICROPHONE, AudioInputs, get_microphone_pins
from .levels import LEVEL, LevelMeter
from .ring import SampleRing
from .stream import SAMPLE, PcmPort

BANK = "bank"  # the clock domain of the sample ring, the filter bank and the level meter
TENSOR = "tensor"  # that of the tensor buffer


def get_synthesis_signature(config: Config) -> wiring.Signature:
    """Return the front end's side of the link to the synthesis head. It is in the domain `BANK`.

    flush         : Out(1)  The core is stopping, or has stopped with work left.
    hop_start     : Out(1)  Pulse: a hop's analysis starts.
    ready         : In(1)   The hop's gains are complete, and the output has room for a hop.
    enable        : Out(1)  `band` belongs to a synthesis pass.
    band          : Out(band)
    busy          : In(1)   As `consumer_busy` of `FilterBank`.
    clock_request : In(1)   `clock` must run.
    clock         : Out(BIT_CLOCK)
    """
    return wiring.Signature(
        {
            **dict.fromkeys(("flush", "hop_start", "enable"), Out(1)),
            **dict.fromkeys(("ready", "busy", "clock_request"), In(1)),
            "band": Out(get_band_layout(config)),
            "clock": Out(BIT_CLOCK),
        }
    )


class AudioFrontEnd(FrontEnd):
    """Converts each hop of samples to a tensor of band levels.

    A hop's analysis starts when the engine is idle, and its synthesis after its inference. Samples
    arrive in the ring meanwhile. A stop discards them. Ports beyond those of `FrontEnd`:

    i2s, pdm       : Out(PINS)  The microphone ports in `config.ports`.
    level          : Out(struct)  With `config.trace`: each `value`, with its `band` and `valid`.
    frame_tick     : Out(1)  Pulse: a frame's levels are complete.
    event_taken    : Out(1)  Pulse: a sample enters the ring.
    sample_lost    : Out(1)  Pulse: a microphone's sample found the ring full.
    input_settings : In(INPUT_SETTINGS)
    settings       : In(layout)     The image's settings.
    row            : In(row_write)  The image's other rows.
    can_start      : In(1)   The image is loaded, and the mode suits it.
    synthesis      : Out(synthesis)
    <domain>_enable : Out(1)  For each domain of `get_clock_enables`.
    """

    energy_block = "frame buffer"
    EVENT_LAYOUT = SAMPLE
    DOMAINS = MICROPHONE, DECIMATOR, BANK, TENSOR

    def _get_members(self) -> dict[str, wiring.Member]:
        return {
            "sample_lost": Out(1),
            "input_settings": In(INPUT_SETTINGS),
            "settings": In(get_settings_layout(self._config)),
            "row": In(get_row_write_layout(self._config)),
            "can_start": In(1),
            "synthesis": Out(get_synthesis_signature(self._config)),
            **{f"{domain}_enable": Out(1) for domain in self.DOMAINS},
        }

    @staticmethod
    def get_source_pins(config: Config) -> dict[str, wiring.Member]:
        return {"stream": Out(StreamPort.PINS)} if "stream" in config.ports else {}

    @staticmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        pins = {"frame_tick": Out(1), "event_taken": Out(1), **get_microphone_pins(config)}
        level = {"valid": Out(1), "band": Out(config.bands.bit_length()), "value": Out(LEVEL)}
        return pins | ({"level": Out(wiring.Signature(level))} if config.trace else {})

    @staticmethod
    def create_source(config: Config) -> wiring.Component | None:
        return PcmPort() if "stream" in config.ports else None

    def get_clock_enables(self) -> dict[str, Value]:
        domains = [
            name for name in self.DOMAINS if name != DECIMATOR or "pdm" in self._config.ports
        ]
        return {domain: getattr(self, f"{domain}_enable") for domain in domains}

    def bind_registers(self, m: Module, registers: RegisterFile, write_protect: Value) -> None:
        flags, port = registers.pending.hw_write_data, registers.audio_input
        m.d.comb += [
            port.write_protect.eq(write_protect),
            *(self.input_settings[name].eq(port.value[name]) for name, _ in INPUT_SETTINGS),
            flags.window.eq(self.tensor.valid),
            flags.overrun.eq(self.sample_lost),
            registers.audio_lost.hw_write_data.eq(self.sample_lost),
            registers.counters_events.hw_write_data.eq(self.event_taken),
            registers.counters_frames.hw_write_data.eq(self.frame_tick),
        ]

    def bind_network(self, m: Module, registers: RegisterFile, network: NetworkInput) -> Value:
        settings = Signal.like(self.settings, name="audio_settings")
        for index in range(SETTINGS_ROW_COUNT):
            with m.If(network.row_valid & (network.row_index == index)):
                word = settings.as_value()[index * WORD_BITS :][:WORD_BITS]
                m.d[STORE] += word.eq(network.row)
        infer = registers.settings_mode.value.infer
        m.d.comb += [
            self.settings.eq(settings),
            self.row.valid.eq(network.row_valid),
            self.row.index.eq(network.row_index),
            self.row.data.eq(network.row),
            self.can_start.eq(network.loaded & (infer | ~settings.synthesise.any())),
        ]
        return network.loaded

    def elaborate(self, platform: object) -> Module:
        m, config, settings = Module(), self._config, self.settings
        link, tensor = self.synthesis, self.tensor
        inputs, ring, bank = AudioInputs(config), SampleRing(config), FilterBank(config)
        meter, buffer = LevelMeter(config), TensorBuffer(config)
        m.submodules.inputs = inputs
        m.submodules.buffer = DomainRenamer(TENSOR)(buffer)
        blocks: dict[str, wiring.Component] = {"ring": ring, "bank": bank, "meter": meter}
        for name, block in blocks.items():
            m.submodules[name] = DomainRenamer(BANK)(ResetInserter(link.flush)(block))
            m.d.comb += block.settings.eq(settings)
        wiring.connect(m, wiring.flipped(self.events), inputs.pcm)
        wiring.connect(m, inputs.samples, ring.samples)
        wiring.connect(m, bank.ring, ring.port)
        wiring.connect(m, wiring.flipped(tensor.frames), buffer.frames)
        for name in get_microphone_pins(config):
            wiring.connect(m, wiring.flipped(getattr(self, name)), getattr(inputs, name))

        # After a stop, all blocks are held in reset until the bit clock has ended its last pulse.
        was_running = Signal()
        m.d[MICROPHONE] += was_running.eq(self.running)
        is_working = self._add_sequencer(m, ring, bank, meter)
        fits_ring = settings.hop.any() & (settings.delay + settings.hop <= config.sample_words)
        register_updates = self.sample_lost | (self.event_taken if config.counters else 0)
        m.d.comb += [
            link.flush.eq(~self.running & (was_running | inputs.microphone_enable)),
            inputs.settings.eq(self.input_settings),
            inputs.enable.eq(self.running & ring.initialised),
            inputs.flush.eq(link.flush),
            inputs.clock_request.eq(link.clock_request),
            ring.enable.eq(self.running),
            bank.row.eq(self.row),
            bank.is_synthesis.eq(link.enable),
            bank.consumer_busy.eq(meter.busy | link.busy),
            meter.enable.eq(~link.enable),
            meter.band.eq(bank.band),
            link.band.eq(bank.band),
            link.clock.eq(inputs.clock),
            buffer.write.valid.eq(meter.valid),
            buffer.write.channel.eq(bank.band.index),
            buffer.write.value.eq(meter.level),
            self.frame_tick.eq(tensor.valid),
            self.event_taken.eq(ring.samples.valid & ring.samples.ready),
            self.sample_lost.eq(inputs.sample_lost),
            self.settings_valid.eq(self.can_start & inputs.settings_valid & fits_ring),
            self.busy.eq(link.flush),
            self.active_enable.eq(register_updates),
            self.microphone_enable.eq(inputs.microphone_enable | (was_running != self.running)),
            self.decimator_enable.eq(inputs.decimator_enable | link.flush),
            self.bank_enable.eq(Cat(is_working, ring.writing, self.row.valid, link.flush).any()),
            self.tensor_enable.eq(meter.valid | buffer.reading),
        ]
        if config.trace:
            with m.If(meter.valid):
                m.d.comb += [self.level.valid.eq(1), self.level.band.eq(bank.band.index)]
                m.d.comb += self.level.value.eq(meter.level)
        return m

    def _add_sequencer(
        self, m: Module, ring: SampleRing, bank: FilterBank, meter: LevelMeter
    ) -> Value:
        """Order each hop's passes, and return whether the domain `BANK` must run for them."""
        link, tensor, is_idle = self.synthesis, self.tensor, Signal()
        has_states = Signal()
        m.d.comb += bank.is_first_hop.eq(~has_states)

        def end_hop() -> None:
            m.d.comb += ring.consume.eq(1)
            m.d[BANK] += has_states.eq(1)
            m.next = "IDLE"

        with m.FSM(domain=BANK):
            with m.State("IDLE"):
                with m.If(ring.hop_valid & tensor.ready & self.running):
                    m.d.comb += [bank.start.eq(1), link.hop_start.eq(1)]
                    m.next = "ANALYSE"
                with m.Else():
                    m.d.comb += is_idle.eq(1)
            with m.State("ANALYSE"):
                with m.If(link.flush):
                    m.next = "IDLE"
                with m.Elif(bank.done):
                    m.d[BANK] += tensor.activity.eq(meter.activity)
                    m.next = "ANNOUNCE"
            with m.State("ANNOUNCE"):  # the engine has been idle since the analysis started
                m.d.comb += tensor.valid.eq(1)
                with m.If(self.settings.synthesise.any() & ~link.flush):
                    m.next = "INFER" if self._config.synthesis else "IDLE"
                with m.Else():
                    end_hop()
            if self._config.synthesis:
                with m.State("INFER"):
                    m.d.comb += [link.enable.eq(1), is_idle.eq(~link.ready)]
                    with m.If(link.flush):
                        m.next = "IDLE"
                    with m.Elif(link.ready):
                        m.d.comb += bank.start.eq(1)
                        m.next = "SYNTHESISE"
                with m.State("SYNTHESISE"):
                    m.d.comb += link.enable.eq(1)
                    with m.If(bank.done | link.flush):
                        end_hop()
        with m.If(link.flush):
            m.d[BANK] += has_states.eq(0)
        return add_wire(m, "is_working", ~is_idle)
