"""The golden model: the paper's equations in NumPy. It shares no code with the hardware."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..ir.audio import AudioInput
from ..ir.graph import History, HistoryKind
from ..ir.image import ImageInput
from ..ir.inputs import InputEncoder
from ..ir.polynomial import PolynomialInput
from ..ir.registry import get_handler
from ..ir.tensors import DataType, Layout
from ..network import (
    Classifier,
    Conv1d,
    Conv2d,
    FrameInput,
    Layer,
    Network,
    Sums,
    TemporalConv,
    Thresholded,
    Trits,
)
from .image import encode_image
from .prototypes import PrototypeTable, compute_embedding
from .quantised import Executor

_CONSUMER = "the golden model"


@dataclass(frozen=True)
class Step:
    """The results of one window."""

    frame: int  # the number of frames that have ended
    outputs: list[NDArray]  # of each layer that ran, channels first
    # The classifier's, then the learned classes'.
    scores: Sums | None  # None during the warm-up, for a skipped window and for a map output
    activity: int  # by default, the number of non-zero values in the network's input
    skipped: bool  # the window is idle, so no layer ran

    @property
    def embedding(self) -> Sums | None:
        """The sum of each channel of the last hidden layer. None in a window without scores."""
        return None if self.scores is None else compute_embedding(self.outputs[-2])


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context that limits BLAS to one thread, which is fastest on these small matrices."""
    return threadpool_limits(1, "blas")


def run(
    network: Network, frames: Iterable[Trits], table: PrototypeTable | None = None
) -> Iterator[Step]:
    """Execute `network.graph`, and yield a step for each complete window.

    `table` replaces the network's learned classes. The caller may change it between steps.
    """
    if table is None and network.learned_classes:
        table = PrototypeTable(network)
    steps = _run_layers(network, frames)
    return steps if table is None else map(partial(_apply_table, table), steps)


def append_learned_scores(table: PrototypeTable, step: Step, embedding: Sums | None) -> Step:
    if step.scores is None or embedding is None:
        return step
    return replace(step, scores=np.concatenate([step.scores, table.compute_scores(embedding)]))


def _apply_table(table: PrototypeTable, step: Step) -> Step:
    """Score the window, and then advance the example in progress."""
    embedding = step.embedding
    step = append_learned_scores(table, step, embedding)
    if step.skipped or embedding is not None:
        table.observe_window(embedding, step.activity)
    return step


def _run_layers(network: Network, frames: Iterable[Trits]) -> Iterator[Step]:
    run_graph = _run_quantised_graph if network.graph.is_quantised else _run_ternary_graph
    return run_graph(network, _encode_windows(network, frames))


def _encode_windows(network: Network, frames: Iterable[Trits]) -> Iterator[tuple[NDArray, Step]]:
    """Yield each window's input tensor, and its step without outputs."""
    encoder, rejection = network.input, network.rejection
    measure_activity = ACTIVITY_MEASURES.get(type(encoder))
    window: deque[Trits] = deque(maxlen=encoder.frames)
    for frame_count, frame in enumerate(frames, 1):
        window.append(frame)
        if frame_count < encoder.frames or (frame_count - encoder.frames) % encoder.stride:
            continue
        x = encode_window(np.stack(window), encoder)
        activity = int(measure_activity(encoder, x) if measure_activity else np.count_nonzero(x))
        skipped = rejection.skip_idle and activity < rejection.min_activity
        yield x, Step(frame_count, [], None, activity, skipped)


def _run_quantised_graph(
    network: Network, windows: Iterable[tuple[NDArray, Step]]
) -> Iterator[Step]:
    executor = Executor(network.graph)
    has_scores = network.graph.output.layout is Layout.SCORES
    for x, step in windows:
        if step.skipped:
            executor.reset_state()
            yield step
        else:
            outputs = [output[0, 0] for output in executor.run_windows(x[None, None])]
            yield replace(step, outputs=outputs, scores=outputs[-1] if has_scores else None)


def _run_ternary_graph(network: Network, windows: Iterable[tuple[NDArray, Step]]) -> Iterator[Step]:
    graph = network.graph
    fifos = {node: _Fifo(node.history) for node in graph.nodes if node.history}
    for x, step in windows:
        if step.skipped:
            # The input and every layer's output count as zero, up to the first FIFO that fills.
            for fifo in fifos.values():
                if not fifo.push(np.zeros(fifo.history.entry_shape, np.int8)):
                    break
            yield step
            continue
        outputs: list[NDArray] = []
        for node in graph.nodes:
            if node.history:
                if not fifos[node].push(x):
                    break
                x = stack_history(node.history, fifos[node].entries)
            x = apply_operator(x, node.operator)
            outputs.append(x)
        scores = outputs[-1] if len(outputs) == len(graph.nodes) else None
        yield replace(step, outputs=outputs, scores=scores)


