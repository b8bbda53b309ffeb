"""Matching a node to one of the core's layer geometries.

`indices` is a node's input with each value replaced by its index in the previous layer's output,
from 1, and padding by 0. That output's `shape` is (windows, channels, rows, columns) or
(1, channels, steps). Equivalent reshapes, paddings and slices thus give equal `indices`.
"""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..network import Shape
from .graph import Node

UNUSED = -1  # the index of a value that the model computes and the core does not


def make_indices(shape: Shape) -> NDArray:
    return np.arange(1, prod(shape) + 1).reshape(shape)


def transpose_indices(indices: NDArray, step_count: int, channel_count: int) -> NDArray:
    """Convert `indices` in (steps, channels) to those of the same values in (channels, steps)."""
    transposed = make_indices((channel_count, step_count)).T.take(indices - 1, mode="wrap")
    return np.where(indices > 0, transposed, indices)


def pad_unused(indices: NDArray, step_count: int) -> NDArray:
    """Append the outputs of a 1-D convolution that read its padding after the last step."""
    pads = (0, 0), (0, 0), (0, step_count - indices.shape[2])
    return np.pad(indices, pads, constant_values=UNUSED)


def joins_windows(node: Node, indices: NDArray, shape: Shape) -> bool:
    return indices.ndim == 3 if node.op_type == "Conv" else prod(indices.shape[:-1]) != shape[0]


def expand_dense_weights(matrix: NDArray, indices: NDArray, shape: Shape) -> NDArray:
    """Convert a matrix over the values at `indices` to weights over all values."""
    rows, size = indices.reshape(-1, indices.shape[-1]), prod(shape[1:])
    is_same_per_window = np.array_equal(rows, rows[0] + size * np.arange(shape[0])[:, None])
    if not is_same_per_window or rows[0].min() < 1 or rows[0].max() > size:
        raise InputError(
            "its input must be one window's map or the whole sequence, flattened and without "
            "padding: export with a batch of 1"
        )
    weights = np.zeros((size, len(matrix)))
    np.add.at(weights, rows[0] - 1, matrix.T)
    return weights.T.reshape(-1, *shape[1:])


def match_convolution(node: Node, kernel: Shape, indices: NDArray, shape: Shape) -> dict[str, Any]:
    """Return `Conv2d` or `Conv1d` settings, or none for a kernel that spans all steps."""
    stride, dilation = _get_stride_and_dilation(node, kernel)
    indices, all_indices = pad_input(node, indices, kernel), make_indices(shape)
    if len(shape) == 4:
        if max(dilation) > 1:
            raise InputError(f"its dilation is {dilation}: only a causal 1-D one may be dilated")
        if len(kernel) == 1:  # over a map of one row
            indices, kernel, stride = indices[:, :, None], (1, *kernel), (1, *stride)
        if np.array_equal(indices, all_indices):
            return {"stride": stride, "padding": "valid"}
        if np.array_equal(
            indices, _pad_with_zeros(all_indices, [((k - 1) // 2, k // 2) for k in kernel])
        ):
            return {"stride": stride, "padding": "same"}
        raise InputError(
            "its input must be the last map as (channels, rows, columns), with no padding or with "
            "(kernel - 1) / 2 zeros on each side"
        )
    if stride != (1,):
        raise InputError(f"its stride is {stride}: a convolution over steps must have stride 1")
    left_padding = (kernel[0] - 1) * dilation[0]
    if np.array_equal(indices, all_indices) and kernel[0] == shape[2]:
        return {}
    if np.array_equal(
        indices[..., : left_padding + shape[2]], _pad_with_zeros(all_indices, [(left_padding, 0)])
    ):
        return {"dilation": dilation[0]}
    raise InputError(
        f"it must be causal, with {left_padding} zeros before one sequence of (channels, steps): "
        "use nn.ConstantPad1d, and export with a batch of 1"
    )


def pad_input(node: Node, indices: NDArray, kernel: Shape) -> NDArray:
    """Return `indices` with the padding of the convolution `node`."""
    pads = _get_pads(node, indices.shape[2:], kernel, *_get_stride_and_dilation(node, kernel))
    return _pad_with_zeros(indices, pads)


def _get_stride_and_dilation(node: Node, kernel: Shape) -> list[Shape]:
    return [tuple(node.attributes.get(key, [1] * len(kernel))) for key in ("strides", "dilations")]


def get_pool_size(node: Node, shape: Shape) -> Shape:
    """Return the rows and columns of the pooling window."""
    return (1, *node.attributes.get("kernel_shape", shape[2:]))[-2:]


def expand_groups(weights: NDArray, groups: int) -> NDArray:
    """Return a grouped convolution's weights, with zeros between the groups."""
    group_mask = np.eye(groups).repeat(len(weights) // groups, 0).repeat(weights.shape[1], 1)
    return (np.concatenate([weights] * groups, 1).T * group_mask.T).T


def _pad_with_zeros(indices: NDArray, pads: list[tuple[int, int]]) -> NDArray:
    return np.pad(indices, [(0, 0), (0, 0), *pads])


def _get_pads(node: Node, *axes: Shape) -> list[tuple[int, int]]:
    get, count = node.attributes.get, len(axes[0])
    if not (mode := get("auto_pad", "")).startswith("SAME"):
        pads = get("pads", [0] * 2 * count)
        return list(zip(pads[:count], pads[count:], strict=True))
    totals = (
        max((kernel - 1) * dilation - (size - 1) % stride, 0)
        for size, kernel, stride, dilation in zip(*axes, strict=True)
    )
    lower = mode == "SAME_LOWER"
    return [((total + lower) // 2, (total + 1 - lower) // 2) for total in totals]
