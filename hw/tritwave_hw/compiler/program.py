"""The compiler's passes, and the `Program` that they build."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tritwave_sw.network import Network

from ..config import Config
from ..target.image import RecordData, build_image
from ..target.prototypes import count_merge_cycles, count_scoring_cycles
from .descriptors import Descriptor, build_descriptor
from .front_ends import get_front_end
from .legalisation import lowered
from .limits import check_requirements
from .lowering import EngineLayer, lower_graph
from .map_allocation import allocate_maps
from .map_heads import count_map_head_cycles
from .prototypes import can_learn
from .quantised.encoding import build_quantised_descriptors, build_quantised_records
from .quantised.map_allocation import allocate_branching_maps
from .quantised.schedule import QuantisedSchedule, create_schedule
from .records import (
    build_descriptor_record,
    build_rejection_record,
    build_threshold_records,
    build_weight_records,
)
from .requirements import (
    check_core_type,
    check_has_engine,
    iterate_head_requirements,
    iterate_offset_requirements,
    iterate_size_requirements,
)
from .schedule import Schedule
from .weight_allocation import allocate_weights

TICK_TO_INTERRUPT = 3  # the cycles of an inference that belong to no layer


@dataclass(frozen=True, eq=False)
class Program:
    """A network, compiled for one core. Each comment names the pass that sets the field."""

    network: Network  # legalise
    config: Config
    has_embedding: bool = False  # legalise; whether the prototype head can learn
    layers: Sequence[EngineLayer] = ()  # lower
    schedules: Sequence[Schedule] = ()  # schedule; allocate may split the classifier
    first_units: Sequence[int] = ()  # allocate
    map_bases: Mapping[str, int] = field(default_factory=dict)  # allocate; by tensor name
    descriptors: list[Descriptor] = field(default_factory=list)  # encode

    @property
    def layer_cycles(self) -> list[int]:
        """Each layer's cycle count when no block is skipped."""
        return [schedule.worst_cycles for schedule in self.schedules]

    @property
    def quantised_schedules(self) -> list[QuantisedSchedule]:
        """`schedules` for a network of quantised operators, and otherwise empty."""
        return [each for each in self.schedules if isinstance(each, QuantisedSchedule)]

    def count_head_cycles(self, learned_count: int, merge: bool = False) -> int:
        """Return the head's cycles to list boxes, or to score and `merge` learned classes."""
        config = self.config
        if not (config.learned_classes and self.has_embedding):
            return config.learned_classes + count_map_head_cycles(self.network)
        channel_count, _ = self.network.embedding_shape
        merge_cycles = count_merge_cycles(channel_count) if merge else 0
        return count_scoring_cycles(config, channel_count, learned_count) + merge_cycles

    @property
    def worst_cycles(self) -> int:
        """The maximum cycle count from the tick that closes a window to the result's interrupt.

        With a prototype head, it is that of a full table, and includes the merge that follows.
        """
        head_cycles = self.count_head_cycles(self.config.learned_classes, merge=True)
        return sum(self.layer_cycles) + head_cycles + TICK_TO_INTERRUPT

    @cached_property
    def image(self) -> NDArray[np.uint32]:
        """The words for the `image` register. They are serialised on first use."""
        config, encoder = self.config, self.network.input
        records = [
            build_descriptor_record(self.descriptors, config),
            *self._build_parameter_records(),
            *get_front_end(encoder).build_records(self.network, config),
            build_rejection_record(self.network, config, self.has_embedding),
        ]
        return build_image(records, config)

    def _build_parameter_records(self) -> list[RecordData]:
        if schedules := self.quantised_schedules:
            return list(build_quantised_records(schedules, self.config))
        arguments = self.schedules, self.first_units, self.config
        return [*build_weight_records(*arguments), *build_threshold_records(*arguments)]


def legalise(program: Program) -> Program:
    """Rewrite the network into one that the engine can execute."""
    network, config = program.network, program.config
    check_core_type(network, config)
    check_requirements(iterate_head_requirements(network, config), config)
    return replace(program, network=lowered(network), has_embedding=can_learn(network))


def lower(program: Program) -> Program:
    """Convert each operator to a kernel, and check the sizes against the core's limits."""
    layers = lower_graph(program.network.graph)
    check_requirements(iterate_size_requirements(program.network, layers), program.config)
    return replace(program, layers=layers)


def schedule(program: Program) -> Program:
    """Map each kernel onto the array."""
    schedules = [create_schedule(layer, program.config) for layer in program.layers]
    return replace(program, schedules=schedules)


def allocate(program: Program) -> Program:
    """Assign output channels to units, and addresses to feature maps."""
    weights = allocate_weights(program.schedules, program.config)
    if program.config.max_offset:
        check_requirements(iterate_offset_requirements(weights.schedules), program.config)
    if program.quantised_schedules:
        map_bases, requirement = allocate_branching_maps(weights.schedules)
        check_requirements([requirement], program.config)
    else:
        map_bases = allocate_maps(weights.schedules, program.config)
    return replace(
        program, schedules=weights.schedules, first_units=weights.first_units, map_bases=map_bases
    )


def encode(program: Program) -> Program:
    """Build each layer's descriptor."""
    if schedules := program.quantised_schedules:
        descriptors = build_quantised_descriptors(schedules, program.map_bases)
        return replace(program, descriptors=descriptors)
    descriptors = [
        build_descriptor(layer_schedule, first_unit, program.map_bases)
        for layer_schedule, first_unit in zip(program.schedules, program.first_units, strict=True)
    ]
    return replace(program, descriptors=descriptors)


PASSES: tuple[Callable[[Program], Program], ...] = (legalise, lower, schedule, allocate, encode)


def compile_network(network: Network, config: Config) -> Program:
    """Compile `network`, or raise an `InputError` that names the field of `config` to change."""
    check_has_engine(config)
    program = Program(network, config)
    for run_pass in PASSES:
        program = run_pass(program)
    return program
