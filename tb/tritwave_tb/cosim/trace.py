"""Decoding of trace port samples. A sample has one value for each of `monitors.TRACE_PINS`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.network import Network

type Sample = Sequence[Any]

UNWRITTEN = np.iinfo(np.int16).min  # a quantised output that no sample, or more than one, contains


def decode_layer_outputs(
    network: Network, samples: Iterable[Sample], unit_count: int
) -> list[NDArray]:
    """Return the output of each hidden layer. A pixel that a ternary layer skipped is zero."""
    if network.graph.is_quantised:
        return _decode_quantised_outputs(network, samples)
    outputs = [np.zeros(shape, np.int8) for _, shape in network.shapes[:-1]]
    feature_maps = [output.reshape(len(output), -1, output.shape[-1]) for output in outputs]
    for layer, y, x, pair, channel, count, pixels in filter(build_bounds_check(network), samples):
        packed = np.frombuffer(pixels.to_bytes(-(-unit_count // 2), "little"), np.uint8)
        bits = np.unpackbits(packed, count=4 * unit_count, bitorder="little")
        planes = bits.reshape(2, 2, unit_count)[: 1 + pair, :, :count]
        plus, minus = planes.view(np.int8).transpose(1, 2, 0)
        # The illegal code with both bits set decodes to 2, which matches no trit.
        trits = np.where(plus & minus, 2, plus - minus)
        feature_maps[layer][channel : channel + count, y, x : x + 1 + pair] = trits
    return outputs


def _decode_quantised_outputs(network: Network, samples: Iterable[Sample]) -> list[NDArray]:
    outputs = [np.zeros(shape, np.int16) for _, shape in network.shapes[:-1]]
    write_counts = [np.zeros_like(output) for output in outputs]
    for layer, y, x, _, channel, count, values in filter(build_bounds_check(network), samples):
        outputs[layer][channel : channel + count, y, x] = values[:count]
        write_counts[layer][channel : channel + count, y, x] += 1
    pairs = zip(outputs, write_counts, strict=True)
    return [np.where(counts == 1, output, UNWRITTEN) for output, counts in pairs]


def find_skipped_pixels(network: Network, samples: Iterable[Sample]) -> list[NDArray[np.bool_]]:
    """Return, for each hidden layer, a (rows, columns) mask of the unwritten pixels."""
    masks = [np.ones(shape[1:], bool) for shape in _get_feature_map_shapes(network)]
    for layer, y, x, pair, *_ in filter(build_bounds_check(network), samples):
        masks[layer][y, x : x + 1 + pair] = False
    return masks


def build_bounds_check(network: Network) -> Callable[[Sample], bool]:
    """Return a predicate for whether a sample lies inside a layer output of `network`."""
    shapes, is_quantised = _get_feature_map_shapes(network), network.graph.is_quantised

    def is_in_bounds(sample: Sample) -> bool:
        layer, y, x, pair, channel, count, values = sample
        if layer >= len(shapes) or (is_quantised and (pair or any(values[count:]))):
            return False
        channel_count, row_count, column_count = shapes[layer]
        return channel + count <= channel_count and y < row_count and x + pair < column_count

    return is_in_bounds


def _get_feature_map_shapes(network: Network) -> list[tuple[int, ...]]:
    """Return (channels, rows, columns) for each hidden layer. A sequence has one row."""
    return [(shape[0], *(1, *shape[1:])[-2:]) for _, shape in network.shapes[:-1]]