class _Fifo:
    """The contents of a node's history."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.entries: deque[Trits] = deque(maxlen=history.length)

    def push(self, entry: Trits) -> bool:
        """Append `entry`, and return whether the FIFO is full."""
        self.entries.append(entry)
        return len(self.entries) == self.history.length


def stack_history(history: History, entries: Sequence[Trits]) -> Trits:
    """Return the operand of a node whose last inputs are `entries`. Axis 1 is time."""
    if history.kind is HistoryKind.VECTORS:
        entries = [entry.ravel() for entry in entries]
    return np.stack(entries, axis=1)


def encode_window(frames: NDArray, encoder: InputEncoder) -> NDArray:
    """Return the graph's input for one window of `frames`."""
    return get_handler(ENCODERS, encoder, _CONSUMER)(frames, encoder)


def compute_sums(x: Trits, layer: Layer) -> NDArray:
    """Return the sums of `layer` for the operand `x`, after pooling and before thresholds."""
    return get_handler(KERNELS, layer, _CONSUMER)(x, layer)


def apply_operator(x: Trits, layer: Any) -> NDArray:
    """Return the output of `layer` for the operand `x`."""
    sums = compute_sums(x, layer)
    if layer.output_dtype is DataType.TERNARY:
        return apply_thresholds(sums, layer)
    return sums.astype(np.int32)


def encode_polynomial(bins: NDArray, stage: PolynomialInput) -> Trits:
    """Buffer mode: z[c, y, x] = sum of kernel[c, k] * bins[k, y, x], thresholded."""
    return apply_thresholds(np.tensordot(stage.kernels.astype(float), bins.astype(float), 1), stage)


def apply_layers(layers: Sequence[Layer], x: NDArray) -> list[NDArray]:
    """Return the output of each of `layers`, applied in order without their histories."""
    outputs = []
    for layer in layers:
        x = apply_operator(x, layer)
        outputs.append(x)
    return outputs


def conv2d(x: Trits, layer: Conv2d) -> NDArray:
    """z[o, y, x] = sum of w[o, i, r, c] * x[i, y * stride + r, x * stride + c], zero padded."""
    patches = sliding_window_view(np.pad(x, [(0, 0), *layer.pads]), layer.weights.shape[2:], (1, 2))
    patches = patches[:, :: layer.stride[0], :: layer.stride[1]]
    return _contract(layer.weights, patches.transpose(0, 3, 4, 1, 2))


def _compute_conv1d_sums(x: Trits, layer: Conv1d) -> NDArray:
    """z[o, t] = sum of w[o, i, k] * x[i, t - (taps - 1 - k) * dilation], zero before step 0."""
    causal_padding = (layer.weights.shape[2] - 1) * layer.dilation
    patches = sliding_window_view(np.pad(x, [(0, 0), (causal_padding, 0)]), causal_padding + 1, 1)
    return _contract(layer.weights, patches[:, :, :: layer.dilation].transpose(0, 2, 1))


def pool(z: NDArray, layer: Conv2d) -> NDArray:
    """Return the maximum or the sum of each complete pooling window."""
    rows, columns = layer.pool
    z = z[:, : z.shape[1] // rows * rows, : z.shape[2] // columns * columns]
    members = [z[:, r::rows, c::columns] for r in range(rows) for c in range(columns)]
    return reduce(np.maximum if layer.pooling == "max" else partial(np.add, dtype=float), members)


def apply_thresholds(z: NDArray, layer: Thresholded | PolynomialInput) -> Trits:
    """y = -1 if z < lo, +1 if z >= hi, else 0."""
    lo, hi = (np.reshape(values, (-1, *[1] * (z.ndim - 1))) for values in (layer.lo, layer.hi))
    return (z >= hi).view(np.int8) - (z < lo).view(np.int8)


def vote(winners: Iterable[int]) -> int:
    """Return the most frequent class. A tie goes to the lowest index."""
    counts = Counter(winners)
    return min(counts, key=lambda index: (-counts[index], index))


def _contract(weights: Trits, patches: NDArray) -> NDArray:
    # Floats are far faster than NumPy's integers, and exact while no sum exceeds their mantissa.
    dtype = np.float32 if weights[0].size <= 1 << 24 else np.float64
    return np.tensordot(weights.astype(dtype), patches.astype(dtype, order="C"), weights.ndim - 1)


def _compute_conv2d_sums(x: Trits, layer: Conv2d) -> NDArray:
    return pool(conv2d(x, layer), layer)


def _compute_dense_sums(x: Trits, layer: TemporalConv | Classifier) -> NDArray:
    """Contract the weights with the leading axes of `x`; a `TemporalConv` keeps the pixel axes."""
    return _contract(layer.weights, x)


# Each function maps an operand and the operator to sums.
KERNELS: dict[type[Layer], Callable[[Trits, Any], NDArray]] = {
    Conv2d: _compute_conv2d_sums,
    TemporalConv: _compute_dense_sums,
    Conv1d: _compute_conv1d_sums,
    Classifier: _compute_dense_sums,
}

# Each function maps a window's stacked frames and the encoder to the graph's input.
ENCODERS: dict[type[InputEncoder], Callable[[NDArray, Any], NDArray]] = {
    FrameInput: lambda frames, _: frames,
    PolynomialInput: encode_polynomial,
    ImageInput: encode_image,
    AudioInput: lambda frames, _: frames[0],
}

# For the encoders whose activity is not the number of non-zero values in the graph's input.
ACTIVITY_MEASURES: dict[type[InputEncoder], Callable[[Any, NDArray], int]] = {
    AudioInput: AudioInput.measure_activity
}
