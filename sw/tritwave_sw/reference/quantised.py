"""The golden model of the quantised operators, vectorised over clips and windows.

Inside this module, arrays are (clips, windows, rows, columns, channels).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..ir.graph import Graph, Node
from ..ir.operators import Layer
from ..ir.quantised import (
    GRAPH_INPUT,
    STATE_FRACTION_BITS,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from ..ir.registry import get_handler
from ..ir.tensors import Layout, Sums

_CHUNK_VALUES = 1 << 21  # the size of the largest array in `compute_outputs`
_CHUNK_CLIPS = 256


@dataclass
class _Context:
    """A node's weights and state."""

    weights: NDArray  # floats, which BLAS multiplies far faster than NumPy does integers
    state: NDArray | None = None  # None is all zeros


class Executor:
    """Runs a graph of quantised operators, and keeps its state between calls."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._contexts = [_Context(_convert_weights(node)) for node in graph.nodes]

    def reset_state(self) -> None:
        for context in self._contexts:
            context.state = None

    def run_windows(self, inputs: NDArray, skipped: NDArray | None = None) -> list[Sums]:
        """Return each layer's outputs for the next windows.

        `inputs` is (clips, windows, channels, rows, columns), and outputs have the same first two
        axes. Where the boolean (clips, windows) `skipped` is true, outputs and state become zero.
        """
        if skipped is not None and not skipped.any():
            skipped = None
        tensors = {GRAPH_INPUT: inputs.transpose(0, 1, 3, 4, 2)}
        outputs = []
        for index, node in enumerate(self._graph.nodes):
            layer: Any = node.operator
            kernel = get_handler(KERNELS, layer, "the golden model")
            sums = kernel(tensors[node.source], layer, self._contexts[index], skipped)
            values = sums.astype(np.int64) * layer.multiplier + layer.bias
            if node.residual_source is not None:
                values += tensors[node.residual_source] * np.int64(layer.residual_multiplier)
            values >>= layer.shift
            tensors[index] = output = values.clip(layer.low, layer.high).astype(np.int32)
            if skipped is not None:
                output[skipped] = 0
            is_map = node.output.layout is Layout.MAP
            outputs.append(output.transpose(0, 1, 4, 2, 3) if is_map else output)
        return outputs


def compute_outputs(graph: Graph, inputs: NDArray, skipped: NDArray | None = None) -> Sums:
    """Return the last layer's outputs from zero state, with the arguments of `run_windows`.

    Clips and windows are processed in chunks, so that the working memory is bounded.
    """
    clip_count, window_count = inputs.shape[:2]
    window_size = max(node.operator.count_working_values(node.input.shape) for node in graph.nodes)
    state_size = max(node.state_size for node in graph.nodes)
    clip_step = max(min(_CHUNK_VALUES // (window_size + state_size), _CHUNK_CLIPS, clip_count), 1)
    window_step = max(_CHUNK_VALUES // (window_size * clip_step), 1)
    outputs = np.empty((clip_count, window_count, *graph.output.shape), np.int32)
    executor = Executor(graph)
    for clip in range(0, clip_count, clip_step):
        executor.reset_state()
        for window in range(0, window_count, window_step):
            chunk = np.s_[clip : clip + clip_step, window : window + window_step]
            chunk_skipped = None if skipped is None else skipped[chunk]
            outputs[chunk] = executor.run_windows(inputs[chunk], chunk_skipped)[-1]
    return outputs


def _convert_weights(node: Node) -> NDArray:
    """Return (outputs, kernel axes, inputs), as floats whose mantissa holds every partial sum."""
    low, high = node.sum_range
    dtype = np.float32 if max(-low, high) <= 1 << 24 else np.float64
    return np.moveaxis(node.operator.weights, 1, -1).astype(dtype, order="C")


def _contract(patches: NDArray, weights: NDArray, depthwise: bool) -> NDArray:
    """Return the sums for `patches` that end in (kernel axes, inputs)."""
    if depthwise:
        positions = np.ndindex(weights.shape[1:-1])
        return reduce(np.add, (patches[..., *k, :] * weights[:, *k, 0] for k in positions))
    rows = patches.reshape(-1, weights[0].size)
    sums = rows @ weights.reshape(len(weights), -1).T
    return sums.reshape(*patches.shape[: 1 - weights.ndim], -1)


def _compute_conv2d_sums(
    x: NDArray, layer: QuantisedConv2d, context: _Context, _skipped: NDArray | None
) -> NDArray:
    x = x.astype(context.weights.dtype)
    if layer.upsample > 1:
        x = x.repeat(layer.upsample, 2).repeat(layer.upsample, 3)
    if layer.weights.shape[2:] == (1, 1):
        patches = x[:, :, :, :, None, None]
    else:
        x = np.pad(x, [(0, 0), (0, 0), *layer.pads, (0, 0)])
        patches = np.moveaxis(sliding_window_view(x, layer.weights.shape[2:], (2, 3)), 4, -1)
    patches = patches[:, :, :: layer.stride[0], :: layer.stride[1]]
    z = _contract(patches, context.weights, layer.depthwise)
    rows, columns = layer.pool
    z = z[:, :, : z.shape[2] // rows * rows, : z.shape[3] // columns * columns]
    members = (z[:, :, r::rows, c::columns] for r in range(rows) for c in range(columns))
    return reduce(np.maximum if layer.pooling == "max" else np.add, members)


def _compute_streaming_sums(
    x: NDArray, layer: StreamingConv, context: _Context, skipped: NDArray | None
) -> NDArray:
    """z[t] = sum of w[k] * x[t - (taps - 1 - k) * dilation]. The state is the last inputs."""
    window_count, delay, dtype = x.shape[1], layer.delay, context.weights.dtype
    if context.state is None:
        context.state = np.zeros((len(x), delay, *x.shape[2:]), dtype)
    sequence = np.concatenate([context.state, x], 1, dtype=dtype)
    indices = np.arange(window_count)[:, None] + np.arange(0, delay + 1, layer.dilation)
    patches = sequence[:, indices]
    context.state = sequence[:, window_count:]
    if skipped is not None:
        # For each window, the first index in `sequence` after the last skipped window.
        starts = np.maximum.accumulate(skipped * (np.arange(window_count) + delay + 1), 1)
        patches[indices < starts[:, :, None]] = 0
        context.state[np.arange(delay) + window_count < starts[:, -1:]] = 0
    return _contract(np.moveaxis(patches, 2, -2), context.weights, layer.depthwise)


def _compute_state_space_sums(
    x: NDArray, layer: StateSpace, context: _Context, skipped: NDArray | None
) -> NDArray:
    targets = x.swapaxes(0, 1).astype(np.int32, order="C") << STATE_FRACTION_BITS
    decays = np.array(layer.decays, np.int32).reshape(-1, 1, 1, 1, 1)
    round_up = (1 << decays) - 1
    states = np.empty((len(targets), len(decays), *targets.shape[1:]), np.int32)
    state: Any = 0 if context.state is None else context.state
    for window, target in enumerate(targets):
        difference = target - state
        # A right shift rounds a negative difference away from zero.
        step = (difference + (difference > 0) * round_up) >> decays
        state = np.add(state, step, out=states[window])
        if skipped is not None:
            state[:, skipped[:, window]] = 0
    context.state = state
    sums = reduce(np.add, (states[:, k] * weights for k, weights in enumerate(layer.weights.T)))
    return sums.swapaxes(0, 1) >> STATE_FRACTION_BITS


def _compute_classifier_sums(
    x: NDArray, layer: QuantisedClassifier, context: _Context, _skipped: NDArray | None
) -> NDArray:
    if layer.weights.shape[2:] == (1, 1):
        x = x.sum((2, 3), np.int64, keepdims=True)
    return _contract(x.astype(context.weights.dtype), context.weights, depthwise=False)


# Each function maps an input, the operator, its context and `skipped` to the sums z.
KERNELS: dict[type[Layer], Callable[[NDArray, Any, _Context, NDArray | None], NDArray]] = {
    QuantisedConv2d: _compute_conv2d_sums,
    StreamingConv: _compute_streaming_sums,
    StateSpace: _compute_state_space_sums,
    QuantisedClassifier: _compute_classifier_sums,
}
