"""What the heads for output maps need from a network: requirements, image rows and cycles."""

from collections.abc import Iterator
from math import prod

from tritwave_sw.errors import InputError
from tritwave_sw.ir.detection import Detection
from tritwave_sw.ir.tensors import Layout
from tritwave_sw.network import Network

from ..config import Config
from ..host.register_map import registers
from ..target.detection import count_detection_cycles
from .limits import Requirement


def has_map_head(config: Config) -> bool:
    return bool(config.boxes or config.output_words)


def check_map_head(network: Network, config: Config) -> None:
    """Raise `InputError` if the core has a head for output maps that `network` cannot use."""
    if config.boxes and not isinstance(network.task, Detection):
        raise InputError(
            f"the core has a detection head (boxes = {config.boxes}), and the network is not a "
            "detector: set boxes = 0, or use --config fit"
        )
    if config.output_words and not (config.boxes or _is_plain_map(network)):
        raise InputError(
            f"the core's head takes a plain feature map (output_words = {config.output_words}), "
            "and the network has another output: set output_words = 0, or use --config fit"
        )


def iterate_map_head_requirements(network: Network, config: Config) -> Iterator[Requirement]:
    """Yield the requirements of a detector or of a plain output map.

    A detector's map needs a buffer only in a core that exports it.
    """
    is_detector = isinstance(network.task, Detection)
    if isinstance(network.task, Detection):
        yield Requirement("boxes", network.task.max_boxes, "the detector", "boxes in its list")
    if _is_plain_map(network) or (is_detector and (config.export or config.output_words)):
        yield Requirement("output_words", prod(network.graph.output.shape), "the map", "values")


def build_map_head_words(network: Network, config: Config) -> list[int]:
    """Return the words of the head's parameter registers, in the order of the image."""
    rejection, register_map = network.rejection, registers(config)
    words = [
        register_map["rejection_thresholds"].pack({"min_activity": rejection.min_activity}),
        register_map["rejection_policy"].pack({"skip_idle": rejection.skip_idle}),
    ]
    if isinstance(detection := network.task, Detection):
        register = register_map["detection_settings"]
        threshold = detection.threshold % (1 << register.layout["threshold"].width)
        words.append(register.pack({"threshold": threshold, "max_boxes": detection.max_boxes}))
    return words


def count_map_head_cycles(network: Network) -> int:
    """Return the cycles that the head adds to an inference, without an export."""
    if not isinstance(network.task, Detection):
        return 0
    return count_detection_cycles(len(network.classes), network.graph.output.shape[2])


def _is_plain_map(network: Network) -> bool:
    return network.task is None and network.graph.output.layout is Layout.MAP
