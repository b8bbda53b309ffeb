"""Object detection as a task of the training loop."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...boxes import BOX, Boxes, clip_boxes, create_box
from ...datasets.detection.dataset import DetectionSet
from ...datasets.detection.examples import Example, load_examples
from ...datasets.detection.layout import open_detection_set
from ...datasets.detection.simulated import VALIDATION_SEED, list_simulated_scenes
from ...errors import InputError
from ...evaluation.average_precision import measure_precision
from ...evaluation.detection import MIN_SCORE, evaluate_detector
from ...events.simulator import BOX_CLASSES
from ...events.simulator.detection_scenes import DISTRACTOR_SCENES
from ...ir.detection import (
    CELL_UNITS,
    CLASS_CHANNELS,
    LOGIT_FRACTION_BITS,
    Detection,
    compute_probability,
    compute_threshold,
)
from ...network import Layer, Network, Rejection
from ...reference.detection import decode_map
from ..quantised.recipe import TaskRecipe
from ..quantised.staged import StagedModel
from ..quantised.task import TaskOptions, TrainingTask
from ..quantised.topology import build_skeleton
from .batches import DetectionBatches, encode_frames
from .centernet import Targets, compute_losses
from .settings import DetectionSettings

_MAX_VALIDATION_EXAMPLES = 800
# The integers of the output map for a logit of 1, and for lengths of one cell.
_MAP_UNITS = torch.tensor([1 << LOGIT_FRACTION_BITS, *[CELL_UNITS] * 4])


class DetectionTask(TrainingTask):
    settings_class = DetectionSettings
    reads_events = True

    def __init__(self, recipe: TaskRecipe, options: TaskOptions) -> None:
        super().__init__(recipe, options)
        self.settings: DetectionSettings = recipe.settings
        image = self.settings.image
        self.encoder = image.build_encoder() if image else self.settings.input
        self.data = self._open_data()
        for note in self.data.notes:
            options.warn(note)
        self.output_count = len(self.data.classes) * len(CLASS_CHANNELS)
        graph = build_skeleton(self.encoder, recipe.layers, self.output_count)
        self.map_shape = graph.output.shape
        self.stride = self._compute_stride()
        self.cell_size = self.stride * self.encoder.width // self.encoder.shape[2]
        self.skeleton = self.build_network(tuple(node.operator for node in graph.nodes))
        self.scales = self._configure_last_layer()

    @cached_property
    def batches(self) -> DetectionBatches:
        examples = self._load_examples("train")
        if not examples:
            raise InputError("no label of the training data lies within its recording")
        heat_shape = len(self.data.classes), self.map_shape[1], self.map_shape[2]
        augment, size = self.settings.augment, self.recipe.batch
        return DetectionBatches(examples, self.encoder, augment, self.cell_size, heat_shape, size)

    @cached_property
    def validation_examples(self) -> list[Example]:
        examples = self._load_examples("validation")
        order = np.random.default_rng(0).permutation(len(examples))
        return [examples[index] for index in order[:_MAX_VALIDATION_EXAMPLES]]

    def describe_data(self) -> Any:
        digest = hashlib.sha256()
        for example in self.batches.examples:
            digest.update(example.boxes.tobytes())
            if self.options.data_directory:
                digest.update(example.read_frames().tobytes())
        return [self.data.classes, len(self.batches.examples), digest.hexdigest()]

    def draw_batch(self, rng: np.random.Generator) -> Sequence[Tensor]:
        inputs, targets = self.batches.sample_batch(rng)
        return inputs, *targets

    def compute_loss(self, model: StagedModel, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        heat, box = compute_losses(self._compute_maps(model, batch[0]), Targets(*batch[1:]))
        return {"loss": heat + self.settings.box_loss * box, "heat": heat, "box": box}

    def validate_model(self, model: StagedModel) -> dict[str, float]:
        return self.measure_examples(model, self.validation_examples)

    def evaluate_model(self, model: StagedModel) -> dict[str, Any]:
        metrics = self.measure_examples(model, self._load_examples("test"))
        return {"data": self.data.test_description, **metrics}

    @torch.no_grad()
    def measure_examples(self, model: StagedModel, examples: Sequence[Example]) -> dict[str, float]:
        """Return the average precisions of a model, which may be float, on the capture grid."""
        images: list[tuple[Boxes, Boxes]] = []
        for group in batched(examples, self.recipe.batch, strict=False):
            inputs = np.stack([encode_frames(each.read_frames(), self.encoder) for each in group])
            maps = self._compute_maps(model, torch.from_numpy(inputs).transpose(1, 2)).cpu()
            maps *= _MAP_UNITS.repeat(len(self.data.classes))[:, None, None]
            detections = map(self._decode_boxes, maps.round().int().numpy())
            images += zip((each.boxes for each in group), detections, strict=True)
        if not images:
            return {}
        precision = measure_precision(images, self.data.classes, self.settings.threshold)
        metrics = {"map50": precision.map50, "map": precision.map}
        metrics |= {f"ap50/{name}": result.ap50 for name, result in precision.classes.items()}
        return {name: value for name, value in metrics.items() if value is not None}

    def build_network(self, layers: tuple[Layer, ...]) -> Network:
        settings, directory = self.settings, self.options.data_directory
        min_activity = 0 if settings.image else settings.min_activity
        return Network(
            self.encoder,
            layers,
            self.data.classes,
            f"trained on {directory.resolve().name}" if directory else self.recipe.description,
            Rejection(min_activity=min_activity, skip_idle=not settings.image, votes=0),
            task=Detection(self.stride, compute_threshold(settings.threshold), settings.max_boxes),
        )

    def evaluate_network(self, network: Network) -> dict[str, Any]:
        samples, description = self.data.test, self.data.test_description
        if not samples:
            samples, description = self.data.train, "the training files, since none is held out"
        precision = evaluate_detector(network, samples, self.options.view_options)
        for note in precision.notes:
            self.options.warn(note)
        return {"data": description, **precision.to_json()}

    def _open_data(self) -> DetectionSet:
        options = self.options
        data = self._open_directory() if options.data_directory else self._list_scenes()
        if options.held_out is not None and data.has_own_split:
            raise InputError("the data set has its own split, so --held-out does not apply")
        if not (data.train and data.classes):
            raise InputError(f"{options.data_directory}: the data set has no training boxes")
        return data

    def _open_directory(self) -> DetectionSet:
        settings, options = self.settings, self.options
        assert options.data_directory
        held_out = settings.held_out if options.held_out is None else options.held_out
        return open_detection_set(
            options.data_directory,
            options.read_options,
            held_out,
            settings.classes,
            settings.label_names,
            takes_images=settings.image is not None,
        )

    def _list_scenes(self) -> DetectionSet:
        simulated, classes = self.settings.simulated, self.settings.classes or BOX_CLASSES
        for name in (name for name in classes if name not in BOX_CLASSES):
            raise InputError(f"the simulator labels no `{name}`, so the recipe needs --data DIR")
        if not simulated:
            raise InputError("the recipe has no `simulated` table, so it needs --data DIR")
        seconds, count = simulated.seconds, simulated.test_scenes
        distractors = list_simulated_scenes(
            simulated.distractor_scenes, seconds, simulated.scenes, classes, DISTRACTOR_SCENES
        )
        return DetectionSet(
            classes,
            list_simulated_scenes(simulated.scenes, seconds, 0, classes) + distractors,
            list_simulated_scenes(simulated.validation_scenes, seconds, VALIDATION_SEED, classes),
            list_simulated_scenes(count, classes=classes),
            f"{count} unseen simulated scenes",
            has_own_split=True,
        )

    def _load_examples(self, split: str) -> list[Example]:
        samples, window_count = getattr(self.data, split), self.settings.windows
        return load_examples(samples, self.skeleton, window_count, self.options.view_options)

    def _compute_stride(self) -> int:
        (_, *input_size), (_, *map_size) = self.encoder.shape, self.map_shape
        stride = input_size[0] // map_size[0] if map_size else 0
        if [side * stride for side in map_size] != input_size:
            raise InputError(
                f"the layers must end in a map whose sides are the input's {input_size} divided by "
                f"one integer, not {map_size}"
            )
        return stride

    def _configure_last_layer(self) -> Tensor:
        """Scale each output to a deviation of about 1. Return the logits or cells of that unit."""
        default_size = self.encoder.width / 4, self.encoder.height / 4
        scales, biases = [], []
        for name in self.data.classes:
            size = self.settings.box_sizes.get(name, default_size)
            half_size = [side / self.cell_size / 2 for side in size]
            offset_scales = [max(half / 3, 0.5) for half in half_size]
            scales += [2, *half_size, *offset_scales]
            biases += [-2, 2, 2, *(0.5 / scale for scale in offset_scales)]
        units = torch.tensor(scales) * _MAP_UNITS.repeat(len(self.data.classes))
        *hidden, last = self.recipe.layers
        last = replace(last, unit=tuple(units.tolist()), bias=tuple(biases))
        self.recipe = replace(self.recipe, layers=(*hidden, last))
        return torch.tensor(scales)[:, None, None]

    def _compute_maps(self, model: StagedModel, inputs: Tensor) -> Tensor:
        return model(inputs.to(model.device), 1)[:, :, 0] * self.scales.to(model.device)

    def _decode_boxes(self, output_map: np.ndarray) -> Boxes:
        detection = Detection(self.stride, compute_threshold(MIN_SCORE), self.settings.max_boxes)
        rows = [
            create_box(
                0,
                box.compute_bounds(self.cell_size),
                box.class_index,
                compute_probability(box.logit),
            )
            for box in decode_map(output_map, detection).boxes
        ]
        return clip_boxes(np.array(rows, BOX), self.encoder.width, self.encoder.height)
