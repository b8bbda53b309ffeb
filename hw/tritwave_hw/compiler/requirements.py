"""The requirements that follow from a network's sizes and its layers' geometry."""

from collections.abc import Iterator, Sequence

from tritwave_sw.errors import InputError
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.network import Network

from ..config import Config
from ..target.descriptor import Sink
from .front_ends import get_front_end
from .limits import Requirement
from .lowering import EngineLayer
from .map_allocation import get_map_requirement
from .map_heads import check_map_head, iterate_map_head_requirements
from .prototypes import iterate_prototype_requirements
from .quantised.map_allocation import allocate_branching_maps
from .quantised.requirements import iterate_quantised_requirements
from .quantised.schedule import QuantisedSchedule
from .schedule import Schedule


def check_has_engine(config: Config) -> None:
    if not config.engine:
        raise InputError("this core has no engine: set engine = true")


def check_core_type(network: Network, config: Config) -> None:
    """Raise `InputError` unless the core has the operators, front end and head of `network`."""
    if network.graph.is_quantised and not config.is_quantised:
        raise InputError(
            "the network does not fit the core: it has quantised operators, which a core with "
            "activation_bits = 0 leaves out (use --config fit)"
        )
    if (name := get_front_end(network.input).name) != config.frontend:
        raise InputError(
            f'the network does not fit the core: its input needs frontend = "{name}", not '
            f'"{config.frontend}" (use --config fit)'
        )
    check_map_head(network, config)


def iterate_size_requirements(
    network: Network, layers: Sequence[EngineLayer]
) -> Iterator[Requirement]:
    """Yield the requirements of a legalised `network`, whose lowering is `layers`."""
    yield from get_front_end(network.input).list_requirements(network)
    frame_count, height, width = network.graph.input.shape
    classifier_label = layers[-1].node.label
    is_quantised = network.graph.is_quantised
    frame_unit = "channels" if is_quantised else "frames in a window"
    yield Requirement("frames", frame_count, "the input", frame_unit)
    yield Requirement("height", height, "the input", "rows")
    yield Requirement("width", width, "the input", "columns")
    yield Requirement("layers", len(layers), "the network", "layers")
    yield Requirement("steps", network.vectors, classifier_label, "steps")
    yield Requirement("classes", len(layers[-1].kernel.weights), classifier_label, "classes")
    for layer in layers:
        kernel, label = layer.kernel, layer.node.label
        if layer.sink != Sink.SCORES:
            yield Requirement("channels", len(kernel.weights), label, "channels")
        if is_quantised:
            continue
        yield Requirement("taps", kernel.time_tap_count, label, "taps over past maps")
        # A threshold that no sum reaches is encoded as the bound plus 1, and has a sign bit.
        sum_bits = (kernel.accumulator_bound + 1).bit_length() + 1
        yield Requirement("sum_bits", sum_bits, label, "bits in a sum")
    if is_quantised:
        yield from iterate_quantised_requirements(layers)


def iterate_head_requirements(network: Network, config: Config) -> Iterator[Requirement]:
    yield from iterate_prototype_requirements(network, config)
    yield from iterate_map_head_requirements(network, config)
    if isinstance(network.task, Denoising):
        yield Requirement("synthesis", True, "the denoiser", "the synthesis head")


def get_map_memory_requirement(schedules: Sequence[Schedule]) -> Requirement:
    if isinstance(schedules[0], QuantisedSchedule):
        return allocate_branching_maps(schedules)[1]
    return get_map_requirement(schedules)


def iterate_offset_requirements(schedules: Sequence[Schedule]) -> Iterator[Requirement]:
    """Yield the largest offset field of each layer's descriptor."""
    for schedule in schedules:
        kernel, offsets = schedule.kernel, []
        for axis, loops in ((kernel.y, schedule.y), (kernel.x, schedule.x)):
            offsets += [axis.padding, axis.dilation, loops.last_tap_offset]
            offsets += [loops.block_pitch, loops.pool_step, loops.last_pool_offset]
        label = schedule.layer.node.label
        yield Requirement("max_offset", max(offsets), label, "pixels of offset")
