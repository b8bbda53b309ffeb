"""A network from QONNX, as Brevitas exports it."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..network import FrameInput, Network, Shape, Trits
from .check import Agreement, check, class_names
from .converter import Converter, Tap
from .graph import Graph, Node, report_model_errors
from .quantised.inputs import InputOptions
from .quantised.model import QuantisedImport, convert_model
from .sensitivity import find_responsive_input

_Pair = tuple[NDArray, NDArray]  # actual, expected


def import_qonnx(
    path: Path | str,
    classes: Sequence[str] | None = None,
    *,
    fps: int = FrameInput.fps,
    stride: int = FrameInput.stride,
    downsample: bool = FrameInput.downsample,
    needs_polarity: bool = FrameInput.needs_polarity,
    input_kind: Literal["events", "image"] | None = None,
    input_shape: Shape | None = None,
    pixel_range: Sequence[float] | None = None,
) -> Network:
    """Return a network whose scores equal the model's up to a positive factor and a constant.

    The first keywords are those of `FrameInput`: how the frames that the model was trained on were
    made. The others are those of `InputOptions`. A conversion that is not exact gives a warning.
    """
    stage = FrameInput(fps, stride=stride, downsample=downsample, needs_polarity=needs_polarity)
    shape = input_shape and tuple(input_shape)
    model = read_qonnx(Path(path), classes, InputOptions(stage, input_kind, shape, pixel_range))
    if not (agreement := model.check()).is_exact:
        warnings.warn(f"{path}: {len(model.network.layers)} layers, {agreement}", stacklevel=2)
    return model.network


@dataclass(frozen=True)
class TernaryImport:
    path: Path
    network: Network
    shape: tuple[int, ...]  # of the model's input
    nodes: list[Node]
    taps: list[Tap]

    @property
    def window_count(self) -> int:
        """The number of windows in one input of the model."""
        return self.network.steps

    def check(self, extra_inputs: Iterable[Trits] = ()) -> Agreement:
        """Compare the model with the golden model.

        Raise `InputError` if they differ, or if no input changes the scores.
        """
        distinct_scores: set[bytes] = set()

        def pair_outputs(windows: Trits, outputs: list[NDArray]) -> Iterator[_Pair]:
            if len(distinct_scores) < 2:
                distinct_scores.add(outputs[-1].tobytes())
            return self._pair_layer_outputs(windows, outputs)

        with report_model_errors(self.path):
            count = check(self.network, pair_outputs, extra_inputs)
            if len(distinct_scores) < 2:
                count += 1
                check(self.network, pair_outputs, [find_responsive_input(self.network)])
        return Agreement(count, count)

    def _pair_layer_outputs(self, windows: Trits, outputs: list[NDArray]) -> Iterator[_Pair]:
        x, next_node = (
            np.resize(windows, self.shape).astype(float),
            0,
        )  # repeated for each batch item
        for tap, output in zip(self.taps, outputs, strict=True):
            for node in self.nodes[next_node : tap.node + 1]:
                x = node(x)
            next_node = tap.node + 1
            actual = np.moveaxis(np.moveaxis(output, 1, -1) * tap.scale, -1, 1)
            indices = tap.indices[tap.indices >= 0]
            yield actual.take(indices - 1, mode="wrap") * (indices > 0), x[tap.indices >= 0]


def read_qonnx(
    path: Path, classes: Sequence[str] | None, options: InputOptions
) -> TernaryImport | QuantisedImport:
    """Convert a file without a check: to ternary operators if they suffice."""
    with report_model_errors(path):
        graph = Graph(path)
        if not (converter := _convert_to_ternary(graph, options)):
            return convert_model(path, graph, classes, options)
        encoder = options.create_frame_input(converter.input_shape[1:])
        names = class_names(classes, len(converter.layers[-1].weights))
        network = Network(encoder, tuple(converter.layers), names, f"imported from {path.name}")
    return TernaryImport(path, network, graph.shape, graph.nodes, converter.taps)


def _convert_to_ternary(graph: Graph, options: InputOptions) -> Converter | None:
    names = graph.input, *(node.output for node in graph.nodes)
    is_chain = all(
        node.data_inputs == [name] for node, name in zip(graph.nodes, names, strict=False)
    )
    has_other_shape = options.shape not in (None, graph.shape[-3:])
    if len(graph.shape) < 4 or not is_chain or options.requires_image or has_other_shape:
        return None
    # The conversion to quantised operators reports a model that neither supports.
    with suppress(InputError, IndexError, TypeError, ValueError):
        converter = Converter(graph.shape)
        for node in graph.nodes:
            converter.add_node(node)
        converter.finish()
        return converter
    return None
