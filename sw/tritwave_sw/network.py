"""The folded network: an integer model that maps events to scores."""

from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

from .ir.graph import Graph, HistoryKind, build_graph
from .ir.inputs import FrameInput
from .ir.operators import Classifier, Conv1d, Conv2d, Layer, TemporalConv, Thresholded
from .ir.prototypes import Learning, check_prototypes, estimate_learning
from .ir.tasks import Task
from .ir.tensors import Layout, Pair, Shape, Sums, Trits
from .ir.validation import require, require_integer

__all__ = [
    "BACKGROUND",
    "MAX_THRESHOLD",
    "MAX_VOTES",
    "Classifier",
    "Conv1d",
    "Conv2d",
    "FrameInput",
    "Layer",
    "Learning",
    "Network",
    "Pair",
    "Rejection",
    "Shape",
    "Sums",
    "TemporalConv",
    "Thresholded",
    "Trits",
]

MAX_VOTES = 15
MAX_THRESHOLD = 0xFFFF  # of `min_activity` and `min_margin`
BACKGROUND = "background"  # the class name of scenes without a gesture


@dataclass(frozen=True)
class Rejection:
    """When an inference counts as no gesture, and which gestures interrupt the host.

    A window's activity is the number of non-zero trits in the network's input.
    """

    background: str | None = None  # the class whose win is a rejection
    min_activity: int = 1  # an inference whose newest window has less is rejected
    min_margin: int = 0  # likewise, for the best score minus the second best
    # With `skip_idle`, no layer runs on a window below `min_activity`. The window has no scores,
    # and later windows read zeros in place of its input and of each layer's output.
    skip_idle: bool = False
    votes: int = 5  # the majority filter's length, in windows; 0 disables it
    wake_classes: tuple[str, ...] | None = None  # None selects every class

    def __post_init__(self) -> None:
        require_integer("min_activity", self.min_activity, 0, MAX_THRESHOLD)
        require_integer("min_margin", self.min_margin, 0, MAX_THRESHOLD)
        require_integer("votes", self.votes, 0, MAX_VOTES)
        require(type(self.skip_idle) is bool, f"skip_idle must be a bool, not {self.skip_idle!r}")

    def wakes_host(self, class_name: str) -> bool:
        return self.wake_classes is None or class_name in self.wake_classes

    def check_classes(self, classes: tuple[str, ...]) -> None:
        """Raise `InputError` if `background` or `wake_classes` names a class outside `classes`."""
        names = [("wake_classes", name) for name in self.wake_classes or ()]
        if self.background is not None:
            names.append(("background", self.background))
        for key, name in names:
            require(name in classes, f"{key} names {name!r}, not one of {', '.join(classes)}")


@dataclass(frozen=True, eq=False)
class Network:
    """Convolutions on feature maps, then on the last windows' vectors, then a classifier.

    If no layer works on feature maps, a window's trits in raster order are its vector.
    Alternatively, all layers are operators of `ir.quantised`, and the output may be a feature map.
    """

    input: Any  # an `InputEncoder`
    layers: tuple[Layer, ...]
    classes: tuple[str, ...]  # the classifier's, then the learned ones
    description: str = ""  # of the training data
    rejection: Rejection = Rejection()
    stored_learning: Learning | None = None  # if None, `learning` is an estimate
    task: Task | None = None  # None is classification

    def __post_init__(self) -> None:
        graph = self.graph
        require(all(type(name) is str for name in self.classes), "class names must be text")
        self.rejection.check_classes(self.classes)
        if self.task:
            self.task.check_graph(graph, self.classes)
        if graph.output.layout is Layout.SCORES or self.stored_learning:
            self._check_scores()

    def _check_scores(self) -> None:
        score_count = self.graph.output.shape[0]
        if self.stored_learning:
            check_prototypes(self.stored_learning.prototypes, *self.embedding_shape)
            score_count += len(self.stored_learning.counts)
        class_count = len(self.classes)
        require(score_count == class_count, f"{score_count} scores, but {class_count} classes")

    @cached_property
    def learning(self) -> Learning:
        """The parameters of prototype learning, and the prototypes of `learned_classes`."""
        return self.stored_learning or estimate_learning(self.layers[-1].weights)

    @property
    def built_in_classes(self) -> tuple[str, ...]:
        return self.classes[: len(self.layers[-1].weights)]

    @property
    def learned_classes(self) -> tuple[str, ...]:
        return self.classes[len(self.layers[-1].weights) :]

    @property
    def embedding_shape(self) -> Pair:
        """The last hidden layer's channels, and the steps or pixels that an embedding sums."""
        require(
            not self.graph.is_quantised, "a network of quantised operators cannot learn classes"
        )
        require(len(self.layers) > 1, "a network without a hidden layer cannot learn classes")
        channel_count, *positions = self.shapes[-2][1]
        return channel_count, prod(positions)

    @cached_property
    def graph(self) -> Graph:
        """The typed graph, which `tritwave_sw.ir` describes."""
        return build_graph(self.input, self.layers)

    @property
    def spatial(self) -> tuple[Layer, ...]:
        """The layers that work on feature maps."""
        return tuple(layer for layer in self.layers if layer.input_layout is Layout.MAP)

    @property
    def temporal(self) -> tuple[Layer, ...]:
        """The layers that read the vectors of the last `vectors` windows. A plain CNN has none."""
        return self.layers[len(self.spatial) :]

    @property
    def vectors(self) -> int:
        """The paper's N_TCN: the number of vectors that the classifier spans."""
        histories = (node.history for node in self.graph.nodes if node.history)
        return next((each.length for each in histories if each.kind is HistoryKind.VECTORS), 1)

    @cached_property
    def steps(self) -> int:
        """The number of windows up to the first inference."""
        return self.graph.warm_up_count + 1

    @property
    def span(self) -> int:
        """The number of frames up to the first inference."""
        return self.input.frames + (self.steps - 1) * self.input.stride

    @cached_property
    def shapes(self) -> list[tuple[Shape, Shape]]:
        """Each layer's operand shape and output shape."""
        return [(node.operand_shape, node.output.shape) for node in self.graph.nodes]
