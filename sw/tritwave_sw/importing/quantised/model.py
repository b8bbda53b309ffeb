"""A model that was converted to quantised operators, and its comparison with the network."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...ir.image import ImageInput
from ...network import Network, Rejection
from ...reference.quantised import Executor
from ..check import Agreement, class_names
from ..graph import Edge, Graph, report_model_errors
from .converter import Converter, convert_graph
from .inputs import InputOptions, describe_input
from .samples import encode_windows, generate_samples
from .values import Value

_RANGE_PER_STEP = 64  # a value may be off by one step, or by one for this many of its range
_MAX_TIE_SHARE = 0.01  # of an exact layer's values, which lie within rounding of a threshold
_SCORE_TOLERANCE = 1e-3  # of the largest score


def convert_model(
    path: Path, graph: Graph, classes: Sequence[str] | None, options: InputOptions
) -> QuantisedImport:
    converter = convert_graph(graph, describe_input(graph.shape, graph.nodes, options))
    builder = converter.builder
    names = class_names(classes, len(builder.layers[-1].weights))
    # An image has a class even if all its values are zero.
    rejection = Rejection(min_activity=0 if isinstance(builder.encoder, ImageInput) else 1)
    network = Network(
        builder.encoder, tuple(builder.layers), names, f"imported from {path.name}", rejection
    )
    return QuantisedImport(path, network, graph, converter)


@dataclass(frozen=True)
class QuantisedImport:
    path: Path
    network: Network
    graph: Graph
    converter: Converter

    @property
    def window_count(self) -> int:
        """The number of windows in one input of the model."""
        return self.converter.builder.input.window_count

    def check(self, extra_inputs: Iterable[NDArray] = ()) -> Agreement:
        """Compare every layer with the model's, on random inputs and on `extra_inputs`.

        Raise `InputError` if a layer differs by more than rounding, or if the scores are constant.
        """
        counts = np.zeros((len(self.network.layers), 2), int)  # differing, and all, values
        input_count = same_class_count = 0
        distinct_scores: set[bytes] = set()
        with report_model_errors(self.path):
            for windows in chain(generate_samples(self.converter.builder.input), extra_inputs):
                windows = windows.reshape(self.window_count, *self.network.input.shape)
                scores, has_same_class = self._compare_input(windows, counts)
                input_count, same_class_count = input_count + 1, same_class_count + has_same_class
                if len(distinct_scores) < 2:
                    distinct_scores.add(scores.tobytes())
            for index, (differing_count, count) in enumerate(counts):
                is_exact = index not in self.converter.builder.approximate_layers
                if is_exact and differing_count > _MAX_TIE_SHARE * count:
                    raise _create_error(index, f"{differing_count} of {count} outputs differ")
            if len(distinct_scores) < 2:
                raise InputError(
                    "its output does not depend on its input. Check its weights and activations "
                    "(Brevitas exports QuantReLU(bit_width=1) as a constant), or pass a recording "
                    "that it responds to with --check"
                )
        return Agreement(
            input_count,
            same_class_count,
            int(counts[:, 0].sum()) / max(int(counts[:, 1].sum()), 1),
            tuple(sorted(index + 1 for index in self.converter.builder.approximate_layers)),
        )

    def _compare_input(self, windows: NDArray, counts: NDArray) -> tuple[NDArray, bool]:
        """Return the network's scores, and whether the model has the same best class.

        Each layer of the model reads the network's values, so that differences do not accumulate.
        """
        inputs = encode_windows(windows, self.network.input)
        outputs = [each[0] for each in Executor(self.network.graph).run_windows(inputs[None])]
        tensors, scores = [*outputs, inputs], self.converter.scores
        builder, differing_count = self.converter.builder, counts[:, 0].sum()

        def substitute(edge: Edge, expected: NDArray) -> NDArray:
            if (tap := self.converter.taps.get(edge)) is None:
                return expected
            actual, steps = _arrange_values(tap, tensors[tap.source], expected)
            index, tensor = max(tap.source, 0), builder.tensors[tap.source]
            difference = np.round(abs(actual - expected) / steps, 2)
            is_different = difference > 0
            if tap in builder.rounded_values.values():  # which is rounded, and may saturate
                is_different = difference > 0.5
                clipped = expected.clip(tensor.low * steps, tensor.high * steps)
                difference = abs(actual - clipped) / steps * (tap.indices > 0)
            limit = max((tensor.high - tensor.low) // _RANGE_PER_STEP, 1 + (tensor.low < 0))
            if not (difference <= limit).all():
                raise _create_error(index, f"an output differs by {difference.max():g} steps")
            counts[index] += np.count_nonzero(is_different), difference.size
            return actual

        model_input = builder.input.compute_values(windows)
        expected = self.graph.run(model_input, substitute)
        actual, steps = _arrange_values(scores, outputs[-1], expected)
        limit = steps + _SCORE_TOLERANCE * abs(expected).max()
        if not (abs(actual - expected) <= limit).all():
            raise _create_error(scores.source, "the scores differ")
        if builder.approximate_layers or counts[:, 0].sum() > differing_count:
            expected = self.graph.run(model_input)
        last_scores = expected[scores.indices > scores.window_size * (self.window_count - 1)]
        margin = last_scores.max() - last_scores[outputs[-1][-1].argmax()]
        return outputs[-1], bool(margin <= 1e-6 * abs(last_scores).max())


def _arrange_values(value: Value, integers: NDArray, expected: NDArray) -> tuple[NDArray, NDArray]:
    """Return the model's tensor for a layer's `integers`, and the size of each value's step."""
    integers = integers.reshape(value.shape)
    gain = np.broadcast_to(value.gain[:, None, None], value.shape)
    actual, steps = (
        each.take(value.indices - 1, mode="wrap")
        for each in (integers * gain + value.offset[:, None, None], abs(gain))
    )
    return np.where(value.indices < 0, expected, actual * (value.indices > 0)), steps + (steps == 0)


def _create_error(index: int, message: str) -> InputError:
    return InputError(f"the result is not the same model: in layer {index + 1}, {message}")
