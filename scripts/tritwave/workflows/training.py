"""Planning a training, running it and evaluating its network."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tritwave_hw.compiler import choose_config, compile_network
from tritwave_sw.datasets import open_dataset
from tritwave_sw.errors import InputError
from tritwave_sw.evaluation import Evaluation, evaluate
from tritwave_sw.events import ReadOptions
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.network import Network
from tritwave_sw.network_file import load_network
from tritwave_sw.support.environment import disable_openmp_spinning
from tritwave_sw.support.extras import require_extra
from tritwave_sw.support.outputs import OutputFiles
from tritwave_sw.training import recipe as recipes
from tritwave_sw.training.plan import Plan, make_plan


@dataclass(frozen=True)
class TrainingResult:
    network_path: Path
    training_seconds: float
    evaluation: Evaluation
    description: str  # of the evaluated clips


@dataclass(frozen=True)
class TrainingJob:
    """The options of `tritwave train`."""

    recipe: str | None
    data_directory: Path | None
    output_directory: Path | None
    initial_network: str | None
    keep_classes: bool
    held_out: float | None
    config_name: str
    seed: int
    read_options: ReadOptions
    view_options: ViewOptions

    def run(self, outputs: OutputFiles, on_note: Callable[[str], None]) -> TrainingResult:
        """Train and evaluate. Invalid options are rejected before torch is imported."""
        recipe_name = self.recipe or ("fine-tune" if self.initial_network else "default")
        plan = self._make_plan(recipe_name)
        if isinstance(plan.network, Network):
            compile_network(plan.network, choose_config(self.config_name, plan.network))
        require_extra("train", "torch", "tensorboard")
        disable_openmp_spinning()
        from tritwave_sw.training.run import train

        data = plan.data
        for note in data.notes:
            on_note(note)
        directory = self.output_directory or Path("runs", Path(recipe_name).stem)
        trained = train(plan, directory, self.seed, self.view_options, on_note, outputs)
        evaluation = evaluate(trained.network, data.test or data.train, self.view_options)
        split = data.split if data.test else "the training clips, since none is held out"
        description = f"{self.data_directory}, {split}" if self.data_directory else split
        return TrainingResult(trained.path, trained.seconds, evaluation, description)

    def _make_plan(self, recipe_name: str) -> Plan:
        recipe, data = recipes.load_recipe(recipe_name), None
        if self.data_directory:
            held_out = recipe.held_out if self.held_out is None else self.held_out
            data = open_dataset(self.data_directory, self.read_options, held_out)
        if self.held_out is not None and (data is None or data.has_own_split):
            raise InputError("the data set has its own split, so --held-out does not apply")
        initial_network = load_network(self.initial_network) if self.initial_network else None
        return make_plan(recipe, data, initial_network, self.keep_classes)
