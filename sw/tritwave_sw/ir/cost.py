"""A graph's storage and arithmetic, independently of a core."""

from math import ceil, prod
from typing import NamedTuple

from numpy.typing import NDArray

from .graph import Graph, Node
from .quantised import STATE_FRACTION_BITS, Quantised, QuantisedClassifier, StateSpace

TRITS_PER_BYTE = 5


class Storage(NamedTuple):
    weight_bytes: int  # five digits a byte; a state's weights in binary
    scale_bytes: int  # a multiplier and a bias for each channel, at the widest that any layer has
    state_bytes: int  # the past inputs of streaming convolutions, and the states


def count_bits(low: int, high: int) -> int:
    """Return the bits of a value from `low` to `high`, with a sign only if `low` is negative."""
    return max(max(high, ~low, 0).bit_length() + (low < 0), 1)


def count_signed_bits(values: NDArray | tuple[int, int]) -> int:
    """Return the bits that hold each of `values` in two's complement."""
    flat = values if isinstance(values, tuple) else values.ravel().tolist()
    return count_bits(min(*flat, -1), max(flat))


def count_macs(node: Node) -> int:
    """Return the multiply-accumulates per new window, zero operands included."""
    layer = node.operator
    if isinstance(layer, QuantisedClassifier):
        return len(layer.weights) * prod(node.input.shape)
    return layer.weights.size * prod(node.output.shape[1:]) * prod(getattr(layer, "pool", ()))


def count_storage(graph: Graph) -> Storage:
    """Return the bytes without any padding. Only quantised operators have scales and state."""
    trit_count = weight_bits = state_bits = channel_count = multiplier_bits = bias_bits = 0
    for node in graph.nodes:
        layer = node.operator
        if not isinstance(layer, Quantised):
            trit_count += layer.weights.size
            continue
        value_bits = count_bits(node.input.low, node.input.high)
        if isinstance(layer, StateSpace):
            weight_bits += layer.weights.size * count_signed_bits(layer.weights)
            value_bits += STATE_FRACTION_BITS
        else:
            trit_count += layer.weights.size * layer.weight_digit_count
        state_bits += node.state_size * value_bits
        channel_count += len(layer.weights)
        multiplier_bits = max(multiplier_bits, int(layer.multiplier.max()).bit_length())
        bias_bits = max(bias_bits, count_signed_bits(layer.bias))
    return Storage(
        ceil(trit_count / TRITS_PER_BYTE) + ceil(weight_bits / 8),
        ceil(channel_count * (multiplier_bits + bias_bits) / 8),
        ceil(state_bits / 8),
    )
