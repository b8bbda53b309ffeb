"""Compiled forms of the two steps whose memory traffic dominates training on a CPU.

Each equals its PyTorch form in `kernels` or `block`, up to floating-point rounding.
"""

from typing import Any

import numpy as np
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

_TINY = np.float32(1e-20)  # a smaller state becomes zero, since denormal numbers are slow
_compile = njit(cache=True, fastmath=True, error_model="numpy")


def is_supported(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32


class StateSums(torch.autograd.Function):
    """A state-space layer's sums without rounding, for `x` of (batch, time, ..., channels)."""

    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor, decays: tuple[int, ...]) -> Tensor:
        inputs, rates = _to_array(x.flatten(2)), np.float32(0.5) ** np.array(decays, np.float32)
        tiled = _to_array(weights.T.repeat(1, inputs.shape[2] // len(weights)))
        context.arrays, context.channel_count = (inputs, tiled, rates), len(weights)
        z = torch.empty(x.shape)
        _run_states(inputs, tiled, rates, z.numpy().reshape(inputs.shape))
        return z

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        inputs, tiled, rates = context.arrays
        x_gradient, weight_gradient = torch.empty(inputs.shape), torch.zeros(tiled.shape)
        outputs = x_gradient.numpy(), weight_gradient.numpy()
        _reverse_states(_to_array(gradient.flatten(2)), inputs, tiled, rates, *outputs)
        weight_gradient = weight_gradient.view(len(rates), -1, context.channel_count).sum(1)
        return x_gradient.view(gradient.shape), weight_gradient.T, None


class NormalisedActivation(torch.autograd.Function):
    """Batch normalisation, a residual, clipping and optional rounding, over the last axis.

    Also returns the batch's mean and biased variance. Rounding passes the gradient through.
    """

    @staticmethod
    def forward(
        context: Any,
        z: Tensor,
        gain: Tensor,
        offset: Tensor,
        residual: Tensor | None,
        residual_slope: Tensor | None,
        limits: tuple[int, int],
        epsilon: float,
        rounds: bool,
    ) -> tuple[Tensor, Tensor, Tensor]:
        sums = _to_array(z.flatten(0, -2))
        mean, variance = _measure_columns(sums)
        scale = 1 / np.sqrt(variance + np.float32(epsilon))
        skip = sums if residual is None else _to_array(residual.flatten(0, -2))
        weight = np.float32(0 if residual_slope is None else residual_slope.item())
        terms = sums, mean, scale * _to_array(gain), _to_array(offset).copy(), skip, weight
        context.terms = *terms, *map(np.float32, limits)
        context.scale, context.has_residual = scale, residual is not None
        y = torch.empty(z.shape)
        arguments: tuple = *context.terms, rounds, y.numpy().reshape(sums.shape)
        _activate(*arguments)
        statistics = torch.from_numpy(mean), torch.from_numpy(variance)
        context.mark_non_differentiable(*statistics)
        return y, *statistics

    @staticmethod
    def backward(context: Any, gradient: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        sums, mean, slope, _offset, _skip, weight, *_limits = context.terms
        scale, masked = context.scale, torch.empty(sums.shape)
        arguments: tuple = _to_array(gradient.flatten(0, -2)), *context.terms, masked.numpy()
        total, moment, skip_moment = _mask_gradient(*arguments)
        z_gradient = torch.empty(sums.shape)
        projection = moment * scale**2 / len(sums)
        _project_gradient(
            masked.numpy(), sums, mean, slope, total / len(sums), projection, z_gradient.numpy()
        )
        skip_gradients = (
            (masked.mul_(float(weight)).view(gradient.shape), torch.tensor(skip_moment.sum()))
            if context.has_residual
            else (None, None)
        )
        affine_gradients = torch.from_numpy(moment * scale), torch.from_numpy(total)
        return z_gradient.view(gradient.shape), *affine_gradients, *skip_gradients, *[None] * 3


def _to_array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.detach().contiguous().numpy()


@_compile
def _run_states(x: NDArray, weights: NDArray, rates: NDArray, z: NDArray) -> None:
    for sample in range(len(x)):
        states = np.zeros_like(weights)
        for time in range(x.shape[1]):
            row, sums = x[sample, time], z[sample, time]
            sums[:] = 0
            for k in range(len(rates)):
                state, weight, rate = states[k], weights[k], rates[k]
                for c in range(len(row)):
                    value = _flush(state[c] + rate * (row[c] - state[c]))
                    state[c] = value
                    sums[c] += weight[c] * value


@_compile
def _reverse_states(
    gradient: NDArray,
    x: NDArray,
    weights: NDArray,
    rates: NDArray,
    x_gradient: NDArray,
    weight_gradient: NDArray,
) -> None:
    """The adjoint of a leaky integrator is the same integrator, backwards in time."""
    for sample in range(len(x)):
        states = np.zeros_like(weights)
        for time in range(x.shape[1] - 1, -1, -1):
            row, inputs, sums = gradient[sample, time], x[sample, time], x_gradient[sample, time]
            sums[:] = 0
            for k in range(len(rates)):
                state, weight, rate, total = states[k], weights[k], rates[k], weight_gradient[k]
                for c in range(len(row)):
                    state[c] = _flush(state[c] + rate * (row[c] - state[c]))
                for c in range(len(row)):
                    sums[c] += weight[c] * state[c]
                for c in range(len(row)):
                    total[c] += inputs[c] * state[c]


@_compile
def _flush(value: np.float32) -> np.float32:
    return value if abs(value) > _TINY else np.float32(0)


@_compile
def _measure_columns(z: NDArray) -> tuple[NDArray, NDArray]:
    mean, variance = np.zeros_like(z[0]), np.zeros_like(z[0])
    for row in range(len(z)):
        for c in range(len(mean)):
            mean[c] += z[row, c]
    mean /= np.float32(len(z))
    for row in range(len(z)):
        for c in range(len(mean)):
            variance[c] += (z[row, c] - mean[c]) * (z[row, c] - mean[c])
    return mean, variance / np.float32(len(z))


@_compile
def _activate(
    z: NDArray,
    mean: NDArray,
    slope: NDArray,
    offset: NDArray,
    skip: NDArray,
    weight: float,
    low: float,
    high: float,
    rounds: bool,
    y: NDArray,
) -> None:
    for row in range(len(z)):
        for c in range(len(mean)):
            value = (z[row, c] - mean[c]) * slope[c] + offset[c] + weight * skip[row, c]
            value = min(max(value, low), high)
            y[row, c] = np.rint(value) if rounds else value


@_compile
def _mask_gradient(
    gradient: NDArray,
    z: NDArray,
    mean: NDArray,
    slope: NDArray,
    offset: NDArray,
    skip: NDArray,
    weight: float,
    low: float,
    high: float,
    masked: NDArray,
) -> tuple[NDArray, NDArray, NDArray]:
    """Zero the gradient where the value is clipped. Return its sums times 1, z - mean and skip."""
    total, moment, skip_moment = np.zeros_like(mean), np.zeros_like(mean), np.zeros_like(mean)
    for row in range(len(z)):
        for c in range(len(mean)):
            value = (z[row, c] - mean[c]) * slope[c] + offset[c] + weight * skip[row, c]
            masked[row, c] = gradient[row, c] * np.float32((value > low) & (value < high))
        for c in range(len(mean)):
            total[c] += masked[row, c]
            moment[c] += masked[row, c] * (z[row, c] - mean[c])
            skip_moment[c] += masked[row, c] * skip[row, c]
    return total, moment, skip_moment


@_compile
def _project_gradient(
    masked: NDArray,
    z: NDArray,
    mean: NDArray,
    slope: NDArray,
    average: NDArray,
    projection: NDArray,
    result: NDArray,
) -> None:
    for row in range(len(z)):
        for c in range(len(mean)):
            centred = masked[row, c] - average[c] - (z[row, c] - mean[c]) * projection[c]
            result[row, c] = slope[c] * centred
