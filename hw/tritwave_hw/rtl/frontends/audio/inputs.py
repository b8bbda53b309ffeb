"""The selection of one audio port, and the microphones' gain."""

from amaranth import Cat, Const, DomainRenamer, Module, Mux, ResetInserter, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.audio import SAMPLE_BITS

from ....config import Config
from ....target.audio import AUDIO_PORTS, MAX_GAIN, MICROPHONE_BITS, SLOW_PDM_CODE
from ...lib.bits import add_wire
from ...lib.saturation import add_saturated
from .clock import BIT_CLOCK, BitClock
from .i2s import I2sPort
from .pdm import PdmPort
from .stream import SAMPLE

MICROPHONE = "microphone"  # the clock domain of the bit clock and the I2S port
DECIMATOR = "decimator"  # that of the PDM port

INPUT_SETTINGS = data.StructLayout({"port": 2, "right": 1, "gain": 4, "half_period": 8})
_PORT_CLASSES: dict[str, type[I2sPort | PdmPort]] = {"i2s": I2sPort, "pdm": PdmPort}


def get_microphone_pins(config: Config) -> dict[str, wiring.Member]:
    return {name: Out(port.PINS) for name, port in _PORT_CLASSES.items() if name in config.ports}


class AudioInputs(wiring.Component):
    """The microphone ports and the PCM stream, of which `settings.port` selects one.

    The stream waits for `samples`. A microphone cannot, so its sample is then lost.

    i2s, pdm       : Out(PINS)  The pins of each microphone port in `config.ports`.
    pcm            : In(stream(SAMPLE))  The output of the port `stream`.
    settings       : In(INPUT_SETTINGS)
    settings_valid : Out(1)
    enable         : In(1)   The selected microphone's clock runs.
    clock_request  : In(1)   With `enable`: `clock` runs even if the stream is selected.
    flush          : In(1)   Resets the ports.
    clock          : Out(BIT_CLOCK)
    samples        : Out(stream)
    sample_lost    : Out(1)  Pulse.
    microphone_enable, decimator_enable : Out(1)  Of the domains `MICROPHONE` and `DECIMATOR`.
    """

    energy_block = "sensor port"

    def __init__(self, config: Config) -> None:
        self._config = config
        flags = "settings_valid", "sample_lost", "microphone_enable", "decimator_enable"
        super().__init__(
            {
                **get_microphone_pins(config),
                "pcm": In(stream.Signature(SAMPLE)),
                "settings": In(INPUT_SETTINGS),
                **dict.fromkeys(("enable", "clock_request", "flush"), In(1)),
                "clock": Out(BIT_CLOCK),
                "samples": Out(stream.Signature(signed(SAMPLE_BITS))),
                **dict.fromkeys(flags, Out(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, settings, samples = Module(), self.settings, self.samples
        is_selected: dict[str, Signal] = {
            name: add_wire(m, f"{name}_selected", settings.port == AUDIO_PORTS.index(name))
            for name in self._config.ports
        }
        is_slow_pdm, is_fast_pdm = Signal(), Signal()
        if "pdm" in is_selected:
            m.d.comb += [
                is_slow_pdm.eq(settings.port == SLOW_PDM_CODE),
                is_fast_pdm.eq(is_selected["pdm"]),
            ]
            is_selected["pdm"] = add_wire(m, "uses_pdm", is_slow_pdm | is_fast_pdm)
        uses_stream = is_selected.get("stream", Const(0))
        needs_clock = add_wire(m, "needs_clock", ~uses_stream | self.clock_request)
        m.submodules.bit_clock = DomainRenamer(MICROPHONE)(bit_clock := BitClock())
        word_valid, word = self._add_microphone_ports(m, is_selected)
        amplified = (word << settings.gain).shift_right(MICROPHONE_BITS - SAMPLE_BITS)
        sample = add_saturated(m, "microphone_sample", amplified, SAMPLE_BITS)
        has_port = Cat(is_selected.values()).any()
        clock_valid = settings.half_period.any() & ~(is_fast_pdm & settings.half_period[0])
        m.d.comb += [
            bit_clock.enable.eq(self.enable & needs_clock),
            bit_clock.half_period.eq(settings.half_period),
            bit_clock.double.eq(is_fast_pdm),
            self.clock.eq(bit_clock.clock),
            self.microphone_enable.eq(bit_clock.active),
            samples.valid.eq(Mux(uses_stream, self.pcm.valid, word_valid)),
            samples.payload.eq(Mux(uses_stream, self.pcm.payload.value, sample)),
            self.pcm.ready.eq(uses_stream & samples.ready),
            self.sample_lost.eq(self.enable & word_valid & ~samples.ready),
            self.settings_valid.eq(
                has_port & (clock_valid | ~needs_clock) & (settings.gain <= MAX_GAIN)
            ),
        ]
        return m

    def _add_microphone_ports(
        self, m: Module, is_selected: dict[str, Signal]
    ) -> tuple[Value, Value]:
        """Return the selected port's `valid` and `word`."""
        valid: Value = Const(0)
        word: Value = Const(0, signed(MICROPHONE_BITS))
        for name in get_microphone_pins(self._config):
            port = _PORT_CLASSES[name]()
            domain = DECIMATOR if isinstance(port, PdmPort) else MICROPHONE
            m.submodules[name] = DomainRenamer(domain)(ResetInserter(self.flush)(port))
            wiring.connect(m, wiring.flipped(getattr(self, name)), port.pins)
            m.d.comb += [port.enable.eq(is_selected[name]), port.right.eq(self.settings.right)]
            with m.If(is_selected[name]):
                m.d.comb += port.clock.eq(self.clock)
            if isinstance(port, PdmPort):
                m.d.comb += port.slow.eq(self.settings.port == SLOW_PDM_CODE)
                m.d.comb += self.decimator_enable.eq(port.active)
            valid, word = valid | port.valid, Mux(is_selected[name], port.word, word)
        return add_wire(m, "word_valid", valid), add_wire(m, "word", word)
