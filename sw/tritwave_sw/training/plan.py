"""A training's data and network shape, validated before any clip is read."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ..datasets import DataSet, LabelledClip
from ..datasets.labelled import normalise_label
from ..errors import InputError
from ..events.simulator import CLASSES, SIZE
from ..network import BACKGROUND, Classifier, Learning, Network, Rejection
from .baselines.float_network import FloatNetwork
from .recipe import Recipe, Simulated
from .simulated import REPLAY, simulate_backgrounds, simulate_dataset, simulate_motions


@dataclass(frozen=True)
class Plan:
    recipe: Recipe
    data: DataSet
    network: Network | FloatNetwork  # has the result's shape
    init: Network | None  # if given, `network` holds its layers, except for the classifier
    background: tuple[LabelledClip, ...] = ()  # simulated training clips, in addition to `data`
    motions: tuple[tuple[LabelledClip, ...], ...] = ()  # the clips of each training-only class
    replay: tuple[LabelledClip, ...] = ()  # simulated training clips of the kept classes


def make_plan(
    recipe: Recipe,
    data: DataSet | None = None,
    init: Network | None = None,
    keep_classes: bool = False,
) -> Plan:
    """Plan a training on `data`, or without it on the recipe's simulated subjects.

    The topology and frame settings of `init` replace the recipe's, except for `init_stride`. With
    `keep_classes`, the classes of `init` keep their indices, and the data's others follow.
    """
    if keep_classes and init is None:
        raise InputError("--keep-classes needs --init")
    is_simulated = data is None
    if data is not None:
        description = f"trained on {len(data.train):,} clips"
        if recipe.description and not recipe.simulated:
            description += f" of {recipe.description}"
    elif recipe.simulated:
        data = simulate_dataset(recipe.simulated)
        description = f"trained on {len(data.train):,} simulated clips and no real one"
    else:
        raise InputError("the recipe simulates no clips, so it needs --data")
    if len(data.classes) < 2 and not keep_classes:
        raise InputError(f"training needs two classes, and the data has only `{data.classes[0]}`")
    if not data.train:
        raise InputError("the data has no clips to train on, only to test")
    if keep_classes and init and recipe.rejection is None:
        recipe = replace(recipe, rejection=replace(init.rejection, wake_classes=None))
    classes = data.classes
    background = () if _find_background(classes, recipe) else _list_backgrounds(recipe, init)
    if background:
        classes = *classes, BACKGROUND
        description += f", with {len(background):,} simulated clips without a gesture"
    replay: tuple[LabelledClip, ...] = ()
    if keep_classes and init:
        classes, replay = _keep_classes(recipe, classes, init)
        replay = () if is_simulated else replay
    motions = simulate_motions(recipe.transfer) if recipe.transfer else ()
    if motions:
        description += f", and {len(motions):,} simulated motions as training-only classes"
    network = _make_skeleton(recipe, classes, init)
    if is_simulated and isinstance(network, Network) and network.input.sensor is None:
        network = replace(network, input=replace(network.input, sensor=(SIZE, SIZE)))
    if init:
        description += f", starting from a network {init.description}".rstrip()
    if isinstance(network, Network):
        network = replace(network, rejection=_make_rejection(recipe, classes, init))
    return Plan(
        recipe, data, replace(network, description=description), init, background, motions, replay
    )


def _make_skeleton(
    recipe: Recipe, classes: tuple[str, ...], init: Network | None
) -> Network | FloatNetwork:
    if init is None:
        if recipe.init_stride is not None:
            raise InputError("the recipe has an `init_stride`, so it needs --init")
        return (recipe.float_network or recipe.network).build_skeleton(recipe.input, classes)
    if recipe.float_network:
        raise InputError("a `float_network` cannot start from a ternary one, so drop --init")
    shape = len(classes), *init.layers[-1].weights.shape[1:]
    layers = *init.layers[:-1], Classifier(np.ones(shape, np.int8))
    stride = init.input.stride if recipe.init_stride is None else recipe.init_stride
    learning = init.stored_learning and Learning(init.learning.offset, init.learning.shift)
    return Network(replace(init.input, stride=stride), layers, classes, stored_learning=learning)


def _find_background(classes: tuple[str, ...], recipe: Recipe) -> str | None:
    """Return the class that the recipe names, or else the one called `background`, if any."""
    if recipe.rejection and recipe.rejection.background is not None:
        name = recipe.rejection.background
        return name if name in classes or name != BACKGROUND else None
    return next((name for name in classes if name.casefold() == BACKGROUND), None)


def _make_rejection(recipe: Recipe, classes: tuple[str, ...], init: Network | None) -> Rejection:
    inherited = replace(init.rejection, wake_classes=None) if init else Rejection()
    return replace(recipe.rejection or inherited, background=_find_background(classes, recipe))


def _get_replay_settings(recipe: Recipe, init: Network) -> Simulated:
    seconds = max(REPLAY.seconds, ceil(12 * init.span / init.input.fps) / 10)
    return recipe.simulated or replace(REPLAY, seconds=seconds)


def _list_backgrounds(recipe: Recipe, init: Network | None) -> tuple[LabelledClip, ...]:
    if init and init.rejection.background is not None:
        return simulate_backgrounds(_get_replay_settings(recipe, init))
    return simulate_backgrounds(recipe.simulated) if recipe.simulated else ()


def _keep_classes(
    recipe: Recipe, classes: tuple[str, ...], init: Network
) -> tuple[tuple[str, ...], tuple[LabelledClip, ...]]:
    """Return the classes of `init` and then the others, and simulated clips of the kept ones."""
    labels, kept = set(map(normalise_label, classes)), set(map(normalise_label, init.classes))
    for name in init.classes:
        if normalise_label(name) not in labels and name not in CLASSES:
            raise InputError(
                f"--keep-classes: class `{name}` is neither in the data nor simulated, so training "
                "would forget it: add recordings of it, or use `tritwave learn`"
            )
    clips = simulate_dataset(_get_replay_settings(recipe, init)).train
    new_classes = (name for name in classes if normalise_label(name) not in kept)
    return (*init.classes, *new_classes), tuple(c for c in clips if c.label in init.classes)
