"""Convolutions and matrix products as unfinished layers.

The layers after one that reads several steps at once cannot run one step a window. Their steps
are unrolled: a `StreamingConv` stacks the last windows as channels, and the rest is dense.
"""

from dataclasses import replace
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ...errors import InputError
from ...ir.quantised import Quantised, QuantisedConv2d, StateSpace, StreamingConv
from ...ir.validation import require
from .. import geometry
from ..geometry import make_indices
from ..graph import Node
from .builder import Builder
from .values import Value, create_operator, is_uniform
from .weights import find_integers, find_states

_MAX_UNROLLED_WEIGHTS = 1 << 23  # of one layer
_PADDING_MESSAGE = "its padding is not zero in the core: put a quantiser directly before it"


class NotStreamable(Exception):
    """The model must be converted again, with its 1-D convolutions unrolled."""


def add_weighted(
    builder: Builder, node: Node, value: Value, shape: tuple[int, ...], unroll: bool
) -> Value:
    """Return the output of `node`, which has `shape` in the model."""
    weights, bias = node.get_weights_and_bias()
    if value.curves or not (value.is_tensor or _is_average(value)):
        raise InputError("its input is not quantised: put a QuantReLU or QuantIdentity before it")
    is_padded = node.op_type == "Conv" and 0 in geometry.pad_input(
        node, value.indices, weights.shape[2:]
    )
    is_depthwise = node.attributes.get("group", 1) == value.shape[1]
    if (is_padded and value.offset.any()) or not (is_depthwise or is_uniform(value.gain)):
        value = builder.round_pixels(value)
    if node.op_type != "Conv":
        rows = value.indices.reshape(-1, value.indices.shape[-1])
        result = apply_matrix(builder, value, rows, weights)
        return _add_bias(replace(result, indices=result.indices.reshape(shape)), bias)
    value, groups = builder.store_sums(value), node.attributes.get("group", 1)
    if weights.ndim == 4 or builder.input.is_row:
        result = _convolve_map(builder, node, value, weights, groups)
    elif unroll:
        result = _unroll_convolution(builder, node, value, geometry.expand_groups(weights, groups))
    else:
        result = _convolve_sequence(builder, node, value, weights, groups, shape)
    require(result.indices.shape == shape, "its input must be (batch, channels, ...)")
    return _add_bias(result, bias)


def apply_matrix(builder: Builder, value: Value, rows: NDArray, matrix: NDArray) -> Value:
    """Multiply the values at each row of indices by `matrix`. The result is (rows, outputs)."""
    require((rows >= 0).all(), "it reads outputs of a 1-D convolution that are not causal")
    windows, positions = np.divmod(rows - 1, value.window_size)
    is_per_window = (windows == windows[:, :1]).all() and (positions == positions[0]).all()
    if is_per_window and rows.all():
        row_windows, positions, channel_offsets = windows[:, 0], positions[:1], 0 * windows[:, 0]
    else:
        if len(np.unique(windows[rows > 0])) > 1:
            value = stack_windows(builder, replace(builder.store_sums(value), indices=rows))
            windows, positions = np.divmod(value.indices - 1, value.window_size)
        row_windows = np.full(len(rows), windows.max())
        positions, channel_offsets = (
            np.where(rows > 0, positions, -1),
            np.arange(len(rows)) * len(matrix),
        )
    _check_size(len(positions) * len(matrix) * value.window_size, matrix.size)
    # The extra last position collects the weights on padding.
    weights = np.zeros((len(positions), value.window_size + 1, len(matrix)))
    np.add.at(weights, (np.arange(len(positions))[:, None], positions), matrix.T)
    require(rows.all() or not value.offset.any(), _PADDING_MESSAGE)
    weights = weights[:, :-1].transpose(0, 2, 1).reshape(-1, *value.shape[1:])
    bias, weights = weights.sum((2, 3)) @ value.offset, weights * value.gain[:, None, None]
    if value.layer:
        weights = _expand_over_pool(weights, value.layer, builder.tensors[value.source].shape)
    options: dict[str, object] = {"padding": "valid"}
    if weights[0, 0].size > 1 and (weights == weights[..., :1, :1]).all():
        options |= {"pool": weights.shape[2:], "pooling": "average"}
        weights = weights[..., :1, :1]
    integers, gain = find_integers(weights)
    layer = create_operator(QuantisedConv2d, integers, **options)
    indices = (row_windows * len(gain) + channel_offsets)[:, None] + make_indices((len(matrix),))
    return Value(value.source, layer, (value.shape[0], len(gain), 1, 1), indices, gain, bias)


def stack_windows(builder: Builder, value: Value) -> Value:
    """Return the tensor `value` as the channels of the last window, oldest window first."""
    if builder.count_receptive_windows(value.source) > 1:
        raise NotStreamable
    window_count, channel_count, *size = value.shape
    count = window_count * channel_count
    _check_size(count * count, 0)
    weights = np.eye(count, dtype=np.int8).reshape(count, window_count, channel_count).mT
    stacked = Value(
        value.source,
        create_operator(StreamingConv, weights),
        (window_count, count, *size),
        value.indices + (value.indices > 0) * (window_count - 1) * prod(value.shape),
        np.tile(value.gain, window_count),
        np.tile(value.offset, window_count),
    )
    builder.stacking_layers.add(len(builder.layers))
    return builder.store_raw_sums(stacked)


