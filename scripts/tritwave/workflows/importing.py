"""Converting a QONNX model, checking the result and saving it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

from numpy.typing import NDArray

from tritwave_hw.compiler import choose_config, compile_network
from tritwave_sw.errors import InputError
from tritwave_sw.events import ReadOptions
from tritwave_sw.events.read import prefix_errors
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.frames.windows import group_windows
from tritwave_sw.importing.check import Agreement
from tritwave_sw.network import FrameInput, Network, Shape
from tritwave_sw.network_file import save_network
from tritwave_sw.support.extras import require_extra
from tritwave_sw.support.outputs import OutputFiles

from .clips import ClipOpener


@dataclass(frozen=True)
class ImportResult:
    network: Network
    path: Path
    agreement: Agreement
    pixel_range: Sequence[float]  # of an image model: see `InputOptions`
    config_name: str
    worst_cycles: int | None  # None if the network does not fit the configuration
    fit_error: str | None


def import_model(
    model_path: Path,
    output_path: Path,
    outputs: OutputFiles,
    *,
    classes: Sequence[str] | None,
    frame_input: FrameInput,
    input_kind: Literal["events", "image"] | None,
    input_shape: Shape | None,
    pixel_range: Sequence[float] | None,
    config_name: str,
    recordings: Sequence[str],
    read_options: ReadOptions,
    view_options: ViewOptions,
) -> ImportResult:
    """Save the network only if it agrees with the model on random inputs and on `recordings`."""
    require_extra("onnx", "onnx")
    from tritwave_sw.importing.qonnx import read_qonnx
    from tritwave_sw.importing.quantised.inputs import DEFAULT_PIXEL_RANGE, InputOptions

    options = InputOptions(frame_input, input_kind, input_shape, pixel_range)
    model = read_qonnx(model_path, classes, options)
    network = model.network
    with prefix_errors(model_path):
        choose_config("fit", network)  # rejects a network that no core can run
    worst_cycles = fit_error = None
    config = choose_config(config_name, network)
    try:
        worst_cycles = compile_network(network, config).worst_cycles
    except InputError as error:
        fit_error = str(error)
    opener = ClipOpener(network, read_options, view_options)
    clips = [opener.open_clip(path) for path in recordings]
    inputs = [
        _require_input(path, group_windows(clip.frames(), network.input, model.window_count))
        for path, clip in zip(recordings, clips, strict=True)
    ]
    agreement = model.check(chain.from_iterable(inputs))
    with outputs.write(output_path) as temporary_path:
        save_network(network, temporary_path)
    pixel_range = pixel_range or DEFAULT_PIXEL_RANGE
    return ImportResult(
        network, output_path, agreement, pixel_range, config_name, worst_cycles, fit_error
    )


def _require_input(path: str, inputs: Iterator[NDArray]) -> Iterator[NDArray]:
    """Yield `inputs`, or raise `InputError` if there are none."""
    if (first := next(inputs, None)) is None:
        raise InputError(f"{path} has fewer frames than one input of the model")
    yield first
    yield from inputs
