"""Random learned classes for a random clip, and random operations on them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from tritwave_hw.compiler.prototypes import can_learn
from tritwave_hw.config import Config
from tritwave_hw.target.prototypes import MAX_EXAMPLE_WINDOWS
from tritwave_sw.clip import BaseClip, Clip
from tritwave_sw.ir.prototypes import FRACTION_BITS, MAX_COUNT, MAX_OFFSET
from tritwave_sw.network import Learning, Network, Sums
from tritwave_sw.reference import golden

from ..learning.model import OperationModel
from ..learning.operations import Operation
from .random_values import draw_choice

_LOCKED_DURING_EXAMPLE = {
    "learning_select": {"index": 255},
    "learning_example": {"windows": 1},
    "learning_count": {"windows": 1},
    "learning_prototype": {"value": 1},
}


def draw_learned_classes(rng: Generator, clip: Clip, config: Config) -> Clip:
    """Return the clip with prototypes near its embeddings, and scores near the built-in ones."""
    network = clip.network
    if not (config.learned_classes and can_learn(network)):
        return clip
    steps = [step for step in golden.run(network, clip.frames()) if step.scores is not None]
    class_count = int(rng.integers(config.learned_classes + 1))
    prototypes = np.zeros((class_count, network.embedding_shape[0]), np.int32)
    for prototype in prototypes:
        prototype[:] = _draw_prototype(rng, network, steps[rng.integers(len(steps))].embedding)
    scores = [step.scores for step in steps if step.scores is not None]
    best_score = int(scores[rng.integers(len(scores))].max())
    offset = max(best_score + int(rng.integers(-1, 4)), 0)
    learning = Learning(
        offset=min(
            draw_choice(rng, offset, offset, offset, int(rng.integers(1 << 17))), MAX_OFFSET
        ),
        shift=draw_choice(rng, FRACTION_BITS, int(rng.integers(FRACTION_BITS + 1))),
        prototypes=prototypes,
        counts=np.array([_draw_count(rng) for _ in prototypes], np.int32),
    )
    classes = *network.classes, *(f"learned {index}" for index in range(class_count))
    return replace(clip, network=replace(network, classes=classes, stored_learning=learning))


def draw_operations(seed: int, clip: BaseClip, config: Config) -> list[tuple[Operation, object]]:
    """Return random operations between the frames of `clip`, with their expected results."""
    rng, model = default_rng([seed, 4]), OperationModel(clip, config.learned_classes)
    learned = range(model.first_class, model.first_class + config.learned_classes)

    # The model runs each call before the next is drawn.
    def iterate_calls(frame: int) -> Iterator[tuple[Any, ...]]:
        if model.decision and model.decision.frame == frame:
            if not model.was_learning and rng.random() < 0.5:
                yield "read_while_busy", int(rng.choice(learned))
            yield "read_decision", learned.stop
        yield ("read_example",)
        if frame == clip.frame_count:
            yield from [("end_example",)] * model.table.is_learning
            yield from (("read", index) for index in learned)
        elif rng.random() * clip.network.input.stride < 1:
            for _ in range(rng.integers(4)):
                yield _draw_call(rng, clip.network, model, learned)
                yield ("read_example",)

    return model.run_clip(
        lambda frame: (Operation(frame, call[0], call[1:]) for call in iterate_calls(frame))
    )


def _draw_call(
    rng: Generator, network: Network, model: OperationModel, learned: range
) -> tuple[Any, ...]:
    """Return an operation's name and arguments. Some are invalid, and must change nothing."""
    invalid_index = draw_choice(rng, learned.start - 1, learned.stop, 511)
    index = invalid_index if rng.random() < 0.15 else int(rng.choice(learned))
    if model.table.is_learning:
        locked_write = "write_register", *draw_choice(rng, *_LOCKED_DURING_EXAMPLE.items())
        calls = [("end_example",), ("delete", index), *[locked_write] * 2, *[("read_example",)] * 4]
    else:
        window_count = draw_choice(rng, 1, 1, 2, 3, int(rng.integers(MAX_EXAMPLE_WINDOWS)) + 1)
        calls = [
            *[("learn", index, window_count)] * 4,
            ("delete", index),
            ("read", index),
            ("load", index, _draw_prototype(rng, network, None).tolist(), _draw_count(rng)),
            ("write_register", "learning_select", {"index": learned.start - 1}),
        ]
    return calls[rng.integers(len(calls))]


def _draw_prototype(rng: Generator, network: Network, embedding: Sums | None) -> Sums:
    """Return values near `embedding`, or else at or between the limits."""
    channel_count, position_count = network.embedding_shape
    limit, unit = position_count << FRACTION_BITS, 1 << FRACTION_BITS
    if embedding is None or rng.random() < 0.3:
        values = rng.integers(-limit, limit + 1, channel_count) * draw_choice(rng, 1, limit)
    else:
        values = embedding * unit + rng.integers(-2, 3, channel_count) * draw_choice(rng, 0, 1, 32)
    return np.asarray(values.clip(-limit, limit), np.int32)


def _draw_count(rng: Generator) -> int:
    return draw_choice(
        rng, 1, MAX_COUNT - 1, MAX_COUNT, 1 + int(rng.integers(1 << rng.integers(7)))
    )
