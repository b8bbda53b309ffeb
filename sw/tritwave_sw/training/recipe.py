"""A recipe: the topology, the frame settings, the augmentation and the stages of one training."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..errors import InputError
from ..ir.polynomial import PolynomialInput
from ..ir.prototypes import FRACTION_BITS, MAX_OFFSET
from ..ir.registry import INPUT_TYPES
from ..ir.schema import Reserved
from ..network import FrameInput, Network, Rejection
from ..support.settings import convert_table, format_suggestion, read_toml
from .baselines.float_network import FloatTopology
from .topology import Topology, require_within

VERSION = 1
MOTION_SEGMENTS = 3  # `motion_loss` compares this many parts of a window
SHIPPED = Path(__file__).parent / "recipes"
Swaps = tuple[tuple[str, str], ...]
Schedule = tuple[tuple[float, float], ...]  # (epoch, the value from then on)
WeightMode = Literal["float", "ternary", "learned", "inq"]


@dataclass(frozen=True)
class Augment:
    """Random changes to each sample, made on the capture grid."""

    shift: int = 0  # pixels, at most, each way
    rotate: float = 0  # degrees
    zoom: float = 0  # each axis apart, as a share of the size
    warp: float = 0  # pixels of smooth distortion
    drop: float = 0  # a sample loses up to this share of its pixels
    invert: bool = False  # swap ON and OFF in half of the samples
    # Each of these changes half of the samples, and lists the classes that it swaps.
    mirror: Literal[False] | Swaps = False
    reverse: Literal[False] | Swaps = False
    noise_hz: float | None = None  # half of the samples get noise events, up to this rate a pixel

    def __post_init__(self) -> None:
        if self.noise_hz is not None:
            require_within(self, noise_hz=(0, 100))
        require_within(self, shift=(0, 4096), rotate=(0, 180), warp=(0, 4096))
        require_within(self, zoom=(0, 0.9), drop=(0, 1))
        for key, swaps in (("mirror", self.mirror), ("reverse", self.reverse)):
            names = [name for pair in swaps or () for name in pair]
            if duplicates := [name for name in names if names.count(name) > 1]:
                raise InputError(f"`{key}` names {duplicates[0]} twice")


@dataclass(frozen=True)
class Stage:
    epochs: float
    rate: float = 0.01  # decays along a cosine to `final_rate`
    final_rate: float = 1e-5
    rates: Schedule = ()  # in place of the cosine
    optimiser: Literal["muon", "adam"] = "muon"
    decay: float = 0.1
    weights: WeightMode = "ternary"
    freeze: Schedule = ()  # for INQ, the share of the weights that is ternary and fixed
    activations: Literal["float", "ternary"] = "ternary"
    part: Literal["all", "cnn", "tcn"] = "all"
    statistics: Literal["batch", "fixed"] = "batch"
    smoothing: float = 0.1  # of the labels
    window_loss: float = 0  # weight of the loss of a training-only classifier on single windows
    distil: float = 0  # the share of the target that is the previous stage's output
    activity: float = 0  # weight of the share of non-zero activations in the 2-D layers
    flip_polarity: float = 0  # the probability for each non-zero pixel
    dead_zone: int | None = None  # the first layer's sums up to this magnitude give zero
    fixed_layers: int | None = None  # this many leading layers do not learn
    motion_loss: float | None = None  # weight of a training-only regression of a window's motion
    latent_limit: float | None = None  # of a latent weight, in mean magnitudes of its channel

    def __post_init__(self) -> None:
        require_within(self, epochs=(1e-6, 1e6), rate=(0, 1), final_rate=(0, 1), decay=(0, 1))
        require_within(self, smoothing=(0, 1), distil=(0, 1), flip_polarity=(0, 1))
        require_within(self, window_loss=(0, 100), activity=(0, 100))
        if self.latent_limit is not None:
            require_within(self, latent_limit=(1.5, 100))
        for name in ("dead_zone", "fixed_layers", "motion_loss"):
            if getattr(self, name) is not None:
                require_within(self, **{name: (0, 100)})
        for name, schedule in (("rates", self.rates), ("freeze", self.freeze)):
            epochs = [epoch for epoch, _ in schedule]
            if epochs != sorted(set(epochs)) or not all(0 <= e < self.epochs for e in epochs):
                raise InputError(
                    f"the epochs of `{name}` must rise, from 0 to below {self.epochs:g}"
                )
            if not all(0 <= value <= 1 for _, value in schedule):
                raise InputError(f"the values of `{name}` must be from 0 to 1")
        if (self.weights == "inq") != bool(self.freeze):
            raise InputError('`weights = "inq"` and `freeze` go together')

    def get_rate(self, epoch: float) -> float:
        if self.rates:
            return _get_scheduled_value(self.rates, epoch, self.rate)
        return interpolate_cosine(self.rate, self.final_rate, epoch, self.epochs)

    def get_frozen_share(self, epoch: float) -> float:
        return _get_scheduled_value(self.freeze, epoch, 0)


@dataclass(frozen=True)
class Simulated:
    """The simulated clips that are used if no data is given."""

    clips: int  # of each class, each of a different subject
    seconds: float = 1
    test_people: int = 50
    test_seconds: float = 2
    background_clips: int | None = None  # scenes without a gesture, for the background class

    def __post_init__(self) -> None:
        if self.background_clips is not None:
            require_within(self, background_clips=(0, 10**6))
        require_within(self, clips=(1, 10**6), test_people=(1, 10**6))
        require_within(self, seconds=(0.01, 600), test_seconds=(0.01, 600))


@dataclass(frozen=True)
class Stream:
    """A batch is one stream of clip segments, so that its inferences share their maps."""

    shortest: float = 0.4  # seconds of a segment
    longest: float = 1
    settle: float = 0.2  # seconds from a segment's start that the loss ignores

    def __post_init__(self) -> None:
        require_within(self, longest=(0.001, 600), shortest=(0.001, self.longest))
        require_within(self, settle=(0, self.shortest))


@dataclass(frozen=True)
class Transfer:
    """Training-only classes, which prepare the network for classes that are learned later."""

    motions: int = 0  # procedurally generated, each one class
    splices: bool = False  # classes that join halves of the pictures of two of the data's classes
    clips: int = 24  # of each class; those of a motion have different subjects
    seconds: float = 1.6
    share: float = 0.3  # of the samples
    shift: int = FRACTION_BITS  # of the learning rule
    offset_bias: int = 0  # added to the trained offset: a positive one favours learned classes

    def __post_init__(self) -> None:
        require_within(self, motions=(0, 10**4), clips=(1, 10**4), seconds=(0.01, 600))
        require_within(self, share=(0.01, 0.9), shift=(0, FRACTION_BITS))
        require_within(self, offset_bias=(-MAX_OFFSET, MAX_OFFSET))
        if not (self.motions or self.splices):
            raise InputError("it needs `motions` or `splices`")

    def count_classes(self, network: Network) -> int:
        count = len(network.classes) - (network.rejection.background is not None)
        return self.motions + self.splices * 2 * count * (count - 1)


@dataclass(frozen=True)
class Recipe:
    stages: tuple[Stage, ...]
    input: FrameInput | PolynomialInput = field(default_factory=FrameInput)
    network: Topology = field(default_factory=Topology)
    float_network: FloatTopology | None = None  # in place of `network`
    augment: Augment = field(default_factory=Augment)
    simulated: Simulated | None = None
    stream: Stream | None = None
    transfer: Transfer | None = None
    rejection: Rejection | None = None  # by default the initial network's, or else `Rejection()`
    batch: int = 32
    epoch: int | None = None  # samples in one; by default as many as the clips have
    held_out: float = 0.2  # a share or a count, where the data has no split of its own
    train_stride: int | None = None  # frames between windows in training, if not `input.stride`
    init_stride: int | None = None  # frames between windows, if not the initial network's
    background_share: float | None = None  # of the samples of the network's classes, if simulated
    description: str = ""  # of the data, for the network's file

    def __post_init__(self) -> None:
        require_within(self, batch=(2, 1 << 16))
        if self.epoch is not None:
            require_within(self, epoch=(1, 1e9))
        if self.background_share is not None:
            require_within(self, background_share=(0.01, 0.99))
        if self.train_stride is not None:
            require_within(self, train_stride=(1, self.input.stride))
            if self.float_network or self.input.has_time_bins:
                raise InputError("`train_stride` is for windows of frames, not for time bins")
        if self.transfer and self.transfer.splices and self.input.has_time_bins:
            raise InputError("`transfer.splices` is for windows of frames, not for time bins")
        if self.predicts_motion:
            self._check_motion_loss()
        last = self.stages[-1] if self.stages else None
        if last and self.float_network:
            self._check_float()
        elif last is None or last.activations != "ternary" or last.weights == "float":
            raise InputError("the last of the `stages` must have ternary weights and activations")
        if last.freeze and last.freeze[-1][1] != 1:
            raise InputError("the last stage's `freeze` must reach 1")
        if last.part == "cnn":
            raise InputError('the last stage must train the classifier, so not `part = "cnn"`')
        if self.stages[0].distil:
            raise InputError("the first stage has no earlier one to `distil`")
        for before, stage in zip(self.stages, self.stages[1:], strict=False):
            if stage.distil and (before.part == "cnn") != (stage.part == "cnn"):
                raise InputError('`distil` needs `part = "cnn"` in both stages or in neither')

    @property
    def predicts_motion(self) -> bool:
        return any(stage.motion_loss for stage in self.stages)

    def _check_motion_loss(self) -> None:
        if self.float_network or self.input.has_time_bins or self.input.frames < MOTION_SEGMENTS:
            raise InputError(
                f"`motion_loss` needs windows of at least {MOTION_SEGMENTS} frames, not time bins"
            )

    def _check_float(self) -> None:
        if self.transfer:
            raise InputError("a `float_network` cannot learn classes, so it takes no `transfer`")
        required = {
            "weights": "float",
            "activations": "float",
            "part": "all",
            "statistics": "batch",
        }
        for key, value in required.items():
            if any(getattr(stage, key) != value for stage in self.stages):
                raise InputError(f'`float_network` needs `{key} = "{value}"` in every stage')

    def steps(self, stage: Stage, samples: int) -> int:
        """Return the number of batches in `stage`, if the clips have `samples` distinct samples."""
        return math.ceil(stage.epochs * (self.epoch or samples) / self.batch)


def load_recipe(source: str) -> Recipe:
    """Load a shipped recipe by its name, or any recipe by its path."""
    table = read_recipe_table(source)
    if isinstance(table.get("input"), dict):
        table["input"] = _drop_reserved_keys(table["input"])
    return convert_table(Recipe, table, source)


def _drop_reserved_keys(table: dict[str, Any]) -> dict[str, Any]:
    """Remove the keys that have no effect from the `input` table of a polynomial encoder."""
    keys = INPUT_TYPES[PolynomialInput].attributes
    if not table.keys() & (keys.keys() - INPUT_TYPES[FrameInput].attributes.keys()):
        return table
    return {key: value for key, value in table.items() if not isinstance(keys.get(key), Reserved)}


def read_recipe_table(
    source: str, directory: Path = Path(), derived_paths: tuple[Path, ...] = ()
) -> dict[str, Any]:
    """Return a recipe's table, merged over the table of its `base`."""
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    path = shipped.get(source, directory / source).resolve()
    if not path.is_file():
        raise InputError(f"{source}: no such file or recipe: {format_suggestion(source, shipped)}")
    if path in derived_paths:
        raise InputError(f"{source}: the recipe is its own `base`")
    table = read_toml(path)
    if (version := table.pop("version", VERSION)) != VERSION:
        raise InputError(f"{source}: its format is version {version!r}, not {VERSION}")
    if "base" not in table:
        return table
    merged = read_recipe_table(str(table.pop("base")), path.parent, (*derived_paths, path))
    for key, value in table.items():
        both_tables = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if both_tables else value
    return merged


def interpolate_cosine(first: float, last: float, position: float, length: float) -> float:
    """Return the value at `position` on half a cosine period of `length`."""
    return last + (first - last) * ((1 + math.cos(math.pi * position / length)) / 2)


def _get_scheduled_value(schedule: Schedule, epoch: float, before: float) -> float:
    return next((value for start, value in reversed(schedule) if start <= epoch), before)
