"""Sizing a core to a network."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tritwave_sw.errors import InputError
from tritwave_sw.network import Network

from ..config import QUANTISED_PARAMETERS, Config
from ..config_file import load_config
from ..target.audio import AUDIO_LIMITS
from .clock import get_minimum_clock_hz
from .front_ends import get_front_end
from .legalisation import lowered
from .limits import Requirement
from .lowering import lower_graph
from .program import compile_network
from .quantised.requirements import get_unit_requirement
from .quantised.schedule import create_schedule
from .requirements import (
    check_has_engine,
    get_map_memory_requirement,
    iterate_head_requirements,
    iterate_offset_requirements,
    iterate_size_requirements,
)
from .weight_allocation import get_weight_requirement

# The parameters that `fit` sets, with their values where no network has a requirement.
_MINIMUM_CAPACITY: dict[str, Any] = {
    "channels": 1,
    "layers": 1,
    "classes": 1,
    "steps": 1,
    "frames": 1,
    "width": 1,
    "height": 1,
    "sum_bits": 4,
    "weights": 1,
    "weight_words": 1,
    "map_words": 1,
    "taps": 1,
    "bins": 0,
    "degree": 0,
    "clip": 1,
    **{name: minimum for name, (minimum, _) in AUDIO_LIMITS.items()},
}
_MINIMUM_QUANTISED: dict[str, Any] = {
    **dict.fromkeys(("activation_bits", "input_bits", "output_bits", "state_weight_bits"), 2),
    **dict.fromkeys(("multiplier_bits", "bias_bits"), 1),
    **dict.fromkeys(("scale_words", "state_words", "state_channels"), 1),
    "state_bits": 9,
}
_SERIAL_ARRAY = {"patch_size": 1, "slices": 1, "spread": False, "skip": False}
_SERIAL_UNITS = 8, 16, 32, 64
_CLOCK_HZ = 50_000_000


def fit(network: Network, base: Config, *others: Network) -> Config:
    """Return the smallest core for the networks with the array and interfaces of `base`.

    Quantised operators need a serial array. If `base` has another, `fit` chooses the smallest
    that runs them in real time at 50 MHz.
    """
    check_has_engine(base)
    networks = network, *others
    quantised = [each for each in networks if each.graph.is_quantised]
    if not quantised:
        return _fit_capacity(networks, base, _get_frontend_fields(network, base))
    unit_count = max(map(_count_required_units, quantised))
    choices = [base.units] if base.is_serial else _SERIAL_UNITS
    *smaller_counts, largest_count = [units for units in choices if units >= unit_count] or [
        unit_count
    ]

    def fit_array(units: int) -> Config:
        array = {"units": units, "slice_channels": units, **_SERIAL_ARRAY}
        fields = _MINIMUM_QUANTISED | array | _get_frontend_fields(network, base)
        return _fit_capacity(networks, base, fields)

    for units in smaller_counts:
        with suppress(InputError):  # a RAM is too deep, and more units make it shallower
            config = fit_array(units)
            programs = (compile_network(each, config) for each in quantised)
            if all(get_minimum_clock_hz(program) <= _CLOCK_HZ for program in programs):
                return config
    return fit_array(largest_count)


def _count_required_units(network: Network) -> int:
    """An event window's frames are one word."""
    has_frames = get_front_end(network.input).name == "events"
    frame_count = network.graph.input.shape[0] if has_frames else 1
    return max(2, frame_count, get_unit_requirement(network.graph.nodes[-1]).minimum)


def _get_frontend_fields(network: Network, base: Config) -> dict[str, Any]:
    front_end = get_front_end(network.input)
    defaults = front_end.default_fields if front_end.name != base.frontend else {}
    return {"frontend": front_end.name, **defaults}


def _fit_capacity(networks: Sequence[Network], base: Config, fields: dict[str, Any]) -> Config:
    """Return `base` with `fields`, and with the least capacity that holds `networks`."""
    unquantised = {name: getattr(Config, name) for name in QUANTISED_PARAMETERS}
    is_serial = fields.get("patch_size", base.patch_size) == 1
    minimum = unquantised | _MINIMUM_CAPACITY | {"max_offset": 1 if is_serial else None}
    changes: dict[str, Any] = minimum | fields
    config = replace(base, **changes)
    legalised_networks = [lowered(network) for network in networks]
    layer_lists = [lower_graph(network.graph) for network in legalised_networks]
    for network, layers in zip(legalised_networks, layer_lists, strict=True):
        config = satisfy_requirements(config, iterate_size_requirements(network, layers))
    for network in networks:
        config = satisfy_requirements(config, iterate_head_requirements(network, config))
    # Schedules depend on `frames`, so the memories are sized last.
    for layers in layer_lists:
        schedules = [create_schedule(layer, config) for layer in layers]
        config = satisfy_requirements(
            config,
            (get_weight_requirement(schedules, config), get_map_memory_requirement(schedules)),
        )
        if config.max_offset:
            config = satisfy_requirements(config, iterate_offset_requirements(schedules))
    return config


def satisfy_requirements(config: Config, requirements: Iterable[Requirement]) -> Config:
    values: dict[str, Any] = {}
    for requirement in requirements:
        current = values.get(requirement.parameter, requirement.get_limit(config))
        values[requirement.parameter] = max(requirement.minimum, current)
    try:
        return replace(config, **values)
    except InputError as error:
        raise InputError(f"no core of this array fits the network: {error}") from None


def choose_config(choice: str, network: Network) -> Config:
    """Load a preset or a file. `fit`, `fit:PRESET` and `fit:FILE` size the core to `network`."""
    prefix, _, base = choice.partition(":")
    return fit(network, load_config(base or "fast")) if prefix == "fit" else load_config(choice)
