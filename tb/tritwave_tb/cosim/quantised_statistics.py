"""Counts of the quantised operators' features that a regression case exercised."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.ir.graph import Node
from tritwave_sw.ir.quantised import GRAPH_INPUT, MAX_SHIFT, Quantised
from tritwave_sw.ir.registry import OPERATOR_TYPES
from tritwave_sw.network import Network
from tritwave_sw.reference import golden


def count_quantised_features(network: Network, steps: list[golden.Step]) -> Counter[str]:
    outputs = [step.outputs for step in steps if not step.skipped]
    counts: Counter[str] = Counter()
    for index, node in enumerate(network.graph.nodes if outputs else ()):
        features = _get_layer_features(index, node, np.stack([each[index] for each in outputs]))
        counts.update({f"quantised_{name}": int(is_set) for name, is_set in features.items()})
    has_state = any(node.state_size for node in network.graph.nodes)
    is_skipped = np.array([step.skipped for step in steps], int)
    has_reset = has_state and 0 in is_skipped[np.cumsum(np.diff(is_skipped, prepend=1) > 0) > 0]
    counts["quantised_state_resets"] = int(has_reset)
    counts["quantised_map_outputs"] = int("map" in network.graph.outputs)
    return counts


def _get_layer_features(index: int, node: Node, values: NDArray) -> dict[str, bool]:
    layer = node.operator
    assert isinstance(layer, Quantised)
    channels = np.moveaxis(values, 1, 0).reshape(values.shape[1], -1)
    return {
        "layers": True,
        "layers_that_vary": 2 * np.count_nonzero(np.ptp(channels, 1)) >= len(channels),
        "layers_that_saturate": values.min() == layer.low < layer.high == values.max(),
        OPERATOR_TYPES[type(layer)].tag.removeprefix("quantised_"): True,
        f"input_digits_{node.input.digit_count}": True,
        f"weight_digits_{layer.weight_digit_count}": True,
        "branches": node.source != index - 1,
        "residuals": node.residual is not None,
        "input_residuals": node.residual_source == GRAPH_INPUT,
        "depthwise": getattr(layer, "depthwise", False),
        "upsampling": getattr(layer, "upsample", 1) > 1,
        "pooling": getattr(layer, "pool", (1, 1)) != (1, 1),
        "dilation": getattr(layer, "dilation", 1) > 1,
        "max_shift": layer.shift == MAX_SHIFT,
    }
