"""The text and JSON report of an imported model."""

import json
from collections.abc import Sequence
from itertools import batched

from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network import FrameInput

from ..workflows.importing import ImportResult


def print_import(result: ImportResult, as_json: bool) -> None:
    layer_count, agreement = len(result.network.layers), result.agreement
    if as_json:
        report = {
            "network": str(result.path),
            "layers": layer_count,
            "checked_inputs": agreement.input_count,
            "fits": result.fit_error is None,
            "input": "image" if isinstance(result.network.input, ImageInput) else "events",
            "exact": agreement.is_exact,
            "approximate_layers": agreement.approximate_layers,
            "differing_share": agreement.differing_share,
            "same_class_inputs": agreement.same_class_count,
        }
        print(json.dumps(report))
        return
    fit = result.fit_error or f"at most {result.worst_cycles:,} cycles per inference"
    print(
        f"{result.path}: {layer_count} layers, {agreement}",
        f"  {_describe_input(result.network.input, result.pixel_range)}",
        f"  on {result.config_name}: {fit}",
        sep="\n",
    )


def _describe_input(encoder: FrameInput | ImageInput, pixel_range: Sequence[float]) -> str:
    size = f"{encoder.width} x {encoder.height}"
    if isinstance(encoder, ImageInput):
        pairs = batched(pixel_range, 2, strict=True)
        ranges = ", ".join(f"{first:g} to {last:g}" for first, last in pairs)
        return (
            f"8-bit images of {size} x {encoder.channels} at {encoder.fps} fps; "
            f"the model reads pixels as {ranges}"
        )
    downsampling = ", downsampled by 2" if encoder.downsample else ""
    return (
        f"a grid of {size} at {encoder.fps} fps{downsampling}; "
        f"a window of {encoder.frames} frames every {encoder.stride}"
    )
