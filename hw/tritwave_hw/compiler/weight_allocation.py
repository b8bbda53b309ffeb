"""The assignment of output channels to units, which determines each unit's weight RAM usage."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..config import Config
from .limits import DoesNotFit, Requirement
from .schedule import Schedule


@dataclass(frozen=True, eq=False)
class WeightAllocation:
    schedules: list[Schedule]  # the classifier may be split
    first_units: list[int]  # for each layer, the unit of output channel 0
    requirement: Requirement


def allocate_weights(schedules: Sequence[Schedule], config: Config) -> WeightAllocation:
    """Return the allocation that fits with the fewest splits, or raise `DoesNotFit`."""
    for allocation in _iterate_allocations(schedules, config):
        if allocation.requirement.minimum <= config.weight_depth:
            return allocation
    raise DoesNotFit(get_weight_requirement(schedules, config), config.weight_depth)


def get_weight_requirement(schedules: Sequence[Schedule], config: Config) -> Requirement:
    """Return the minimum `weight_words` over all splits of the classifier."""
    requirements = (each.requirement for each in _iterate_allocations(schedules, config))
    return min(requirements, key=lambda requirement: requirement.minimum)


def _iterate_allocations(
    schedules: Sequence[Schedule], config: Config
) -> Iterator[WeightAllocation]:
    if config.is_serial:
        # All units read the same address, so each channel tile takes its rows in every unit.
        word_count = sum(schedule.weight_word_count for schedule in schedules)
        requirement = _create_requirement(schedules, word_count)
        yield WeightAllocation(list(schedules), [0] * len(schedules), requirement)
        return
    *hidden, classifier = schedules
    for split_count in range(1, max(config.units // classifier.output.channels, 1) + 1):
        layer = replace(classifier.layer, kernel=classifier.kernel.split_longer_axis(split_count))
        yield _balance_units([*hidden, Schedule(layer, config)], config.units)


def _balance_units(schedules: list[Schedule], unit_count: int) -> WeightAllocation:
    """Choose each layer's first unit greedily, so that the units' RAMs fill evenly."""
    units, first_units = np.arange(unit_count), [0] * len(schedules)
    rotations = (units - units[:, None]) % unit_count
    used_words = np.zeros(unit_count, int)
    largest_first = sorted(enumerate(schedules), key=lambda entry: -entry[1].words_per_channel)
    for index, schedule in largest_first:
        channel_units = np.arange(schedule.output.channels) % unit_count
        channel_counts = np.bincount(channel_units, minlength=unit_count)
        candidates = used_words + schedule.words_per_channel * channel_counts[rotations]
        first_units[index] = int(np.lexsort(((candidates**2).sum(1), candidates.max(1)))[0])
        used_words = candidates[first_units[index]]
    requirement = _create_requirement(schedules, int(used_words.max()))
    return WeightAllocation(schedules, first_units, requirement)


def _create_requirement(schedules: Sequence[Schedule], word_count: int) -> Requirement:
    largest = max(schedules, key=lambda schedule: schedule.words_per_channel)
    subject = f"{largest.layer.node.label}, the largest, with the other layers"
    return Requirement("weight_words", word_count, subject, "words of weights in a unit")
