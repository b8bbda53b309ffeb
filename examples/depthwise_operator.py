"""A new operator: a depthwise convolution, as described in docs/extending.md.

Each numbered section is the change to one product file. The script then saves a network
with the operator, and co-simulates it on the `tiny` core. It needs the extra `train`.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch.nn.functional as F

import tritwave
from tritwave_hw.compiler.lowering import LOWERINGS
from tritwave_sw.ir.operators import THRESHOLDED_TENSORS, Conv2d, Thresholded
from tritwave_sw.ir.registry import OPERATOR_TYPES
from tritwave_sw.ir.schema import Schema
from tritwave_sw.ir.tensors import Layout
from tritwave_sw.ir.validation import require
from tritwave_sw.reference import golden
from tritwave_sw.training import operators as training
from tritwave_tb.stimulus.random_operators import GENERATORS, OperatorGenerator, draw_arrays


# 1. The operator and its file schema: tritwave_sw/ir/operators.py
@dataclass(frozen=True, eq=False)
class DepthwiseConv2d(Thresholded):
    """A zero-padded 3 x 3 convolution of each channel. Weights are (channels, 1, 3, 3)."""

    input_layout = Layout.MAP

    def __post_init__(self):
        self.check_weights(4)
        self.check_thresholds()
        shape = self.weights.shape
        require(shape[1:] == (1, 3, 3), f"weights must be (channels, 1, 3, 3), not {shape}")

    def output_shape(self, shape):
        expected = len(self.weights)
        require(shape[0] == expected, f"the input has {shape[0]} channels, not {expected}")
        return shape


SCHEMA = Schema("depthwise_conv2d", attributes={}, tensors=THRESHOLDED_TENSORS)


# 2. The golden model: tritwave_sw/reference/golden.py
def compute_golden_sums(x, layer):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1)]).astype(np.int32)
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (1, 2))
    return np.einsum("cyxij,cij->cyx", patches, layer.weights[:, 0])


# 3. The compiler: tritwave_hw/compiler/lowering.py
def lower_depthwise(layer, node):
    """The engine runs it as a full convolution whose weights are zero off the diagonal."""
    diagonal = np.eye(len(layer.weights), dtype=np.int8)[:, :, None, None]
    return LOWERINGS[Conv2d](Conv2d(layer.weights * diagonal, layer.lo, layer.hi), node)


# 4. Training: tritwave_sw/training/operators.py
def compute_training_sums(x, weights, layer):
    return F.conv2d(x, weights, padding=1, groups=len(weights))


# 5. The random generator: tritwave_tb/stimulus/random_operators.py
def draw_depthwise(rng, request):
    return DepthwiseConv2d(*draw_arrays(rng, (request.output_channels, 1, 3, 3), request.dense))


def register_operator():
    """In the product, each of these lines is an entry in the table's literal."""
    OPERATOR_TYPES[DepthwiseConv2d] = SCHEMA
    golden.KERNELS[DepthwiseConv2d] = compute_golden_sums
    LOWERINGS[DepthwiseConv2d] = lower_depthwise
    training.KERNELS[DepthwiseConv2d] = compute_training_sums
    GENERATORS[DepthwiseConv2d] = OperatorGenerator(draw_depthwise, insert_on=Layout.MAP)


def create_network():
    """Return the examples' network, with a random depthwise layer after its first layer."""
    network = tritwave.load_network(Path(__file__).with_name("waves.safetensors"))
    first, *others = network.layers
    arrays = draw_arrays(np.random.default_rng(0), (len(first.weights), 1, 3, 3), dense=False)
    return replace(network, layers=(first, DepthwiseConv2d(*arrays), *others))


if __name__ == "__main__":
    register_operator()
    tritwave.save_network(create_network(), "depthwise.safetensors")
    network = tritwave.load_network("depthwise.safetensors")
    clip = tritwave.open_clip(tritwave.simulate_gesture("left_hand_wave", seconds=1), network)
    outcome = tritwave.cosimulate(clip, "tiny")
    print(f"{outcome.mismatches} of {len(outcome.scores)} inferences differ")
