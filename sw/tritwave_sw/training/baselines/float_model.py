"""A float TENN in PyTorch: trained on complete sequences, and run as a stream."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from ...ir.polynomial import CountInput
from ...ir.schema import decode_keys, drop_nulls, encode_nested
from ...support.settings import convert_table
from ..block import Block
from ..model import ModelOutput, apply_over_time
from ..recipe import Stage
from ..schemas import KEY_TABLES
from ..weights import Weights
from .float_network import FORMAT, GROUPS, FloatNetwork, FloatTopology
from .polynomial_conv import Mode, PolynomialConv, Stepper

_UNIT_FPS = 100  # counts are scaled to events per 10 ms, so `fps` can change after training
_CHUNK_BINS = 8  # time bins per streaming step; a small chunk fits the CPU cache


class _Conv(nn.Module):
    """A convolution without bias. Its weights are stored as a matrix, as Muon requires."""

    def __init__(self, inputs: int, outputs: int, size: int = 1, groups: int = 1) -> None:
        super().__init__()
        self.size, self.groups = size, groups
        self.matrix = nn.Parameter(torch.empty(outputs, inputs // groups * size**2))
        nn.init.kaiming_uniform_(self.matrix, 5**0.5)

    def forward(self, x: Tensor) -> Tensor:
        weights = self.matrix.unflatten(1, (-1, self.size, self.size))
        geometry = 1 + (self.size > 1), self.size // 2, 1, self.groups
        if self.groups == 1:
            return F.conv2d(x, weights, None, *geometry)
        with torch.autocast(x.device.type, enabled=False):  # on a CPU, faster than bfloat16
            return F.conv2d(x.float(), weights, None, *geometry).to(x.dtype)


class _GroupNorm(nn.GroupNorm):
    def forward(self, x: Tensor) -> Tensor:
        # The backward pass is slow in channels-last format with few channels.
        return super().forward(x.contiguous()).contiguous(memory_format=torch.channels_last)


class _Block(nn.Module):
    """A temporal convolution, then a spatial one with stride 2. Group norms are per step."""

    def __init__(self, network: FloatNetwork, index: int) -> None:
        super().__init__()
        topology = network.topology
        inputs = topology.blocks[index - 1][1] if index else network.input.shape[0]
        hidden_channels, outputs = topology.blocks[index]
        kernel = network.taps, topology.degree, topology.family
        self.skip = None
        if index < topology.full:
            self.temporal = PolynomialConv(inputs, hidden_channels, *kernel)
            self.mix = nn.Sequential(_GroupNorm(GROUPS, hidden_channels))
            spatial: list[nn.Module] = [_Conv(hidden_channels, outputs, 3)]
        else:
            self.temporal = PolynomialConv(inputs, inputs, *kernel, groups=inputs)
            self.mix = nn.Sequential(
                _GroupNorm(1 if inputs % GROUPS else GROUPS, inputs),
                nn.ReLU(),
                _Conv(inputs, hidden_channels),
                _GroupNorm(GROUPS, hidden_channels),
            )
            self.skip = nn.Conv2d(inputs, hidden_channels, 1)
            depthwise = _Conv(hidden_channels, hidden_channels, 3, groups=hidden_channels)
            spatial = [
                depthwise,
                nn.BatchNorm2d(hidden_channels),
                nn.ReLU(),
                _Conv(hidden_channels, outputs),
            ]
        self.spatial = nn.Sequential(*spatial, nn.BatchNorm2d(outputs), nn.ReLU())

    def forward(self, x: Tensor, samples: int, stepper: Stepper | None = None) -> Tensor:
        y = apply_over_time(stepper or self.temporal, x, samples)
        if not len(y):
            return y
        y = self.mix(y)
        if self.skip:
            steps = len(y) // samples
            y = y + self.skip(apply_over_time(lambda x: x[:, :, -steps:], x, samples))
        return self.spatial(y.relu())


class FloatModel(nn.Module):
    """Has the training interface of `Model`, and `evaluate` accepts it as a network."""

    # It has no ternary parts.
    blocks: tuple[Block, ...] = ()
    weights: tuple[Weights, ...] = ()

    def __init__(self, network: FloatNetwork) -> None:
        super().__init__()
        self.network, topology = network, network.topology
        self.input, self.classes, self.span = network.input, network.classes, network.span
        self.body = nn.ModuleList(_Block(network, index) for index in range(len(topology.blocks)))
        self.head = nn.Sequential(
            nn.Linear(topology.blocks[-1][1], topology.hidden),
            nn.ReLU(),
            nn.Linear(topology.hidden, len(network.classes)),
        )

    @property
    def hidden(self) -> list[nn.Parameter]:
        return [matrix for matrix in self.body.parameters() if matrix.ndim == 2]

    def configure(self, stage: Stage) -> None:
        """Every parameter is trainable in every stage."""

    def forward(self, bins: Tensor) -> ModelOutput:
        """`bins` is (samples, bins, 2, rows, columns), with one output per bin from `span` on."""
        logits = self._compute_logits(bins, [None] * len(self.body))
        return ModelOutput([], logits[:, None], logits, logits)

    @torch.no_grad()
    def stream(
        self, frames: Iterable[NDArray], mode: Mode = "buffer", chunk: int = 1
    ) -> Iterator[Tensor]:
        """Yield the logits of each bin from `span` on, reading `chunk` bins at a time."""
        self.eval()
        steppers = [
            block.temporal.create_stepper(mode) for block in self.body if isinstance(block, _Block)
        ]
        frames = iter(frames)
        while bins := list(islice(frames, chunk)):
            yield from self._compute_logits(torch.tensor(np.stack(bins))[None].float(), steppers)

    def winners(self, frames: Iterable[NDArray]) -> Iterator[int]:
        return (int(logits.argmax()) for logits in self.stream(frames, chunk=_CHUNK_BINS))

    def _compute_logits(self, bins: Tensor, steppers: Iterable[Stepper | None]) -> Tensor:
        x = bins.flatten(0, 1).contiguous(memory_format=torch.channels_last)
        x = x * (self.input.fps / _UNIT_FPS)
        with torch.autocast(x.device.type, torch.bfloat16, x.dtype == torch.bfloat16):
            for block, stepper in zip(self.body, steppers, strict=True):
                if not len(x := block(x, len(bins), stepper)):
                    return x.new_empty(0, len(self.classes))
        return self.head(x.mean((2, 3), dtype=torch.float32))


def save_float(model: FloatModel, path: Path) -> None:
    FORMAT.save(path, encode_nested(model.network, KEY_TABLES), model.state_dict())


def load_float(path: Path, fps: int | None = None) -> FloatModel:
    """With `fps`, the kernels are discretised at that rate instead of the stored one."""
    with FORMAT.open_file(path, drop_nulls) as (header, state):
        values = decode_keys(header, KEY_TABLES[FloatNetwork])
        values["input"] = decode_keys(values["input"], KEY_TABLES[CountInput])
        values["topology"] = decode_keys(values["topology"], KEY_TABLES[FloatTopology])
        network = convert_table(FloatNetwork, values, "its header")
        if fps is not None:
            network = replace(network, input=replace(network.input, fps=fps))
        model = FloatModel(network)
        model.load_state_dict(state)
    return model.eval()
