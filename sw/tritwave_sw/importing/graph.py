"""A QONNX file as a list of nodes, evaluated in float64 by ONNX's reference implementation."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator

from ..errors import InputError
from ..events.read import prefix_errors

_RESHAPES = ["Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"]
REARRANGEMENTS = [*_RESHAPES, "Gather", "Pad", "Slice", "Transpose"]
AFFINE = ["Add", "BatchNormalization", "Div", "Mul", "Neg", "Sub"]
QUANTISERS = ["BipolarQuant", "IntQuant", "Quant", "Trunc"]
MONOTONE = [*QUANTISERS, "Clip", "Relu", "Sigmoid", "Tanh"]
POOLS = ["AveragePool", "GlobalAveragePool", "GlobalMaxPool", "MaxPool", "ReduceMax", "ReduceMean"]
WEIGHTED = ["Conv", "Gemm", "MatMul"]
_SOFTMAXES = ["LogSoftmax", "Softmax"]
_ALTERNATIVES = {
    "QuantizeLinear DequantizeLinear QLinearConv": "the file that export_qonnx writes",
    "MultiThreshold Im2Col": "the file that export_qonnx writes, before FINN converts it",
    "ArgMax TopK": "the scores as the output",
    "LayerNormalization InstanceNormalization GroupNormalization": "batch norm",
    "LSTM GRU RNN QuantLSTMCell": "causal QuantConv1d layers over the steps",
    "Elu Erf FloatQuant Gelu HardSwish LeakyRelu PRelu Sign": "a QuantReLU or a QuantIdentity",
}
_MAX_INPUT_VALUES = 1 << 24
_ROUNDINGS: dict[str, Any] = {
    "ROUND": np.round,
    "HALF_EVEN": np.round,
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "DOWN": np.trunc,
    "ROUND_TO_ZERO": np.trunc,
    "UP": lambda x: np.sign(x) * np.ceil(abs(x)),
    "HALF_UP": lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
    "HALF_DOWN": lambda x: np.sign(x) * np.ceil(abs(x) - 0.5),
}


def _quantise(node: Node, x: NDArray, scale: NDArray, zero: NDArray, bits: NDArray) -> NDArray:
    get = node.attributes.get
    signed, narrow, levels = get("signed", 1), get("narrow", 0), 2.0**bits
    if signed and (bits == 1).all():
        return _quantise_bipolar(node, x, scale)
    low, high = (narrow - levels / 2, levels / 2 - 1) if signed else (0, levels - 1 - narrow)
    integers = _ROUNDINGS[get("rounding_mode", "ROUND").upper()](
        np.clip(x / scale + zero, low, high)
    )
    return (integers - zero) * scale


def _truncate(node: Node, x: NDArray, scale: NDArray, zero: NDArray, *inputs: NDArray) -> NDArray:
    if len(inputs) != 3 or zero.any():
        raise InputError("it needs an output scale and no zero point: use Brevitas 0.12 or later")
    _, output_scale, bits = inputs
    divisor = 2 ** np.round(np.log2(output_scale / scale))
    return _quantise(node, np.round(x / scale), divisor, zero, bits) / divisor * output_scale


def _quantise_bipolar(node: Node, x: NDArray, scale: NDArray) -> NDArray:
    return np.where(x >= 0, scale, -scale)


def _apply_pool(node: Node, x: NDArray) -> NDArray:
    """The reference needs a second per map. The core has only non-overlapping windows."""
    get = node.attributes.get
    size = node.attributes["kernel_shape"]
    if len(size) > 2 or max(get("dilations", [1])) > 1:
        raise InputError("use a 1-D or 2-D pool without dilation")
    has_remainder = any(n % k for n, k in zip(x.shape[2:], size, strict=True))
    exceeds_input = has_remainder and (get("ceil_mode") or "SAME" in get("auto_pad", ""))
    axes = zip(x.shape[2:], size, get("strides", [1] * len(size)), strict=True)
    # The stride has no effect on an axis that the kernel spans.
    has_other_stride = any(k not in (n, stride) for n, k, stride in axes)
    if exceeds_input or any(get("pads", ())) or has_other_stride:
        raise InputError("use a stride equal to its kernel, and no padding or ceil_mode")
    windows = sliding_window_view(x, size, tuple(range(2, x.ndim)))
    windows = windows[:, :, *(slice(None, None, length) for length in size)]
    window_axes = tuple(range(x.ndim, windows.ndim))
    return windows.max(window_axes) if node.op_type == "MaxPool" else windows.mean(window_axes)


def _reshape_axes(node: Node, x: NDArray, axes: NDArray | None = None) -> NDArray:
    """Squeeze or Unsqueeze. The reference mishandles several negative axes before opset 13."""
    values = node.attributes.get("axes", axes)
    axis: Any = None if values is None else tuple(np.ravel(values))
    return np.squeeze(x, axis) if node.op_type == "Squeeze" else np.expand_dims(x, axis)


_CUSTOM_OPERATORS: dict[str, Any] = {
    "Quant": _quantise,
    "IntQuant": _quantise,
    "BipolarQuant": _quantise_bipolar,
    "Trunc": _truncate,
    "Squeeze": _reshape_axes,
    "Unsqueeze": _reshape_axes,
    "MaxPool": _apply_pool,
    "AveragePool": _apply_pool,
}


class Edge(NamedTuple):
    """A tensor of the model, as read by the node with the output `reader`, or else by all nodes."""

    tensor: str
    reader: str | None = None


@dataclass
class Node:
    """A node, with the values of its constant inputs. `None` stands for the data."""

    proto: onnx.NodeProto
    opset: int
    inputs: dict[str, NDArray | None]

    def __str__(self) -> str:
        return f"{self.op_type} node {self.proto.name or self.proto.output[0]!r}"

    @property
    def op_type(self) -> str:
        return self.proto.op_type

    @property
    def attributes(self) -> dict[str, Any]:
        values = {a.name: onnx.helper.get_attribute_value(a) for a in self.proto.attribute}
        return {k: v.decode() if isinstance(v, bytes) else v for k, v in values.items()}

    @property
    def data_inputs(self) -> list[str]:
        return [name for name in self.proto.input if name and self.inputs[name] is None]

    @property
    def output(self) -> str:
        return self.proto.output[0]

    def get_weights_and_bias(self) -> tuple[NDArray, NDArray | None]:
        """Return the constants of a convolution or a matrix product. Outputs are the first axis."""
        get, weights, bias = self.attributes.get, self.get_constant(1), self.get_constant(2)
        if weights is None or self.get_constant(0) is not None:
            raise InputError("the data must be its first input, and constant weights its second")
        weights = weights.astype(float)
        if self.op_type == "Conv":
            return weights, bias
        weights = (weights if get("transB") else weights.T) * get("alpha", 1)
        return weights, None if bias is None else bias.ravel() * get("beta", 1)

    def get_constant(self, position: int) -> NDArray | None:
        return self.inputs.get([*self.proto.input, *[""] * (position + 1)][position])

    def __call__(self, x: NDArray | None, overrides: Mapping[str, NDArray] = {}) -> NDArray:
        """Return the first output. A node of only constants keeps the model's precision."""
        feeds: dict[str, Any] = {k: x if v is None else v for k, v in self.inputs.items()}
        feeds |= overrides
        if x is not None:
            feeds = {k: v.astype(float) if v.dtype.kind == "f" else v for k, v in feeds.items()}
        # Before opset 14, the reference runs a batch norm with a momentum in training mode.
        opset = max(self.opset, 15) if self.op_type == "BatchNormalization" else self.opset
        try:
            if self.op_type in _CUSTOM_OPERATORS:
                return np.asarray(
                    _CUSTOM_OPERATORS[self.op_type](self, *map(feeds.get, self.proto.input))
                )
            # The evaluator ignores `opsets` for a bare node, so the node is wrapped in a graph.
            inputs, outputs = (
                [onnx.helper.make_empty_tensor_value_info(name) for name in names]
                for names in (feeds, self.proto.output[:1])
            )
            graph = onnx.helper.make_graph([self.proto], "node", inputs, outputs)
            evaluator: Any = ReferenceEvaluator(graph, opsets={"": opset})
            return np.asarray(evaluator.run(None, feeds)[0])
        except InputError:
            raise
        except Exception as error:  # the reference's errors share no other base
            message = str(error).partition("\n")[0]
            raise InputError(
                f"it cannot be evaluated ({type(error).__name__}: {message})"
            ) from None


