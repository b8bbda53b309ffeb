"""The graph of a network: type inference and explicit state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from math import prod
from typing import Any

from ..errors import InputError
from .inputs import InputEncoder
from .operators import Layer
from .quantised import GRAPH_INPUT, HIDDEN_RANGE, Quantised
from .tensors import DataType, Layout, Range, Shape, Tensor
from .validation import require, require_integer

MAX_SUM = (1 << 31) - 1


class HistoryKind(Enum):
    MAPS = "maps"  # stacked to (channels, length, rows, columns)
    VECTORS = "vectors"  # each input is flattened, then stacked to (channels, length)


@dataclass(frozen=True)
class History:
    """A FIFO of a node's last `length` inputs, the current one included.

    The node produces no output until the FIFO is full.
    """

    kind: HistoryKind
    length: int
    entry_shape: Shape


@dataclass(frozen=True, eq=False)
class Node:
    """An operator with its tensors and its state."""

    label: str  # for error messages
    operator: Layer
    input: Tensor
    output: Tensor
    history: History | None
    operand_shape: Shape  # `input.shape`, or the shape of the sequence in a vector history
    source: int  # the index of the node that computes `input`, or `GRAPH_INPUT`
    residual: Tensor | None = None
    residual_source: int | None = None  # likewise, for `residual`

    @cached_property
    def sum_range(self) -> Range:
        """A quantised operator's worst-case z, over all channels and partial sums."""
        assert isinstance(self.operator, Quantised)
        input_range = self.input.low, self.input.high
        low, high = self.operator.compute_sum_bounds(self.input.shape, input_range)
        return int(low.min()), int(high.max())

    @property
    def state_size(self) -> int:
        """The number of values that a quantised operator keeps between windows."""
        assert isinstance(self.operator, Quantised)
        return self.operator.count_state_values(self.input.shape)


@dataclass(frozen=True, eq=False)
class Graph:
    encoder: Any  # the `InputEncoder` that computes `input` from one window of frames
    input: Tensor
    nodes: tuple[Node, ...]  # in execution order

    @property
    def output(self) -> Tensor:
        return self.nodes[-1].output

    @property
    def outputs(self) -> Mapping[str, Tensor]:
        """`output`, by the name "scores" or "map"."""
        return {"scores" if self.output.layout is Layout.SCORES else "map": self.output}

    @property
    def is_quantised(self) -> bool:
        """Whether the operators are `Quantised`. A graph cannot mix them with ternary ones."""
        return isinstance(self.nodes[0].operator, Quantised)

    @property
    def warm_up_count(self) -> int:
        """The number of windows that only fill histories, before the first output."""
        return sum(node.history.length - 1 for node in self.nodes if node.history)


def build_graph(encoder: InputEncoder, layers: Sequence[Layer]) -> Graph:
    """Infer every tensor and history, or raise an `InputError` that names the invalid layer."""
    input_range = encoder.low, encoder.high
    dtype = DataType.TERNARY if input_range == (-1, 1) else DataType.INTEGER
    graph_input = Tensor("input", dtype, Layout.MAP, encoder.shape, *input_range)
    _check_layer_types(graph_input, layers)
    tensors = {GRAPH_INPUT: graph_input}
    nodes = []
    for index, layer in enumerate(layers):
        label = f"layer {index + 1}"
        try:
            source, residual_source = _resolve_sources(layer, index)
            tensor = tensors[source]
            residual = None if residual_source is None else tensors[residual_source]
            history, operand_shape = _infer_operand(layer, tensor, layers[-1], is_first=index == 0)
            shape = layer.output_shape(operand_shape)
            tensors[index] = output = Tensor(
                f"layer{index + 1}",
                layer.output_dtype,
                layer.output_layout,
                shape,
                *layer.output_range,
            )
            node = Node(
                label,
                layer,
                tensor,
                output,
                history,
                operand_shape,
                source,
                residual,
                residual_source,
            )
            if isinstance(layer, Quantised):
                _check_quantised_node(node, is_last=index == len(layers) - 1)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        nodes.append(node)
    return Graph(encoder, graph_input, tuple(nodes))


def _check_layer_types(graph_input: Tensor, layers: Sequence[Layer]) -> None:
    score_indices = [i for i, layer in enumerate(layers) if layer.output_layout is Layout.SCORES]
    quantised_count = sum(isinstance(layer, Quantised) for layer in layers)
    require(
        quantised_count in (0, len(layers)), "a network cannot mix ternary and quantised operators"
    )
    require(
        score_indices == [len(layers) - 1] or (quantised_count and not score_indices),
        "a network has one classifier, its last layer",
    )
    require(
        quantised_count or graph_input.dtype is DataType.TERNARY,
        f"ternary operators cannot read an input of {graph_input.low} to {graph_input.high}",
    )


def _resolve_sources(layer: Layer, index: int) -> tuple[int, int | None]:
    """Return the indices of the layers that compute the input and the residual of `layer`."""
    if not isinstance(layer, Quantised):
        return index - 1, None
    for name, value in (("source", layer.source), ("residual", layer.residual)):
        if value is not None:
            require_integer(name, value, GRAPH_INPUT, index - 1)
    return index - 1 if layer.source is None else layer.source, layer.residual


def _check_quantised_node(node: Node, *, is_last: bool) -> None:
    output = node.output
    if not is_last:
        require_integer("a hidden layer's low", output.low, *HIDDEN_RANGE)
        require_integer("a hidden layer's high", output.high, *HIDDEN_RANGE)
    if node.residual:
        require(
            node.residual.shape == output.shape,
            f"the residual has shape {node.residual.shape}, but the output {output.shape}",
        )
    magnitude = max(map(abs, node.sum_range))
    require(magnitude <= MAX_SUM, f"its sums can reach {magnitude}, and the limit is {MAX_SUM}")


def _infer_operand(
    layer: Layer, tensor: Tensor, classifier: Layer, *, is_first: bool
) -> tuple[History | None, Shape]:
    """Return the history and the operand shape of `layer` when it reads `tensor`."""
    shape = tensor.shape
    if layer.input_layout is tensor.layout:
        length = layer.history_length
        return None if length is None else History(HistoryKind.MAPS, length, shape), shape
    require(
        layer.input_layout is Layout.SEQUENCE,
        f"an operator on a {layer.input_layout.value} cannot follow one on a {tensor.layout.value}",
    )
    require(
        classifier.input_layout is Layout.SEQUENCE,
        "a temporal layer needs a classifier over steps after it",
    )
    require(
        is_first or shape[1:] == (1, 1),
        f"it needs a 1 x 1 map each step, not {shape[1]} x {shape[2]}",
    )
    channel_count, step_count = prod(shape), classifier.weights.shape[2]
    return History(HistoryKind.VECTORS, step_count, (channel_count,)), (channel_count, step_count)
