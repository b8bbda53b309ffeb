"""The training task `denoising`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...datasets.audio_pairs import list_audio_files, open_pairs
from ...errors import InputError
from ...evaluation.speech_quality import evaluate_denoiser, require_measures
from ...ir.audio import AudioInput, design_mel_bands
from ...ir.denoising import MAX_CODE, MAX_DELAY
from ...ir.quantised import Quantised
from ...ir.synthesis_design import design_synthesis
from ...network import Layer, Network
from ..quantised.model import QuantisedModel
from ..quantised.recipe import TaskRecipe
from ..quantised.staged import StagedModel
from ..quantised.task import TaskOptions, TrainingTask
from ..quantised.topology import build_skeleton
from ..topology import require_within
from .corpus import load_corpus
from .loss import DenoisingLoss
from .mixing import Mixer, Mixing

_VALIDATION_MIXTURES = 64
_FRACTION_BITS = _LOG_BITS = 4
_LEVEL_LIMIT = 121  # five digits, for 91 dB
_LOWEST_OCTAVE = -1  # the lowest level is a mean magnitude of half a sample unit


@dataclass(frozen=True)
class DenoisingSettings:
    # The parameters of `design_mel_bands`.
    bands: int = 64
    sections: int = 3
    low_hz: float = 43
    high_hz: float = 7600
    overlap: float = 1.9
    corner_hz: float = 1400
    hop: int = 128
    delay: int = 288  # of the synthesis, in samples
    min_code: int = 16  # the gain floor is (min_code / 256)^2
    held_out: float = 2  # training speakers, or their share
    noise_directory: str = "noise"  # of further noise, if it exists in the data directory
    mixing: Mixing = field(default_factory=Mixing)
    # Relative to the disturbance.
    spectral_weight: float = 8
    intelligibility_weight: float = 3

    def __post_init__(self) -> None:
        require_within(self, delay=(0, MAX_DELAY), min_code=(0, MAX_CODE), held_out=(0, 1e6))
        require_within(self, spectral_weight=(0, 1e6), intelligibility_weight=(0, 1e6))

    def design_encoder(self) -> AudioInput:
        bands = design_mel_bands(
            self.bands, self.sections, self.low_hz, self.high_hz, self.overlap, self.corner_hz
        )
        octave = self.hop.bit_length() - 1 + _FRACTION_BITS + _LOWEST_OCTAVE
        offset = (octave << _LOG_BITS) + _LEVEL_LIMIT
        return AudioInput(
            bands, self.hop, _FRACTION_BITS, _LOG_BITS, offset, -_LEVEL_LIMIT, _LEVEL_LIMIT
        )


class DenoisingTask(TrainingTask):
    """Trains on remixed training pairs, and evaluates on the held-out speakers' pairs."""

    settings_class = DenoisingSettings

    def __init__(self, recipe: TaskRecipe, options: TaskOptions) -> None:
        super().__init__(recipe, options)
        self.settings: DenoisingSettings = recipe.settings
        self.encoder = self.settings.design_encoder()
        self.output_count = len(self.encoder.bands)
        self.denoising = design_synthesis(self.encoder, self.settings.delay)
        self.denoising.check_graph(
            build_skeleton(self.encoder, recipe.layers, self.output_count), ()
        )
        if (directory := options.data_directory) is None:
            raise InputError("denoising needs --data, with pairs of clean and noisy recordings")
        pairs = open_pairs(directory)
        if not pairs.train:
            raise InputError(f"{directory}: it has test pairs only")
        held_out = self.settings.held_out if options.held_out is None else options.held_out
        self.pairs = pairs.hold_out_speakers(held_out)
        self.noise_paths = list_audio_files(directory / self.settings.noise_directory)
        require_measures()
        self._loss = DenoisingLoss(self.encoder, self.denoising)

    @cached_property
    def _mixer(self) -> Mixer:
        corpus = load_corpus(self.encoder, self.pairs.train, self.noise_paths)
        return Mixer(self.encoder, corpus, self.settings.mixing)

    @cached_property
    def _validation_batch(self) -> Sequence[Tensor]:
        corpus = load_corpus(self.encoder, self.pairs.test, [])
        mixer = Mixer(self.encoder, corpus, self.settings.mixing)
        return _draw_tensors(mixer, _VALIDATION_MIXTURES, np.random.default_rng(0))

    def describe_data(self) -> Any:
        return [hashlib.sha256(c.sums).hexdigest() for c in vars(self._mixer.corpus).values()]

    def draw_batch(self, rng: np.random.Generator) -> Sequence[Tensor]:
        return _draw_tensors(self._mixer, self.recipe.batch, rng)

    def compute_loss(self, model: StagedModel, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        assert isinstance(model, QuantisedModel)  # this task has no baseline
        levels, clean, noisy = batch
        codes = model.compute_tensors(levels.transpose(1, 2)[..., None, None])[-1].flatten(2)
        # Below the floor, the gradient can still raise a code.
        codes = codes + (self.settings.min_code - codes.detach()).relu()
        terms = vars(self._loss.to(codes.device)(codes, clean, noisy))
        means = {name: values.mean() for name, values in terms.items()}
        loss = (
            means["disturbance"]
            + self.settings.spectral_weight * means["spectral"]
            + self.settings.intelligibility_weight * means["unintelligibility"]
        )
        return {"loss": loss, **means}

    def validate_model(self, model: StagedModel) -> dict[str, float]:
        if not self.pairs.test:
            return {}
        batch = [tensor.to(model.device) for tensor in self._validation_batch]
        return {name: float(value) for name, value in self.compute_loss(model, batch).items()}

    def build_network(self, layers: tuple[Layer, ...]) -> Network:
        last = layers[-1]
        assert isinstance(last, Quantised)
        layers = *layers[:-1], replace(last, low=min(self.settings.min_code, last.high))
        return Network(self.encoder, layers, (), self.recipe.description, task=self.denoising)

    def evaluate_network(self, network: Network) -> dict[str, Any]:
        split = "held-out speakers" if self.pairs.test else "training speakers"
        evaluation = evaluate_denoiser(network, self.pairs.test or self.pairs.train)
        return {"split": split, **evaluation.to_json()}


def _draw_tensors(mixer: Mixer, count: int, rng: np.random.Generator) -> Sequence[Tensor]:
    return [torch.from_numpy(array) for array in vars(mixer.draw_mixtures(count, rng)).values()]
