"""The `settings` table of a recipe whose task is `keywords`."""

from dataclasses import dataclass, field

from ...errors import InputError
from ...ir.audio import AudioInput, design_mel_bands
from ...network import MAX_VOTES
from ..topology import require_within
from .analysers import OVERSAMPLING
from .augment import SpeechAugment
from .sampler import Mixture, Pulse


@dataclass(frozen=True)
class FilterBankSettings:
    """The arguments of `design_mel_bands`, and the hop."""

    band_count: int = 32
    section_count: int = 2
    low_hz: float = 100
    high_hz: float = 7000
    overlap: float = 1.0
    hop: int = 480

    def __post_init__(self) -> None:
        require_within(self, hop=(80, 1024))
        if self.hop % OVERSAMPLING:
            raise InputError(f"`hop` must be a multiple of {OVERSAMPLING}, not {self.hop}")
        self.design_encoder()

    def design_encoder(self) -> AudioInput:
        bands = design_mel_bands(
            self.band_count, self.section_count, self.low_hz, self.high_hz, self.overlap
        )
        return AudioInput(bands, self.hop)


@dataclass(frozen=True)
class BaselineSettings:
    """A depthwise-separable CNN on MFCCs."""

    channels: int = 64
    blocks: int = 4
    coefficients: int = 10

    def __post_init__(self) -> None:
        require_within(self, channels=(1, 1024), blocks=(1, 16), coefficients=(4, 40))


@dataclass(frozen=True)
class KeywordSettings:
    words: tuple[str, ...] = ()  # by default, every class of the data
    # Glob patterns under the data directory:
    noise: tuple[str, ...] = ()  # sounds without speech, besides `_background_noise_`
    speech: tuple[str, ...] = ()  # running speech, which trains the class `unknown`
    filter_bank: FilterBankSettings = field(default_factory=FilterBankSettings)
    augment: SpeechAugment = field(default_factory=SpeechAugment)
    mixture: Mixture = field(default_factory=Mixture)
    stream_frames: int = 150  # of one training sample
    pulse: Pulse = field(default_factory=Pulse)
    votes: int = 5
    silence_penalty: int = 0  # subtracted from the folded network's score of silence
    baseline: BaselineSettings | None = None  # in place of the recipe's `layers`

    def __post_init__(self) -> None:
        require_within(self, stream_frames=(50, 10_000), votes=(1, MAX_VOTES))
        require_within(self, silence_penalty=(-255, 255))

    @property
    def source_directories(self) -> set[str]:
        """The data directory's subdirectories that hold `noise` or `speech`, and no word."""
        return {pattern.partition("/")[0] for pattern in self.noise + self.speech} - {*self.words}
