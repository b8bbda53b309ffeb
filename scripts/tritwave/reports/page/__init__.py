"""A co-simulation as a self-contained HTML page, of a few megabytes at most for any duration."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from tritwave_sw.errors import InputError
from tritwave_sw.ir.audio import AudioInput
from tritwave_sw.ir.detection import Detection
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import FrameInput, Network
from tritwave_sw.support.files import write_atomically
from tritwave_tb.cosim.options import TRACED_WINDOW_COUNT
from tritwave_tb.cosim.outcome import Outcome

from ..cosimulation import get_input_unit
from . import pictures, plots
from .classification import ClassificationView
from .detection import DetectionView
from .spectrogram import generate_spectrograms

_MAX_SNAPSHOT_BYTES = 3_000_000
_IMAGES_PER_SNAPSHOT = 8  # further new frames or time bins are summed into these


def check_page_support(network: Network) -> None:
    if not (network.classes and isinstance(network.task, Detection | None)):
        raise InputError("the HTML page needs a classifier or a detector")


def write_page(outcome: Outcome, path: Path) -> None:
    clip, network = outcome.clip, outcome.clip.network
    view_class = DetectionView if isinstance(network.task, Detection) else ClassificationView
    view, encoder = view_class(outcome), network.input
    counts = _align_layer_counts(outcome, view.skipped)[: clip.inferences]
    cycles = np.array([[layer["cycles"] for layer in layers] for layers in counts])
    ends = network.span + np.arange(clip.inferences) * encoder.stride
    axis = plots.TimeAxis(ends / encoder.fps, encoder.stride / encoder.fps)

    snapshots: list[dict[str, Any]] = []
    size = 0
    for index, snapshot in enumerate(_generate_snapshots(outcome, counts, axis)):
        snapshot |= view.describe_window(index)
        if (size := size + len(str(snapshot))) > _MAX_SNAPSHOT_BYTES and snapshots:
            break
        snapshots.append(snapshot)
    templates = Environment(
        loader=PackageLoader(__name__, ""), autoescape=True, undefined=StrictUndefined
    )
    text = templates.get_template(view.template_name).render(
        outcome=outcome,
        clip=clip,
        network=network,
        has_events=isinstance(encoder, FrameInput),
        input_unit=get_input_unit(network),
        window_count=clip.inferences,
        snapshots=snapshots,
        classes=[*zip(network.classes, view.colours, strict=True)],
        layers=zip(
            shapes := outcome.core_network.shapes, plots.get_layer_colours(len(shapes)), strict=True
        ),
        cycles_plot=plots.draw_cycles(axis, cycles),
        margins=plots.MARGINS,
        colours=pictures.COLOURS,
        **view.describe_clip(axis),
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, "utf-8", "replace")


def _align_layer_counts(outcome: Outcome, skipped: list[bool]) -> list[list[dict[str, int]]]:
    """Return the layers' counters for each window, with zeros for one that was skipped."""
    zeros = [{"cycles": 0, "skipped": 0}] * len(outcome.core_network.layers)
    counts = iter(outcome.layers)
    return [zeros if is_skipped else next(counts, zeros) for is_skipped in skipped]


def _generate_snapshots(
    outcome: Outcome, layer_counts: list[list[dict[str, int]]], axis: plots.TimeAxis
) -> Iterator[dict[str, Any]]:
    """Yield the input and the layers of each window."""
    network, frames = outcome.clip.network, outcome.clip.frames()
    if isinstance(network.input, AudioInput):
        frames = generate_spectrograms(network.input, frames)
    for index, counts in enumerate(layer_counts[:TRACED_WINDOW_COUNT]):
        stride = network.input.stride
        new_frames = np.stack(deque(islice(frames, stride if index else network.span), stride))
        window = index + network.steps - 1
        maps = zip(outcome.outputs.get(window, ()), outcome.skipped.get(window, ()), strict=True)
        yield {
            "seconds": axis.times[index],
            "position": axis.get_position(index),
            "frames": _render_frames(network, new_frames),
            "maps": [pictures.render_activity(*pair) for pair in maps],
            "counts": counts,
        }


def _render_frames(network: Network, frames: NDArray) -> list[str]:
    """A detector's frames are summed into one, so that they appear with their boxes."""
    if isinstance(network.input, ImageInput | AudioInput):
        return [pictures.render_image(frame) for frame in frames]
    image_count = 1 if network.task else min(len(frames), _IMAGES_PER_SNAPSHOT)
    return [pictures.render_frame(group.sum(0)) for group in np.array_split(frames, image_count)]
