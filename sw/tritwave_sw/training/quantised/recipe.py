"""A recipe that has a `task`: its settings, its layers and its stages."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from ...errors import InputError
from ...support.settings import convert_table
from ..recipe import interpolate_cosine, read_recipe_table
from ..topology import require_within
from .task import get_task_class
from .topology import LayerSpec


@dataclass(frozen=True)
class TaskStage:
    steps: int  # batches
    rate: float = 0.01  # rises linearly over `warmup`, and decays along a cosine to `final_rate`
    final_rate: float = 1e-5
    warmup: float = 0.02  # a share of `steps`
    optimiser: Literal["muon", "adam"] = "muon"
    decay: float = 0.1
    weights: Literal["float", "quantised"] = "quantised"
    activations: Literal["float", "quantised"] = "quantised"  # floats are clipped, but not rounded
    # With "recurrence", the forward pass of a state-space layer is its integer recurrence.
    states: Literal["convolution", "recurrence"] = "convolution"
    statistics: Literal["batch", "fixed"] = "batch"
    latent_limit: float = 2.2  # of a ternary layer's latent weights, in mean magnitudes

    def __post_init__(self) -> None:
        require_within(self, steps=(1, 1e9), rate=(0, 1), final_rate=(0, 1), decay=(0, 1))
        require_within(self, warmup=(0, 1), latent_limit=(1.5, 100))
        if self.states == "recurrence" and not self.is_quantised:
            raise InputError('`states = "recurrence"` needs quantised weights and activations')

    @property
    def is_quantised(self) -> bool:
        return self.weights == self.activations == "quantised"

    def get_rate(self, step: int) -> float:
        """Return the learning rate after `step` batches."""
        rate = interpolate_cosine(self.rate, self.final_rate, step, self.steps)
        return rate * min((step + 1) / (self.warmup * self.steps + 1), 1)


@dataclass(frozen=True)
class _CommonKeys:
    task: str
    stages: tuple[TaskStage, ...]
    layers: tuple[LayerSpec, ...] = ()
    batch: int = 32
    multiplier_bits: int = 9
    description: str = ""  # of the data, for the network's file

    def __post_init__(self) -> None:
        require_within(self, batch=(1, 1 << 16), multiplier_bits=(4, 15))
        if not self.stages:
            raise InputError("`stages` must have at least one stage")


@dataclass(frozen=True)
class TaskRecipe(_CommonKeys):
    settings: Any = None  # an instance of the task's `settings_class`


def load_task_recipe(source: str) -> TaskRecipe:
    """Load a shipped recipe by its name, or any recipe by its path."""
    table = read_recipe_table(source)
    settings_table = table.pop("settings", {})
    recipe = TaskRecipe(**vars(convert_table(_CommonKeys, table, source)))
    settings_class = get_task_class(recipe.task).settings_class
    settings: object = convert_table(settings_class, settings_table, f"{source}: `settings`")
    return replace(recipe, settings=settings)
