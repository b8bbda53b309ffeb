"""Layers for a user's own PyTorch model and training loop, and the fold of such a model."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..errors import InputError
from ..importing.check import check, class_names
from ..ir.tensors import Layout
from ..network import Classifier, Conv1d, Conv2d, FrameInput, Network, Pair, Shape, Trits
from .block import Block
from .weights import Weights

_LINK_TRIALS = 16


class _Layer(Block):
    def forward(self, x: Tensor) -> Tensor:
        self.constrain()  # so that the user's loop need not
        return super().forward(x)


class TernaryConv2d(_Layer):
    """Convolution, batch norm, pooling and a ternary activation. The core skips the empty regions
    of a `quiet` layer."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int | Pair = 3,
        *,
        stride: int | Pair = 1,
        padding: Literal["same", "valid"] = "same",
        pool: int | Pair = 1,
        pooling: Literal["max", "average"] = "max",
        quiet: bool = True,
    ) -> None:
        arrays = _create_initial_arrays((outputs, inputs, *_expand_to_pair(kernel)), quiet)
        super().__init__(
            Conv2d(*arrays, _expand_to_pair(stride), padding, _expand_to_pair(pool), pooling)
        )


class TernaryConv1d(_Layer):
    """A causal convolution of (batch, channels, steps), batch norm and a ternary activation."""

    def __init__(self, inputs: int, outputs: int, taps: int = 2, *, dilation: int = 1) -> None:
        super().__init__(Conv1d(*_create_initial_arrays((outputs, inputs, taps), False), dilation))


class TernaryClassifier(nn.Module):
    """Logits from all of an input of (channels, steps) or (channels, rows, columns).

    They are the core's scores times one learned, positive factor.
    """

    def __init__(self, inputs: Shape, classes: int) -> None:
        super().__init__()
        self.weights = Weights((classes, *inputs))
        self.log_gain = nn.Parameter(torch.tensor(-np.log(np.prod(inputs)) / 2).float())

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1) @ self.weights().flatten(1).T * self.log_gain.exp()

    def fold(self) -> Classifier:
        return Classifier(self.weights().detach().cpu().numpy().astype(np.int8))


def fold(model: nn.Module, stage: FrameInput, classes: Sequence[str] | None = None) -> Network:
    """Return the integer network that is equivalent to `model`, or raise `InputError`.

    The model takes (batch, steps, frames, rows, columns) if its classifier spans steps, and else
    (batch, frames, rows, columns). Between tritwave's layers it may only reshape.
    """
    model = deepcopy(model).cpu().eval()
    modules = [part for part in model.modules() if isinstance(part, Block | TernaryClassifier)]
    heads = [part for part in modules if isinstance(part, TernaryClassifier)]
    if len(heads) != 1:
        raise InputError(f"a model needs one TernaryClassifier, but has {len(heads)}")
    head = heads[0]
    steps = head.weights.shape[2:] if head.fold().input_layout is Layout.SEQUENCE else ()
    recorded_calls: list[tuple[Block | TernaryClassifier, Tensor]] = []
    for part in modules:
        part.register_forward_hook(
            lambda part, _, output: recorded_calls.append((part, output.clone()))
        )

    def run_model(windows: Trits) -> Tensor:
        recorded_calls.clear()
        x = torch.tensor(windows).float().view(1, *steps, *stage.shape)
        try:
            with torch.no_grad():
                return model(x)
        except RuntimeError as error:
            raise InputError(f"the model refuses an input of {tuple(x.shape)}: {error}") from None

    def pair_outputs(windows: Trits, outputs: list[NDArray]) -> Iterator[tuple[NDArray, NDArray]]:
        scores = run_model(windows) / head.log_gain.detach().exp()
        expected = [*(output for _, output in recorded_calls[:-1]), scores]
        return zip(outputs, (output.numpy() for output in expected), strict=True)

    run_model(empty := np.zeros((*steps, *stage.shape), np.int8))
    layers = tuple(part.fold() for part, _ in recorded_calls)
    network = Network(stage, layers, class_names(classes, head.weights.shape[0]))
    _check_links(modules, network, lambda: run_model(empty))
    check(network, pair_outputs)
    return replace(network, description=f"folded from {type(model).__name__}")


def _check_links(
    parts: Sequence[nn.Module], network: Network, run_model: Callable[[], object]
) -> None:
    """Check that each layer receives the previous output. Random outputs cover all values."""
    rng, produced, received = torch.Generator().manual_seed(0), [], []

    def randomise_output(part: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        received.append(inputs[0].clone())
        produced.append(torch.randint(-1, 2, output.shape, generator=rng).to(output))
        return produced[-1].clone()

    hooks = [part.register_forward_hook(randomise_output) for part in parts]
    for _ in range(_LINK_TRIALS):
        produced.clear()
        received.clear()
        run_model()
        for number, (output, layer_input) in enumerate(
            zip(produced, received[1:], strict=False), 1
        ):
            output = output.transpose(0, 1) if number == len(network.spatial) else output
            if not torch.equal(output.flatten(), layer_input.flatten()):
                raise InputError(
                    f"layer {number + 1} does not get layer {number}'s output: "
                    "between tritwave's layers a model may only reshape"
                )
    for hook in hooks:
        hook.remove()


def _expand_to_pair(size: int | Pair) -> Pair:
    return (size, size) if isinstance(size, int) else size


def _create_initial_arrays(shape: Shape, quiet: bool) -> tuple[Trits, NDArray, NDArray]:
    hi = np.ones(shape[0], np.int32)
    return np.ones(shape, np.int8), -hi if quiet else hi, hi
