"""The training task `keywords`: a streaming quantised network, or its float baseline."""

import glob
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ...audio import SAMPLE_RATE
from ...audio.clip import TAIL_SAMPLES
from ...datasets.labelled import normalise_label
from ...datasets.speech import SILENCE, UNKNOWN, SpokenClip, open_speech_dataset
from ...errors import InputError
from ...evaluation.keywords import evaluate_keywords, find_true_classes, summarise_labels
from ...ir.quantised import Quantised
from ...network import Layer, Network, Rejection
from ..quantised.recipe import TaskRecipe
from ..quantised.staged import StagedModel
from ..quantised.task import TaskOptions, TrainingTask
from .analysers import OVERSAMPLING, Analyser, FilterBankAnalyser, MfccAnalyser
from .augment import Augmenter, select_rows
from .baseline import SeparableCnn
from .corpus import load_spectrograms, locate_word
from .loss import compute_pulse_loss
from .sampler import Sampler
from .settings import KeywordSettings

_PREDICTION_BATCH = 64
_MAX_CLIP_SECONDS = 3  # of a validation clip; a longer one is cut


class KeywordTask(TrainingTask):
    settings_class = KeywordSettings

    def __init__(self, recipe: TaskRecipe, options: TaskOptions) -> None:
        super().__init__(recipe, options)
        self.settings: KeywordSettings = recipe.settings
        if (directory := options.data_directory) is None:
            raise InputError("keyword training needs --data, such as Speech Commands' directory")
        self.directory = directory
        data = open_speech_dataset(directory, options.held_out, self.settings.source_directories)
        words = self.settings.words or data.words
        self.classes = (*words, UNKNOWN, SILENCE)
        if not words or len({*map(normalise_label, self.classes)}) < len(self.classes):
            raise InputError(f"the classes need a word, and must differ: {', '.join(self.classes)}")
        self.data = data.drop_optional_keywords(words)
        self.labels = [clip.get_class_index(self.classes) or 0 for clip in self.data.train]
        for label in sorted({*range(len(words))} - {*self.labels}):
            raise InputError(
                f"{directory}: no training clip of `{words[label]}`, which the recipe's "
                "`settings.words` lists; with `words = []`, every class of the data is a keyword"
            )
        for note in self.data.notes:
            options.warn(note)
        self.encoder = self.settings.filter_bank.design_encoder()
        self.output_count = len(self.classes)
        baseline = self.settings.baseline
        self.analyser: Analyser = (
            MfccAnalyser(baseline.coefficients) if baseline else FilterBankAnalyser(self.encoder)
        )

    def create_baseline(self) -> StagedModel | None:
        baseline = self.settings.baseline
        return SeparableCnn(baseline, self.output_count) if baseline else None

    def describe_data(self) -> Any:
        digest, sampler = hashlib.sha256(), self.sampler
        for group in (*sampler.keywords, *sampler.others):
            digest.update(np.array([(word.end, word.peak) for word in group]).tobytes())
        file_counts = [len(sampler.speech), *map(len, sampler.augmenter.noises)]
        return [self.classes, digest.hexdigest(), file_counts]

    @cached_property
    def sampler(self) -> Sampler:
        analyser, settings, clips = self.analyser, self.settings, self.data.train
        spectrograms = load_spectrograms(analyser, [clip.path for clip in clips])
        triples = [*zip(spectrograms, clips, self.labels, strict=True)]
        silence = self.output_count - 1
        words = [(locate_word(s, analyser.hop), c.word, i) for s, c, i in triples if i != silence]
        noises = [
            load_spectrograms(analyser, self.data.noise_paths),
            load_spectrograms(analyser, self._find_files(settings.noise)),
            [spectrogram for spectrogram, _, label in triples if label == silence],
        ]
        speech = load_spectrograms(analyser, self._find_files(settings.speech))
        augmenter = Augmenter(settings.augment, analyser, noises)
        return Sampler(analyser, augmenter, settings.mixture, words, speech, self.output_count)

    def draw_batch(self, rng: np.random.Generator) -> Sequence[Tensor]:
        settings, count = self.settings, self.recipe.batch
        arrays = (
            self.sampler.draw_clips(count, SAMPLE_RATE // self.analyser.hop, rng)
            if settings.baseline
            else self.sampler.draw_streams(count, settings.stream_frames, settings.pulse, rng)
        )
        return [*map(torch.from_numpy, arrays)]

    def compute_loss(self, model: StagedModel, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        if not self.settings.baseline:
            inputs, permitted, words = batch
            scores = _compute_frame_scores(model, inputs)
            return compute_pulse_loss(scores, permitted, words, self.settings.pulse)
        scores, labels = model(batch[0]), batch[1]
        return {
            "loss": F.cross_entropy(scores, labels, label_smoothing=0.05),
            "accuracy": (scores.argmax(1) == labels).float().mean(),
        }

    def validate_model(self, model: StagedModel) -> dict[str, float]:
        """Return the accuracy on the validation clips, and the mean of their classes' recalls."""
        if not (clips := self.data.validation):
            return {}
        true_classes = np.array(find_true_classes(self.classes, clips))
        is_correct = np.array(self.predict_labels(model, clips)) == true_classes
        recalls = [is_correct[true_classes == index].mean() for index in np.unique(true_classes)]
        return {"accuracy": float(is_correct.mean()), "recall": float(np.mean(recalls))}

    def predict_labels(self, model: StagedModel, clips: Sequence[SpokenClip]) -> list[int]:
        """Label `clips` in PyTorch. A streaming network's majority filter is approximated."""
        analyser, is_baseline = self.analyser, self.settings.baseline is not None
        spectrograms = load_spectrograms(analyser, [clip.path for clip in clips])
        frame_count = SAMPLE_RATE // analyser.hop
        if not is_baseline:
            longest = max(map(len, spectrograms)) // OVERSAMPLING
            frame_count = min(longest, _MAX_CLIP_SECONDS * frame_count)
            frame_count += TAIL_SAMPLES // analyser.hop
        positions, labels = np.arange(frame_count, dtype=float) * OVERSAMPLING, []
        for start in range(0, len(clips), _PREDICTION_BATCH):
            spectra = [select_rows(s, positions) for s in spectrograms[start:][:_PREDICTION_BATCH]]
            inputs = torch.from_numpy(analyser.encode_magnitudes(np.exp2(spectra))).to(model.device)
            if is_baseline:
                scores = model(inputs)
            else:
                winners = _compute_frame_scores(model, inputs).argmax(-1)
                scores = F.one_hot(winners, self.output_count).sum(1).float()
                scores[:, -1] = self.settings.votes / 2
            labels += scores.argmax(1).tolist()
        return labels

    def build_network(self, layers: tuple[Layer, ...]) -> Network:
        classifier = cast(Quantised, layers[-1])
        bias = classifier.bias.copy()
        bias[-1] -= self.settings.silence_penalty << classifier.shift
        layers = (*layers[:-1], replace(classifier, bias=bias))
        wake_classes = self.classes[:-2]
        rejection = Rejection(SILENCE, 0, votes=self.settings.votes, wake_classes=wake_classes)
        return Network(self.encoder, layers, self.classes, self.recipe.description, rejection)

    def evaluate_network(self, network: Network) -> dict[str, Any]:
        clips, description = self._select_final_clips()
        return {"data": description, **evaluate_keywords(network, clips)}

    def evaluate_model(self, model: StagedModel) -> dict[str, Any]:
        clips, description = self._select_final_clips()
        true_classes = find_true_classes(self.classes, clips)
        labels = self.predict_labels(model, clips)
        return {"data": description, **summarise_labels(self.classes, clips, true_classes, labels)}

    def _select_final_clips(self) -> tuple[Sequence[SpokenClip], str]:
        data = self.data
        clips, split = data.select_split("test" if data.test or data.validation else "train")
        return clips, f"{self.directory}, {split}"

    def _find_files(self, patterns: Sequence[str]) -> list[Path]:
        paths = []
        for pattern in patterns:
            if not (names := sorted(glob.glob(pattern, root_dir=self.directory, recursive=True))):
                self.options.warn(f"{self.directory} has no {pattern}: training goes without it")
            paths += [self.directory / name for name in names]
        return paths


def _compute_frame_scores(model: StagedModel, inputs: Tensor) -> Tensor:
    """Return (streams, frames, classes) for `inputs` of (streams, frames, bands)."""
    return model(inputs.mT[..., None, None]).mT
