"""The batches and updates of a recipe on event clips."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .augment import Augmenter
from .baselines.float_model import FloatModel
from .batches import UNKNOWN, Batches, Clips
from .learner import Learner
from .model import Model
from .optimisers import Tensors
from .recipe import Recipe
from .stage_loop import StageLoop

_TEST_BATCHES = 4


class Loop(StageLoop[Learner]):
    model: Model | FloatModel

    def __init__(
        self,
        recipe: Recipe,
        model: Model | FloatModel,
        train: Clips,
        test: Clips,  # only for a logged curve, never for model selection
        seed: int,
        output_directory: Path,
        run: dict[str, Any],
        clip_probabilities: NDArray[np.float64] | None = None,  # of drawing each training clip
        transfer_clips: Clips = (),  # of the training-only classes
    ) -> None:
        network = model.network
        samples = sum(len(grids) - network.span + 1 for grids, _ in train)
        if recipe.stream:
            samples = sum(len(grids) for grids, _ in train) // network.input.stride
        steps = [recipe.steps(stage, samples) for stage in recipe.stages]
        super().__init__(model, steps, output_directory, run)
        self.recipe, self.train, self.test, self.seed = recipe, train, test, seed
        self.clip_probabilities, self.transfer_clips = clip_probabilities, transfer_clips
        any_polarity = not network.input.needs_polarity
        self.augmenter = Augmenter(recipe.augment, network.classes, any_polarity, network.input.fps)
        # Trits are exact in bfloat16, which is twice as fast where the processor has it.
        if self.gpu:
            has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
        self.dtype = torch.bfloat16 if has_bfloat16 else torch.float32

    def create_learner(self, index: int) -> Learner:
        stages = self.recipe.stages
        return Learner(self.model, stages[index], stages[index - 1] if index else None)

    def run_updates(self, learner: Learner, index: int, start: int) -> Iterator[Tensors]:
        recipe, stage, steps = self.recipe, learner.stage, self.steps[index]
        encoder = self.model.network.input
        batches = replace(
            self._create_test_batches(index),
            clips=self.train,
            input=replace(encoder, stride=recipe.train_stride or encoder.stride),
            seed=(self.seed, index + 1),
            augmenter=self.augmenter,
            flip_polarity=stage.flip_polarity,
            clip_probabilities=self.clip_probabilities,
            transfer_clips=self.transfer_clips,
            transfer_share=recipe.transfer.share if recipe.transfer else 0,
        )
        for step, batch in enumerate(self.load_batches(batches, range(start, steps)), start):
            metrics = learner.update(*self._load_batch(batches, batch), stage.epochs * step / steps)
            if step == steps - 1:
                # A short run may have skipped the last `freeze` entry.
                learner.freeze(stage.epochs)
            yield metrics

    def validate_model(self, index: int) -> dict[str, float]:
        if not self.test:
            return {}
        batches = self._create_test_batches(index)
        loaded = (self._load_batch(batches, batches[number]) for number in range(_TEST_BATCHES))
        is_correct = [
            (self.model(windows).logits.argmax(1) == labels)[labels != UNKNOWN]
            for windows, labels in loaded
        ]
        return {"test_accuracy": float(torch.cat(is_correct).float().mean())}

    def _create_test_batches(self, index: int) -> Batches:
        recipe, network = self.recipe, self.model.network
        windows = network.steps - (network.vectors - 1) * (recipe.stages[index].part == "cnn")
        return Batches(
            self.test, network.input, windows, recipe.batch, (self.seed,), stream=recipe.stream
        )

    def _load_batch(self, batches: Batches, batch: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        """Move a batch to the device, and return its windows and labels."""
        samples, labels = (tensor.to(self.device, non_blocking=True) for tensor in batch)
        return batches.unfold_windows(samples).to(self.dtype), labels
