"""A search for an input that changes a network's scores.

Random inputs rarely cross a high threshold, so equal scores on them do not show that a network is
constant. The search therefore tries, for each channel, the input that best matches its weights.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..ir.registry import get_handler
from ..ir.tensors import Layout
from ..network import Classifier, Conv1d, Conv2d, Layer, Network, Shape, Thresholded, Trits
from .check import compute_layer_outputs, generate_random_windows

_MAX_CHANNELS = 16  # that are probed in each layer


def find_responsive_input(network: Network) -> Trits:
    """Return windows whose scores differ from an empty input's, or raise `InputError`."""
    baseline = compute_layer_outputs(network, np.zeros(_get_input_shape(network), np.int8))
    depth = 0  # the number of leading layers whose output has changed on some input

    def generate_inputs() -> Iterator[Trits]:
        yield from generate_random_windows(network)
        yield from (np.full(_get_input_shape(network), value, np.int8) for value in (1, -1))
        for index in range(len(network.layers)):
            for windows in _generate_matched_inputs(network, index):
                if depth > index + 1:
                    break
                yield windows

    for windows in generate_inputs():
        outputs = compute_layer_outputs(network, windows)
        depth = max(depth, sum(not np.array_equal(*p) for p in zip(outputs, baseline, strict=True)))
        if depth == len(network.layers):
            return windows
    raise InputError(
        f"its output does not depend on its input: layer {depth + 1} is constant on every test "
        "input. Check that layer's weights and activation (Brevitas exports QuantReLU(bit_width=1) "
        "as a constant), or pass a recording that it responds to with --check"
    )


def _get_input_shape(network: Network) -> Shape:
    return network.steps, *network.input.shape


def _generate_matched_inputs(network: Network, index: int) -> Iterator[Trits]:
    """Yield inputs that drive single outputs of layer `index` up, and down."""
    layer, (_, output_shape) = network.layers[index], network.shapes[index]
    channels = np.flatnonzero(layer.weights.reshape(len(layer.weights), -1).any(1))
    is_spatial = layer.output_layout is Layout.MAP
    position = [size // 2 if is_spatial else -1 for size in output_shape[1:]]
    for channel in channels[np.argsort(_estimate_margins(layer)[channels])][:_MAX_CHANNELS]:
        gradient = np.zeros((1, *output_shape))  # the leading axis is the window
        gradient[0, channel, *position] = 1
        for earlier in reversed(range(index + 1)):
            input_shape, shape = network.shapes[earlier]
            if gradient.shape[1:] != shape:  # from (1, channels, steps) to one map a window
                gradient = gradient[0].T.reshape(-1, *shape)
            gradient = _backpropagate(network.layers[earlier], gradient, input_shape)
        windows = np.resize(np.sign(gradient), _get_input_shape(network)).astype(np.int8)
        yield from (windows, -windows)


def _estimate_margins(layer: Layer) -> NDArray:
    """Return each channel's nearest threshold, as a share of its largest possible sum."""
    if not isinstance(layer, Thresholded):
        return np.zeros(len(layer.weights))
    largest_sums = np.count_nonzero(layer.weights.reshape(len(layer.weights), -1), axis=1)
    return np.minimum(abs(layer.lo), abs(layer.hi)) / np.maximum(largest_sums, 1)


def _backpropagate(layer: Layer, gradient: NDArray, input_shape: Shape) -> NDArray:
    """Return the gradient at the layer's input, as if its activation were the identity."""
    return get_handler(_GRADIENTS, layer, "the importer")(layer, gradient, input_shape)


def _backpropagate_classifier(layer: Classifier, gradient: NDArray, input_shape: Shape) -> NDArray:
    return np.tensordot(gradient, layer.weights.astype(float), 1)


def _backpropagate_conv1d(layer: Conv1d, gradient: NDArray, input_shape: Shape) -> NDArray:
    weights = layer.weights.astype(float)
    result = np.zeros((1, *input_shape))
    for tap in range(weights.shape[2]):
        delayed = gradient[..., tap * layer.dilation :]
        result[..., : delayed.shape[2]] += weights[..., -1 - tap].T @ delayed
    return result


def _backpropagate_conv2d(layer: Conv2d, gradient: NDArray, input_shape: Shape) -> NDArray:
    pool_weights = np.full(layer.pool, float(layer.pooling == "average"))
    pool_weights[0, 0] = 1  # One position is enough to raise a maximum.
    gradient = np.kron(gradient, pool_weights)
    padded = np.pad(np.zeros((len(gradient), *input_shape)), [(0, 0), (0, 0), *layer.pads])
    for row, column in product(*map(range, layer.weights.shape[2:])):
        target = padded[..., row :: layer.stride[0], column :: layer.stride[1]]
        target[..., : gradient.shape[2], : gradient.shape[3]] += np.einsum(
            "woyx,oi->wiyx", gradient, layer.weights[..., row, column], optimize=True
        )
    (top, _), (left, _) = layer.pads
    return padded[..., top : top + input_shape[1], left : left + input_shape[2]]


# The operators that `converter` produces.
_GRADIENTS: dict[type[Layer], Callable[[Any, NDArray, Shape], NDArray]] = {
    Conv2d: _backpropagate_conv2d,
    Conv1d: _backpropagate_conv1d,
    Classifier: _backpropagate_classifier,
}