def _is_average(value: Value) -> bool:
    """Return whether `value` is an affine function of a tensor's average pool."""
    layer = value.layer
    return (
        isinstance(layer, QuantisedConv2d)
        and layer.pooling == "average"
        and layer.stride == layer.weights.shape[2:] == (1, 1)
        and layer.depthwise
        and bool((layer.weights == 1).all())
        and value.residual is None
    )


def _expand_over_pool(weights: NDArray, pool_layer: Quantised, shape: tuple[int, ...]) -> NDArray:
    assert isinstance(pool_layer, QuantisedConv2d)
    weights = np.kron(weights, np.ones(pool_layer.pool))
    remainders = np.subtract(shape[1:], weights.shape[2:])
    return np.pad(weights, [(0, 0), (0, 0), (0, remainders[0]), (0, remainders[1])])


def _add_bias(value: Value, bias: NDArray | None) -> Value:
    if bias is None:
        return value
    return replace(value, offset=value.offset + np.resize(bias, len(value.offset)))


def _check_size(weight_count: int, model_weight_count: int) -> None:
    require(
        weight_count <= max(_MAX_UNROLLED_WEIGHTS, model_weight_count),
        f"it needs {weight_count} weights over all steps or pixels, and the limit is "
        f"{_MAX_UNROLLED_WEIGHTS}: classify only the last step, and export at least as many steps "
        "as it depends on",
    )


def _scale_weights(value: Value, weights: NDArray, groups: int) -> tuple[NDArray, NDArray, bool]:
    """Return the weights on the integers of `value`, the bias from its offset, and `depthwise`."""
    depthwise = groups == len(weights) == value.shape[1] > 1
    axes = [1] * (weights.ndim - 2)
    if not depthwise:
        weights = geometry.expand_groups(weights, groups)
    gain, offset = (
        each.reshape(-1, *[1] * depthwise, *axes) for each in (value.gain, value.offset)
    )
    return weights * gain, (weights * offset).reshape(len(weights), -1).sum(1), depthwise


def _create_output(
    builder: Builder, value: Value, layer: Quantised, gain: NDArray, bias: NDArray
) -> Value:
    shape = value.shape[0], *layer.output_shape(builder.tensors[value.source].shape)
    return Value(value.source, layer, shape, make_indices(shape), gain, bias)


def _convolve_map(
    builder: Builder, node: Node, value: Value, weights: NDArray, groups: int
) -> Value:
    settings = geometry.match_convolution(node, weights.shape[2:], value.indices, value.shape)
    require(settings["padding"] == "valid" or not value.offset.any(), _PADDING_MESSAGE)
    is_row = weights.ndim == 3
    weights, bias, depthwise = _scale_weights(value, weights, groups)
    integers, gain = find_integers(weights[:, :, None] if is_row else weights)
    layer = create_operator(QuantisedConv2d, integers, depthwise=depthwise, **settings)
    output = _create_output(builder, value, layer, gain, bias)
    return replace(output, indices=output.indices[:, :, 0]) if is_row else output


def _convolve_sequence(
    builder: Builder,
    node: Node,
    value: Value,
    weights: NDArray,
    groups: int,
    shape: tuple[int, ...],
) -> Value:
    step_count, channel_count, *size = value.shape
    require(
        size == [1, 1],
        "it joins windows whose maps are {} x {}: reduce them to 1 x 1 by 2-D layers first".format(
            *size
        ),
    )
    indices = geometry.transpose_indices(value.indices, step_count, channel_count)
    tap_count = weights.shape[2]
    settings = geometry.match_convolution(
        node, (tap_count,), indices, (1, channel_count, step_count)
    )
    if not settings and tap_count > 1:
        raise NotStreamable
    require(tap_count == 1 or not value.offset.any(), _PADDING_MESSAGE)
    weights, bias, depthwise = _scale_weights(value, weights, groups)
    layer: Quantised
    is_long = depthwise and tap_count >= step_count and settings.get("dilation") == 1
    if is_long and (states := find_states(weights[:, 0])):
        integers, gain, decays = states
        layer = create_operator(StateSpace, integers, decays=decays)
    else:
        integers, gain = find_integers(weights)
        if tap_count == 1:
            layer = create_operator(QuantisedConv2d, integers[..., None], depthwise=depthwise)
        else:
            layer = create_operator(StreamingConv, integers, depthwise=depthwise, **settings)
    output = _create_output(builder, value, layer, gain, bias)
    return replace(output, indices=geometry.pad_unused(output.indices[..., 0].T, shape[2]))


def _unroll_convolution(builder: Builder, node: Node, value: Value, weights: NDArray) -> Value:
    (stride,), (dilation,) = (node.attributes.get(key, [1]) for key in ("strides", "dilations"))
    require(len(value.indices) == 1, "its input must be one sequence: export with a batch of 1")
    (indices,) = geometry.pad_input(node, value.indices, weights.shape[2:])
    patches = sliding_window_view(indices, (weights.shape[2] - 1) * dilation + 1, 1)
    rows = patches[:, ::stride, ::dilation].transpose(1, 0, 2).reshape(-1, weights[0].size)
    output = apply_matrix(builder, value, rows, weights.reshape(len(weights), -1))
    return replace(output, indices=output.indices.T[None])