@contextmanager
def report_model_errors(path: Path) -> Iterator[None]:
    """Turn any exception into an `InputError`: a malformed graph can cause nearly every type."""
    with prefix_errors(path), np.errstate(all="ignore"):
        try:
            yield
        except InputError, OSError:
            raise
        except Exception as error:
            message = str(error).partition("\n")[0][:200]
            raise InputError(
                f"the model is malformed ({type(error).__name__}: {message})"
            ) from None


@contextmanager
def report_node_errors(node: Node) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{node}: {error}") from None
    except (IndexError, TypeError, ValueError) as error:
        raise InputError(f"{node}: it is invalid for its input ({error})") from None


class Graph:
    """`nodes` are those that depend on the input, without a softmax of the scores at the end."""

    def __init__(self, path: Path) -> None:
        try:
            model = onnx.load(path, format="protobuf")
            graph = self._graph = model.graph
            self._constants = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
        except (DecodeError, TypeError, ValueError, onnx.checker.ValidationError) as error:
            raise InputError(f"not an ONNX file, or a part is missing: {error}") from None
        versions = (o.version for o in model.opset_import if o.domain in ("", "ai.onnx"))
        self._opset = max(versions, default=13)
        if self._opset < 11:
            raise InputError(f"it has opset {self._opset}: export with opset_version=11 or later")
        inputs = [value for value in graph.input if value.name not in self._constants]
        if (len(inputs), len(graph.output)) != (1, 1):
            counts = f"{len(inputs)} and {len(graph.output)}"
            raise InputError(f"a model needs one input and one output, and this has {counts}")
        sizes = [axis.dim_value for axis in inputs[0].type.tensor_type.shape.dim]
        self.shape = tuple(size or int(not axis) for axis, size in enumerate(sizes))
        if not 2 <= len(sizes) <= 5 or min(self.shape) < 1 or prod(self.shape) > _MAX_INPUT_VALUES:
            raise InputError(
                f"its input must have 2 to 5 axes of fixed size and at most {_MAX_INPUT_VALUES} "
                f"values, not the shape {tuple(sizes)}"
            )
        self.input, self.output = inputs[0].name, graph.output[0].name
        self.shapes = {self.input: self.shape}
        self.nodes = list(self._iterate_nodes())
        last = self.nodes[-1] if self.nodes else None
        if last is None or last.output != self.output:
            raise InputError("its output is not its last node's")
        is_softmax = last.op_type in _SOFTMAXES
        shape = self.shapes[self.output]
        if is_softmax and shape[last.attributes.get("axis", -1)] == prod(shape[1:]):
            self.output = self.nodes.pop().data_inputs[0]

    def run(
        self, x: NDArray, substitute: Callable[[Edge, NDArray], NDArray] = lambda _, value: value
    ) -> NDArray:
        """Return the output for `x`. `substitute` maps an edge and its value to a new value."""
        tensors = {self.input: x}
        for node in self.nodes:
            operands = {
                name: substitute(Edge(name, node.output), tensors[name])
                for name in node.data_inputs
            }
            tensors[node.output] = substitute(Edge(node.output), _evaluate_node(node, operands))
        return tensors[self.output]

    def _iterate_nodes(self) -> Iterator[Node]:
        """Evaluate the constants, and yield the other nodes."""
        constants, tensors = dict(self._constants), {self.input: np.zeros(self.shape)}
        for proto in self._graph.node:
            if not proto.output:
                raise InputError(f"a {proto.op_type} node has no output")
            node = Node(
                proto, self._opset, {name: constants.get(name) for name in proto.input if name}
            )
            with report_node_errors(node):
                if missing := [name for name in node.data_inputs if name not in tensors]:
                    raise InputError(f"no earlier node computes its input {missing[0]!r}")
                if not node.data_inputs or proto.op_type in ("Shape", "Size"):
                    constants[node.output] = _evaluate_node(node, tensors)
                    continue
                _check_node(node)
                tensors[node.output] = _evaluate_node(node, tensors)
            self.shapes[node.output] = tensors[node.output].shape
            yield node


def _evaluate_node(node: Node, tensors: Mapping[str, NDArray]) -> NDArray:
    operands = {name: tensors[name] for name in node.data_inputs}
    return node(next(iter(operands.values()), None), operands)


def _check_node(node: Node) -> None:
    """Refuse a node before it is evaluated, if no converter can take it."""
    if len(node.data_inputs) > 1 and node.op_type != "Add":
        raise InputError(
            "the core merges branches only by addition. To apply a CNN to several steps, put them "
            "in its batch axis"
        )
    if node.op_type in QUANTISERS and node.get_constant(0) is not None:
        raise InputError("the data must be its first input, and its other inputs constants")
    if node.op_type not in (*REARRANGEMENTS, *AFFINE, *MONOTONE, *POOLS, *WEIGHTED, *_SOFTMAXES):
        alternatives = (text for key, text in _ALTERNATIVES.items() if node.op_type in key.split())
        default = "convolutions, batch norm, pooling, additions, quantisers and linear layers"
        raise InputError(f"the core does not support it: use {next(alternatives, default)} instead")
