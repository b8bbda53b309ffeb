"""The trainable form of a graph of quantised operators."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor, nn

from ...ir.inputs import InputEncoder
from ...ir.quantised import GRAPH_INPUT, Quantised, StateSpace, StreamingConv
from .block import QuantisedBlock
from .kernels import select_last_steps
from .recipe import TaskRecipe, TaskStage
from .staged import StagedModel
from .topology import LayerSpec, build_skeleton


class QuantisedModel(StagedModel):
    """In evaluation mode, a quantised stage computes with the integers of `fold_layers`.

    It then equals the golden model, except for `states = "convolution"`.
    """

    def __init__(
        self,
        encoder: InputEncoder,
        specs: Sequence[LayerSpec],
        output_count: int,
        multiplier_bits: int = TaskRecipe.multiplier_bits,
    ) -> None:
        super().__init__()
        self.graph = build_skeleton(encoder, specs, output_count)
        blocks = nn.ModuleList(
            QuantisedBlock(node, spec, multiplier_bits, node is self.graph.nodes[-1])
            for node, spec in zip(self.graph.nodes, specs, strict=True)
        )
        self.blocks = cast(list[QuantisedBlock], blocks)

    @property
    def hidden(self) -> list[nn.Parameter]:
        """The latent weights that mix channels, except the last layer's."""
        return [
            block.weights.latent
            for block in self.blocks[:-1]
            if not (block.spec.depthwise or isinstance(block.layer, StateSpace))
        ]

    def configure(self, stage: TaskStage) -> None:
        super().configure(stage)
        for block in self.blocks:
            block.configure(stage)

    def constrain(self) -> None:
        for block in self.blocks:
            block.constrain()

    def forward(self, x: Tensor, output_steps: int | None = None) -> Tensor:
        """Return the last layer's output, divided by its `unit`, from zero state.

        `x` holds the integers of the graph's input: (batch, channels, time, rows, columns). The
        result has the same axes, or is (batch, classes, time). With `output_steps`, it has only
        that many of the newest steps, and no layer computes a step that they do not need.
        """
        return (self.compute_tensors(x, output_steps)[-1] / self.blocks[-1].unit).movedim(-1, 1)

    def compute_tensors(self, x: Tensor, output_steps: int | None = None) -> list[Tensor]:
        """Return each layer's output in integer steps, with the channels as the last axis."""
        step_counts = self._count_steps(x.shape[2], output_steps or x.shape[2])
        tensors = {GRAPH_INPUT: x.movedim(1, -1).contiguous().to(self.blocks[0].gain.dtype)}
        for index, block in enumerate(self.blocks):
            node, step_count, residual = block.node, step_counts[index], None
            if node.residual_source is not None:
                residual = select_last_steps(tensors[node.residual_source], step_count)
            tensors[index] = block(tensors[node.source], residual, step_count)
        return list(tensors.values())[1:]

    def fold_layers(self) -> tuple[Quantised, ...]:
        assert self.stage.is_quantised, "a float stage cannot be folded"
        return tuple(block.fold() for block in self.blocks)

    def _count_steps(self, length: int, output_steps: int) -> dict[int, int]:
        """Return the number of newest steps that each layer must compute."""
        nodes = self.graph.nodes
        counts = dict.fromkeys(range(GRAPH_INPUT, len(nodes)), min(output_steps, length))
        for index, node in reversed(list(enumerate(nodes))):
            layer, count = node.operator, counts[index]
            if node.residual_source is not None:
                counts[node.residual_source] = max(counts[node.residual_source], count)
            if isinstance(layer, StateSpace | StreamingConv):
                count += layer.delay if isinstance(layer, StreamingConv) else length
            counts[node.source] = max(counts[node.source], min(count, length))
        return counts
