"""Comparison of a converted network with its source model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..network import Network, Shape, Trits
from ..reference import golden

DENSITIES = (0, 0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1) * 2  # of non-zero pixels in the random inputs

# Maps one inference's windows and the network's layer outputs to (actual, expected) pairs.
Source = Callable[[Trits, list[NDArray]], Iterable[tuple[NDArray, NDArray]]]


@dataclass(frozen=True)
class Agreement:
    """The result of comparing a network with its source model."""

    input_count: int
    same_class_count: int  # of inputs for which the network's best class is the model's
    differing_share: float = 0  # of the layers' outputs, where both read the network's values
    approximate_layers: tuple[int, ...] = ()  # the numbers of those that are not exact by design

    @property
    def is_exact(self) -> bool:
        has_same_classes = self.same_class_count == self.input_count
        return has_same_classes and not (self.differing_share or self.approximate_layers)

    def __str__(self) -> str:
        if self.is_exact:
            return f"each equal to the model's on {self.input_count} inputs"
        numbers = ", ".join(map(str, self.approximate_layers)) or "none"
        return (
            f"approximate: {numbers}. On {self.input_count} inputs, "
            f"{self.differing_share:.3%} of their outputs differ from the model's by rounding, and "
            f"{self.same_class_count} have the same best class"
        )


def check(network: Network, source: Source, extra_inputs: Iterable[Trits] = ()) -> int:
    """Compare every layer on random inputs and on `extra_inputs`, and return the input count."""
    count = 0
    for count, windows in enumerate(chain(generate_random_windows(network), extra_inputs), 1):
        pairs = source(windows, compute_layer_outputs(network, windows))
        for number, (actual, expected) in enumerate(pairs, 1):
            tolerance = 1e-5 * abs(actual).max(initial=0) + 1e-9
            if actual.shape != expected.shape:
                message = f"its shape is {actual.shape}, and the model's {expected.shape}"
            elif mismatch_count := np.count_nonzero(~(abs(actual - expected) <= tolerance)):
                message = f"{mismatch_count} of its {actual.size} outputs differ on input {count}"
            else:
                continue
            raise InputError(f"the result is not the same model: in layer {number}, {message}")
    return count


def class_names(names: Sequence[str] | None, count: int) -> tuple[str, ...]:
    """Return `names`, or the numbers from 0 if there are none."""
    if names and len(set(names)) < len(names):
        raise InputError("two classes have the same name")
    return tuple(names or map(str, range(count)))


def generate_random_windows(network: Network) -> Iterator[Trits]:
    return generate_random_trits((network.steps, *network.input.shape))


def generate_random_trits(shape: Shape) -> Iterator[Trits]:
    rng = np.random.default_rng(0)
    for density in DENSITIES:
        on_density = density * rng.uniform(0.2, 0.8)
        yield rng.choice(
            np.array([1, -1, 0], np.int8), shape, p=[on_density, density - on_density, 1 - density]
        )


def compute_layer_outputs(network: Network, windows: Trits) -> list[NDArray]:
    """The leading axis is the window for a 2-D layer, and has length 1 for a temporal one."""
    by_window = (golden.apply_layers(network.spatial, window) for window in windows)
    feature_maps = [np.stack(outputs) for outputs in zip(*by_window, strict=True)]
    vectors = (feature_maps[-1] if feature_maps else windows).reshape(len(windows), -1).T
    return feature_maps + [
        output[None] for output in golden.apply_layers(network.temporal, vectors)
    ]
