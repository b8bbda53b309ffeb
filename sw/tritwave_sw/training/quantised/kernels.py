"""The sums of the quantised operators in PyTorch, in parallel over time.

Tensors are (batch, time, rows, columns, channels). Each kernel returns the last `step_count` steps.
"""

from collections.abc import Callable
from functools import lru_cache
from math import ceil, isqrt, prod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...ir.operators import Layer
from ...ir.quantised import (
    STATE_FRACTION_BITS,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from .cpu_kernels import StateSums, is_supported

_CHUNK_STEPS = 40  # of a state-space layer's sequence, unless it is very long


def select_last_steps(x: Tensor, step_count: int) -> Tensor:
    """Unlike a slice, this adds nothing to the backward pass if `x` has `step_count` steps."""
    return x if x.shape[1] <= step_count else x[:, -step_count:]


def _compute_conv2d_sums(
    x: Tensor, weights: Tensor, layer: QuantisedConv2d, step_count: int
) -> Tensor:
    x = select_last_steps(x, step_count)
    if weights.shape[2:] == layer.stride == (1, 1) and not layer.depthwise:
        z = x @ weights.flatten(1).T.contiguous()
        if layer.upsample == 1 and layer.pool == (1, 1):
            return z
        z = _upsample(z.flatten(0, 1).permute(0, 3, 1, 2), layer)
    else:
        images = _upsample(x.flatten(0, 1).permute(0, 3, 1, 2), layer)
        (top, bottom), (left, right) = layer.pads
        if (top, left) != (bottom, right):
            images = F.pad(images, (0, right - left, 0, bottom - top))
        groups = len(weights) if layer.depthwise else 1
        z = F.conv2d(images, weights, None, layer.stride, (top, left), 1, groups)
    if layer.pool != (1, 1):
        is_maximum = layer.pooling == "max"
        z = (
            F.max_pool2d(z, layer.pool)
            if is_maximum
            else F.avg_pool2d(z, layer.pool, divisor_override=1)
        )
    return z.permute(0, 2, 3, 1).unflatten(0, x.shape[:2])


def _upsample(images: Tensor, layer: QuantisedConv2d) -> Tensor:
    return images if layer.upsample == 1 else F.interpolate(images, scale_factor=layer.upsample)


def _compute_streaming_sums(
    x: Tensor, weights: Tensor, layer: StreamingConv, step_count: int
) -> Tensor:
    x = select_last_steps(x, step_count + layer.delay)
    if padding := step_count + layer.delay - x.shape[1]:
        x = F.pad(x, (0, 0, 0, 0, 0, 0, padding, 0))
    if layer.depthwise and layer.dilation > 1:  # which the convolution computes slowly on a CPU
        starts = enumerate(range(0, layer.delay + 1, layer.dilation))
        z = x.new_zeros(())
        for tap, start in starts:
            z = z.addcmul(x[:, start : start + step_count], weights[:, 0, tap].contiguous())
        return z
    images, groups = x.flatten(2, 3).permute(0, 3, 1, 2), len(weights) if layer.depthwise else 1
    z = F.conv2d(images, weights[..., None], dilation=(layer.dilation, 1), groups=groups)
    return z.permute(0, 2, 3, 1).unflatten(2, x.shape[2:4])


def _convolve_states(x: Tensor, weights: Tensor, layer: StateSpace, step_count: int) -> Tensor:
    """Convolve with the impulse response of the recurrence without its rounding.

    Each chunk of steps is a matrix product, plus the decay of the states at the chunk's start.
    """
    if is_supported(x):
        return select_last_steps(StateSums.apply(x, weights, layer.decays), step_count).contiguous()
    length = x.shape[1]
    chunk_count = ceil(length / max(_CHUNK_STEPS, isqrt(length)))
    chunk_length = ceil(length / chunk_count)
    if padding := chunk_count * chunk_length - length:
        x = F.pad(x, (0, 0, 0, 0, 0, 0, padding, 0))
    responses, transfers, decays = (
        each.to(x) for each in _compute_chunk_matrices(layer.decays, chunk_length, chunk_count)
    )
    sequences = _Transpose.apply(x.movedim(1, 3).reshape(-1, len(weights)))
    chunks = sequences.view(len(weights), -1, chunk_length)
    z = chunks @ torch.tensordot(weights, responses, 1)
    if chunk_count > 1:
        increments = responses[..., -1] @ chunks.flatten(0, 1).T
        states = increments.unflatten(1, (-1, chunk_count)) @ transfers
        states = states.view(len(responses), *chunks.shape[:2]).transpose(0, 1).contiguous()
        z = z.baddbmm(states.mT, weights[..., None] * decays)
    z = _Transpose.apply(z.flatten(1)).view(len(x), *x.shape[2:4], -1, len(weights))
    return select_last_steps(z.movedim(3, 1), step_count).contiguous()


class _Transpose(torch.autograd.Function):
    """A matrix transpose whose result and gradient are contiguous, as fast products need."""

    @staticmethod
    def forward(_context: Any, matrix: Tensor) -> Tensor:
        return matrix.T.clone(memory_format=torch.contiguous_format)

    @staticmethod
    def backward(_context: Any, gradient: Tensor) -> Tensor:
        return gradient.T.contiguous()


@lru_cache(64)
def _compute_chunk_matrices(
    decays: tuple[int, ...], chunk_length: int, chunk_count: int
) -> tuple[Tensor, ...]:
    """Return three tensors whose first axis is the state.

    They map a chunk's input steps to its states, each chunk's final state from zero to the initial
    states of the later chunks, and an initial state to the states within its chunk.
    """
    rates = 0.5 ** torch.tensor(decays, dtype=torch.float64).view(-1, 1, 1)
    steps, chunks = torch.arange(chunk_length), torch.arange(chunk_count)
    matrices = (
        (rates * (1 - rates) ** (steps - steps[:, None])).triu(),
        ((1 - rates) ** (chunk_length * (chunks - chunks[:, None] - 1))).triu(1),
        (1 - rates[:, 0]) ** (steps + 1),
    )
    # Denormal products are slow on a CPU.
    return tuple(each.masked_fill(each < 1e-9, 0).float() for each in matrices)


@torch.no_grad()
def run_recurrence(x: Tensor, weights: Tensor, layer: StateSpace, step_count: int) -> Tensor:
    """Return a state-space layer's exact sums for integers `x` and `weights`."""
    rates = x.new_tensor([0.5**decay for decay in layer.decays]).view(-1, 1, 1, 1, 1)
    state_weights = weights.T.contiguous()[:, None, None, None] / (1 << STATE_FRACTION_BITS)
    state, sums = x.new_zeros(()), []
    for target in (x * (1 << STATE_FRACTION_BITS)).unbind(1):
        change = (target - state) * rates
        state = state + change.abs().ceil().copysign(change)
        sums.append((state * state_weights).sum(0))
    return torch.stack(sums[-step_count:], 1).floor()


def _compute_classifier_sums(
    x: Tensor, weights: Tensor, layer: QuantisedClassifier, step_count: int
) -> Tensor:
    x = select_last_steps(x, step_count)
    if weights[0].numel() < prod(x.shape[2:]):
        x = x.sum((2, 3))
    return x.flatten(2) @ weights.permute(0, 2, 3, 1).flatten(1).T


KERNELS: dict[type[Layer], Callable[[Tensor, Tensor, Any, int], Tensor]] = {
    QuantisedConv2d: _compute_conv2d_sums,
    StreamingConv: _compute_streaming_sums,
    StateSpace: _convolve_states,
    QuantisedClassifier: _compute_classifier_sums,
}
