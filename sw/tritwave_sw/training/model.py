"""The trainable form of a `Network`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError
from ..network import Layer, Network, Thresholded
from .block import Block
from .motion import MotionHead
from .operators import get_kernel
from .recipe import Stage, Transfer
from .transfer import TransferHead
from .weights import Weights


@dataclass(frozen=True)
class ModelOutput:
    """One row for each inference: each sample has one, or many if it is a longer stream."""

    maps: list[Tensor]  # of each 2-D layer, for every window
    window_logits: Tensor  # (rows, windows, classes), from the training-only classifier
    scores: Tensor | None  # (rows, classes): the raw sums. None if only the CNN is trained
    logits: Tensor
    # With training-only classes, `window_logits` includes them, and these two are set.
    embeddings: Tensor | None = None  # (rows, channels). None if only the CNN is trained
    transfer_logits: Tensor | None = None  # (alternatives, rows, training-only classes)

    @property
    def joint_logits(self) -> Tensor:
        """The logits of all classes, shaped (alternatives, rows, classes)."""
        if self.transfer_logits is None:
            return self.logits[None]
        logits = self.logits.expand(len(self.transfer_logits), -1, -1)
        return torch.cat([logits, self.transfer_logits], -1)


def apply_over_time(layer: Callable[[Tensor], Tensor], maps: Tensor, samples: int) -> Tensor:
    """Apply a layer of (samples, channels, steps, pixels) to those samples' maps, with no copy."""
    _, channels, rows, columns = maps.shape
    x = maps.movedim(1, -1).reshape(samples, -1, rows * columns, channels)
    x = layer(x.movedim(-1, 1)).movedim(1, -1)
    return x.reshape(samples * x.shape[1], rows, columns, x.shape[-1]).movedim(-1, 1)


class Model(nn.Module):
    """Randomly initialised weights with the topology and the `quiet` layers of `network`."""

    def __init__(
        self, network: Network, transfer: Transfer | None = None, predicts_motion: bool = False
    ) -> None:
        super().__init__()
        self.network = network
        self.blocks = [_create_block(layer) for layer in network.layers[:-1]]
        self._classifier_kernel = get_kernel(network.layers[-1])
        depth = min(len(network.spatial), len(self.blocks))
        self.cnn, self.tcn = nn.ModuleList(self.blocks[:depth]), nn.ModuleList(self.blocks[depth:])
        shape = network.layers[-1].weights.shape
        self.classifier = Weights(shape)
        # Used only in the loss: a positive factor does not change the predicted class.
        self.log_gain = nn.Parameter(torch.tensor(-math.log(math.prod(shape[1:])) / 2))
        features = network.shapes[depth - 1][1] if depth else network.input.shape
        self.window_classifier = nn.Linear(math.prod(features), shape[0])
        self.transfer = TransferHead(network, transfer, math.prod(features)) if transfer else None
        self.motion = MotionHead(math.prod(features)) if predicts_motion else None
        self.cnn_only = False

    @property
    def weights(self) -> list[Weights]:
        return [*(block.weights for block in self.blocks), self.classifier]

    @property
    def hidden(self) -> list[nn.Parameter]:
        """The matrices to which a stage's `optimiser` and `decay` apply."""
        return [block.weights.latent for block in self.blocks]

    def forward(self, windows: Tensor) -> ModelOutput:
        """Windows are (samples, steps, frames, rows, columns)."""
        x = windows.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        maps = []
        for block in self.blocks[: len(self.cnn)]:
            is_stateless = block.layer.history_length is None
            x = block(x) if is_stateless else apply_over_time(block, x, len(windows))
            maps.append(x)
        x = x.flatten(1).float().unflatten(0, (len(windows), -1))
        window_logits = self.window_classifier(x)
        if self.transfer:
            window_logits = torch.cat([window_logits, self.transfer.window_classifier(x)], -1)
        vectors = 1 if self.cnn_only else self.network.vectors
        if x.shape[1] > vectors:  # In a stream, a row's class holds only for its newest window.
            window_logits = window_logits[:, vectors - 1 :].flatten(0, 1)[:, None]
            x = x.unfold(1, vectors, 1).flatten(0, 1).transpose(1, 2)
        if self.cnn_only:
            logits, others = window_logits[:, -1].tensor_split([len(self.network.classes)], 1)
            return ModelOutput(maps, window_logits, None, logits, None, others[None])
        x = x.transpose(1, 2)
        for block in self.blocks[len(self.cnn) :]:
            x = block(x)
        scores = self._classifier_kernel(x, self.classifier(), self.network.layers[-1])
        gain = self.log_gain.exp()
        output = ModelOutput(maps, window_logits, scores, scores * gain)
        if not self.transfer:
            return output
        hidden_output = x if self.tcn else x[..., -1]
        embeddings = hidden_output.reshape(len(x), *self.network.embedding_shape).sum(-1)
        transfer_logits = self.transfer(embeddings) * gain + self.transfer.log_prior
        return replace(output, embeddings=embeddings, transfer_logits=transfer_logits)

    def compute_motion_loss(self, windows: Tensor, output: ModelOutput) -> Tensor:
        """Return the loss of the motion head, on the newest window behind each last map."""
        assert self.motion is not None
        features = output.maps[-1].flatten(1).float()
        newest = windows[:, -(len(features) // len(windows)) :]
        return self.motion(features, newest.flatten(0, 1))

    def configure(self, stage: Stage) -> None:
        """Set the quantisation modes and the trainable parameters."""
        self.cnn_only = stage.part == "cnn"
        fixed_count = max(stage.fixed_layers or 0, len(self.cnn) if stage.part == "tcn" else 0)
        for index, block in enumerate(self.blocks):
            block.requires_grad_(index >= fixed_count)
        for weights in self.weights:
            weights.mode = stage.weights
        for block in self.blocks:
            block.ternary = stage.activations == "ternary"
            block.fixed_statistics = stage.statistics == "fixed" or not block.gamma.requires_grad
        for block in self.blocks[:1]:
            block.dead_zone = stage.dead_zone or 0

    @torch.no_grad()
    def adopt(self, source: Network, windows: Tensor) -> None:
        """Start from `network`'s own values, and from `source`'s scores for the classes it has.

        `windows` is a batch of the training data.
        """
        hooks = [block.register_forward_pre_hook(lambda b, x: b.adopt(*x)) for block in self.blocks]
        self.eval()(windows)
        for hook in hooks:
            hook.remove()
        for row, name in enumerate(self.network.classes):
            if name in source.built_in_classes:
                self.classifier.adopt(
                    source.layers[-1].weights[[source.classes.index(name)]], [row]
                )

    def fold(self) -> Network:
        """Return the integer network whose scores equal this model's."""
        weights = self.classifier().detach().cpu().numpy().astype(np.int8)
        classifier = replace(self.network.layers[-1], weights=weights)
        layers = *(block.fold() for block in self.blocks), classifier
        learning = self.transfer.fold() if self.transfer else self.network.stored_learning
        return replace(self.network, layers=layers, stored_learning=learning)


def _create_block(layer: Layer) -> Block:
    if not isinstance(layer, Thresholded):
        raise InputError(f"training needs thresholds in the hidden layer {type(layer).__name__}")
    return Block(layer)
