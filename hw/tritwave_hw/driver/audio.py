"""The settings that start an audio core."""

from dataclasses import dataclass

from tritwave_sw.errors import InputError
from tritwave_sw.ir.validation import require, require_integer

from ..config import Config
from ..host.register_map import registers
from ..target.audio import (
    AUDIO_PORTS,
    DEFAULT_GAIN,
    MAX_GAIN,
    SLOW_PDM_CODE,
    get_clock_step_hz,
    get_half_period,
)


@dataclass(frozen=True)
class AudioMode:
    port: str  # "i2s", "pdm" or "stream"
    clock_hz: int | None = None  # of `clk`; a microphone and `speaker` need it
    gain: int = DEFAULT_GAIN  # of a microphone, in steps of 6 dB
    right: bool = False  # the microphone is wired as the right channel
    slow_pdm: bool = False  # the PDM clock is 1.024 MHz, and not 2.048 MHz
    speaker: bool = False  # a denoiser's output is on the I2S pins, and not on the stream `pcm`
    votes: int | None = None  # the majority filter's length; None for the network's, 0 for no vote


def get_audio_words(config: Config, mode: AudioMode) -> dict[str, int]:
    """Return the value of each settings register, by name."""
    require(config.frontend == "audio", f'the core has frontend = "{config.frontend}", not "audio"')
    if mode.port not in config.ports:
        raise InputError(
            f"the core has no {mode.port} port: add it to `ports`, which is {list(config.ports)}"
        )
    require_integer("gain", mode.gain, 0, MAX_GAIN)
    require(config.synthesis or not mode.speaker, "speaker needs a core with synthesis = true")
    fields = {"port": AUDIO_PORTS.index(mode.port), "right": mode.right, "gain": mode.gain}
    if mode.port != "stream" or mode.speaker:
        require(mode.clock_hz is not None, "a microphone port and speaker need clock_hz")
        step_hz = get_clock_step_hz(mode.port, mode.slow_pdm)
        fields["half_period"] = get_half_period(mode.clock_hz or 0, step_hz)
    if mode.port == "pdm" and mode.slow_pdm:
        fields["port"] = SLOW_PDM_CODE
    if mode.speaker:
        fields["speaker"] = 1
    voting = {"votes": mode.votes or 0, "no_vote": mode.votes == 0}
    register_map = registers(config)
    return {
        "settings_mode": register_map["settings_mode"].pack({"infer": 1, **voting}),
        "audio_input": register_map["audio_input"].pack(fields),
    }
