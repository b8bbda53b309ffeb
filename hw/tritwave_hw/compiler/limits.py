"""A network's requirements on a core, and the error for one that is not met."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from tritwave_sw.errors import InputError

from ..config import Config


@dataclass(frozen=True)
class Requirement:
    """A lower bound on one field of `Config`."""

    parameter: str
    minimum: int  # True for a feature that the core must have
    subject: str  # the part of the network that has the requirement, such as "layer 3"
    unit: str  # what `minimum` counts, such as "channels"
    alternative: str | None = None  # a remedy to suggest in place of `--config fit`

    def get_limit(self, config: Config) -> int:
        derived = {"weight_words": config.weight_depth, "map_words": config.map_depth}
        return derived.get(self.parameter) or int(getattr(config, self.parameter))


class DoesNotFit(InputError):
    """A core does not meet `requirement`."""

    def __init__(self, requirement: Requirement, limit: int) -> None:
        self.requirement = requirement
        need = f"{requirement.minimum} {requirement.unit}, and the limit is {limit}"
        if requirement.minimum is True:
            need = f"{requirement.unit}, which the core leaves out"
        super().__init__(
            f"the network does not fit the core: {requirement.subject} needs {need} (set "
            f"{requirement.parameter} = {json.dumps(requirement.minimum)} in a --config file, or "
            f"{requirement.alternative or 'use --config fit'})"
        )


def check_requirements(requirements: Iterable[Requirement], config: Config) -> None:
    """Raise `DoesNotFit` for the first requirement that `config` does not meet."""
    for requirement in requirements:
        if requirement.minimum > (limit := requirement.get_limit(config)):
            raise DoesNotFit(requirement, limit)


def check_requirement(
    config: Config, parameter: str, minimum: int, subject: str, unit: str
) -> None:
    check_requirements([Requirement(parameter, minimum, subject, unit)], config)
