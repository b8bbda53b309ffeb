"""The synthesis head."""

from amaranth import Cat, DomainRenamer, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tritwave_sw.ir.audio import SAMPLE_BITS

from ....config import Config
from ....host.register_file import RegisterFile
from ....target.audio import get_settings_layout
from ...frontends.audio.front_end import AudioFrontEnd, get_synthesis_signature
from ...frontends.interface import FrontEnd
from ...lib.bits import add_wire
from ..classification import ClassificationHead
from .gains import GainRamp
from .mixer import BandMixer
from .output import I2sTransmitter, OutputFifo

MIXER = "mixer"  # the clock domain of the gains and the mixer
PLAYBACK = "playback"  # that of the output FIFO and the I2S transmitter

PCM_PINS = wiring.Signature({"tvalid": Out(1), "tready": In(1), "tdata": Out(SAMPLE_BITS)})


class SynthesisHead(ClassificationHead):
    """A classification head that also denoises, if the loaded network does.

    The scores of such a network are its codes. Ports beyond those of `ClassificationHead`:

    pcm            : Out(PCM_PINS)  AXI4-Stream. Back-pressure stalls the front end.
    speaker        : Out(PINS)      The same samples on I2S.
    use_speaker    : In(1)          Selects `speaker` instead of `pcm`.
    underrun       : Out(1)         As in `I2sTransmitter`.
    audio_settings : In(layout)     The front end's settings.
    link           : In(synthesis)
    mixer_enable, playback_enable : Out(1)  Of the domains `MIXER` and `PLAYBACK`.
    """

    def _get_members(self) -> dict[str, wiring.Member]:
        return super()._get_members() | {
            "use_speaker": In(1),
            "audio_settings": In(get_settings_layout(self._config)),
            "link": In(get_synthesis_signature(self._config)),
            **dict.fromkeys(("underrun", "mixer_enable", "playback_enable"), Out(1)),
        }

    @staticmethod
    def get_output_pins(config: Config) -> dict[str, wiring.Member]:
        pins = {"pcm": Out(PCM_PINS), "speaker": Out(I2sTransmitter.PINS)}
        return ClassificationHead.get_output_pins(config) | pins

    def get_clock_enables(self) -> dict[str, Value]:
        return {MIXER: self.mixer_enable, PLAYBACK: self.playback_enable}

    def bind_registers(self, m: Module, registers: RegisterFile) -> None:
        super().bind_registers(m, registers)
        with m.If(self.audio_settings.synthesise):  # every hop needs its gains
            m.d.comb += self.settings.skip_idle.eq(0)
        m.d.comb += [
            self.use_speaker.eq(registers.audio_input.value.speaker),
            registers.pending.hw_write_data.underrun.eq(self.underrun),
        ]

    def bind_frontend(self, m: Module, frontend: FrontEnd) -> None:
        assert isinstance(frontend, AudioFrontEnd)
        wiring.connect(m, frontend.synthesis, self.link)
        m.d.comb += self.audio_settings.eq(frontend.settings)

    def elaborate(self, platform: object) -> Module:
        m, config = super().elaborate(platform), self._config
        link, settings = self.link, self.audio_settings
        ramp, mixer = GainRamp(config), BandMixer(config)
        fifo, transmitter = OutputFifo(config), I2sTransmitter()
        blocks = {
            "ramp": (ramp, MIXER),
            "mixer": (mixer, MIXER),
            "output_fifo": (fifo, PLAYBACK),
            "transmitter": (transmitter, PLAYBACK),
        }
        for name, (block, domain) in blocks.items():
            m.submodules[name] = DomainRenamer(domain)(ResetInserter(link.flush)(block))
        wiring.connect(m, wiring.flipped(self.speaker), transmitter.pins)

        has_codes = Signal()
        code_valid = add_wire(m, "code_valid", self.score.valid & settings.synthesise)
        with m.If(code_valid | link.hop_start):
            m.d[MIXER] += has_codes.eq(code_valid & self.score.last)
        with m.If(link.enable):
            m.d.comb += [ramp.band.eq(link.band), mixer.band.eq(link.band)]
        with m.If(link.clock_request):
            m.d.comb += transmitter.clock.eq(link.clock)
        hop_start = add_wire(m, "hop_start", link.hop_start & settings.synthesise)
        is_mixing = link.enable & has_codes
        playback_requests = Cat(fifo.active, transmitter.clock.fall, hop_start, link.flush)
        m.d.comb += [
            ramp.code.valid.eq(code_valid),
            ramp.code.index.eq(self.score.index),
            ramp.code.value.eq(self.score.value),
            ramp.ramp_shift.eq(settings.ramp_shift),
            mixer.gain.eq(ramp.gain),
            mixer.fraction_bits.eq(settings.fraction_bits),
            fifo.input.eq(mixer.output),
            fifo.output.ready.eq(Mux(self.use_speaker, transmitter.samples.ready, self.pcm.tready)),
            transmitter.start.eq(hop_start),
            transmitter.samples.valid.eq(fifo.output.valid),
            transmitter.samples.payload.eq(fifo.output.payload),
            self.pcm.tvalid.eq(fifo.output.valid & ~self.use_speaker),
            self.pcm.tdata.eq(fifo.output.payload),
            self.underrun.eq(transmitter.underrun),
            link.ready.eq(has_codes & fifo.has_room),
            link.busy.eq(mixer.busy),
            link.clock_request.eq(self.use_speaker & settings.synthesise),
            self.mixer_enable.eq(Cat(code_valid, link.hop_start, is_mixing, link.flush).any()),
            self.playback_enable.eq(playback_requests.any()),
        ]
        return m
