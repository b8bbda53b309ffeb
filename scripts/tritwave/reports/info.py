"""The text and JSON description of a recording or a network."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tritwave_sw.audio import is_audio_file, read_audio
from tritwave_sw.errors import InputError
from tritwave_sw.events import ReadOptions, Recording, read_recording, summarise_recording
from tritwave_sw.images import is_image_source, read_images
from tritwave_sw.ir.cost import count_macs, count_storage
from tritwave_sw.ir.graph import Node
from tritwave_sw.ir.quantised import Quantised
from tritwave_sw.ir.serialisation import encode_input
from tritwave_sw.network import Network
from tritwave_sw.network_file import SHIPPED, load_network

from .audio import collect_audio_info, collect_denoising_info, format_audio_info, format_audio_input
from .boxes import collect_detection_info, format_detection
from .images import collect_image_info, format_image_info, format_image_input
from .learning import format_window_counts, get_window_counts


def print_file_info(name: str, read_options: ReadOptions, as_json: bool) -> None:
    """Describe the recording at the path `name`, or the network with that path or name."""
    if Path(name).suffix.lower() == ".safetensors" or (SHIPPED / f"{name}.safetensors").exists():
        info, format_text = _collect_network_info(name, load_network(name)), _format_network
    elif is_audio_file(name):
        info, format_text = collect_audio_info(read_audio(name)), format_audio_info
    elif is_image_source(name):
        info, format_text = collect_image_info(read_images(name)), format_image_info
    else:
        info = _collect_recording_info(read_recording(name, read_options))
        format_text = _format_recording
    print(json.dumps(info) if as_json else format_text(info), flush=True)


def _collect_recording_info(recording: Recording) -> dict[str, Any]:
    summary = summarise_recording(recording)
    width, height = recording.size or (None, None)
    return {
        "recording": recording.name,
        "format": recording.format,
        **asdict(summary),
        "duration_us": summary.last_us - summary.first_us,
        "width": width,
        "height": height,
        "has_polarity": recording.has_polarity,
        "notes": (*recording.notes, *summary.notes),
    }


def _format_recording(info: dict[str, Any]) -> str:
    lines = [
        "{recording}",
        "  format    {format}",
        "  events    {events:,}, "
        + ("of which {on_events:,} ON" if info["has_polarity"] else "without polarity: read as ON"),
        "  duration  {duration_us:,} us",
        "  sensor    "
        + ("{width} x {height}" if info["width"] else "not stated (--sensor)")
        + "; max x {max_x}, max y {max_y}",
    ]
    return "\n  note: ".join(["\n".join(lines).format(**info), *info["notes"]])


def _collect_network_info(name: str, network: Network) -> dict[str, Any]:
    layers: list[dict[str, Any]] = [
        {
            "type": type(layer).__name__.lower(),
            "kernel": layer.weights.shape[2:],
            "input": node.operand_shape,
            "output": node.output.shape,
            "weights": layer.weights.size,
            "macs": count_macs(node),
            "zeros": int((layer.weights == 0).sum()),
            "quiet": getattr(layer, "quiet", None),
            **_collect_quantised_info(node),
        }
        for layer, node in zip(network.layers, network.graph.nodes, strict=True)
    ]
    weights = sum(layer["weights"] for layer in layers)
    return {
        "network": name,
        "description": network.description,
        "classes": network.classes,
        "learned": get_window_counts(network),
        "input": encode_input(network.input),
        "rejection": asdict(network.rejection),
        **collect_detection_info(network),
        **collect_denoising_info(network),
        "steps": network.steps,
        "span": network.span,
        "layers": layers,
        "weights": weights,
        "macs": (macs := sum(layer["macs"] for layer in layers)),
        "macs_a_second": macs * network.input.fps / network.input.stride,
        "sparsity": sum(layer["zeros"] for layer in layers) / weights,
        **count_storage(network.graph)._asdict(),
        "presets": _collect_preset_info(network),
    }


def _collect_quantised_info(node: Node) -> dict[str, Any]:
    """Layers are numbered from 1, and the graph's input is 0."""
    if not isinstance(layer := node.operator, Quantised):
        return {}
    return {
        "source": node.source + 1,
        "residual": None if node.residual_source is None else node.residual_source + 1,
        "range": layer.output_range,
        "weight_digits": layer.weight_digit_count,
        "depthwise": getattr(layer, "depthwise", False),
        "state_values": node.state_size,
    }


def _collect_preset_info(network: Network) -> dict[str, dict[str, Any]]:
    """A quantised network has the presets with its operators, and the core that `fit` chooses."""
    from tritwave_hw.compiler import choose_config, compile_network
    from tritwave_hw.config import PRESETS

    info: dict[str, dict[str, Any]] = {}
    names = list(PRESETS)
    if network.graph.is_quantised:
        names = [*(name for name in names if PRESETS[name].is_quantised), "fit"]
    for name in names:
        try:
            config = choose_config(name, network)
            program = compile_network(network, config)
        except InputError as error:
            info[name] = {"fits": False, "cause": str(error)}
        else:
            info[name] = {
                "fits": True,
                "units": config.units,
                "worst_cycles": program.worst_cycles,
                "layer_cycles": program.layer_cycles,
                "image_bytes": program.image.nbytes,
            }
    return info


def _format_network(info: dict[str, Any]) -> str:
    encoder = info["input"]
    format_input = {"image": format_image_input, "audio": format_audio_input}.get(encoder["type"])
    type_width = max(12, *(len(layer["type"]) for layer in info["layers"]))
    format_row = (
        f"  {{:>2}} {{:<{type_width}}} {{:>6}} {{:>9}} {{:>9}} {{:>8}} {{:>6}} {{:>6}}".format
    )
    lines = [
        f"{info['network']}: {info['description']}".rstrip(": "),
        *([f"  classes  {', '.join(info['classes'])}"] if info["classes"] else ()),
        *([f"  learned  {format_window_counts(info['learned'])}"] if info["learned"] else ()),
        *(format_input(encoder) if format_input else _format_event_input(info)),
        *_format_task(info),
        format_row("", "layer", "kernel", "input", "output", "weights", "zeros", "quiet"),
    ]
    for number, layer in enumerate(info["layers"], 1):
        shapes = ("x".join(map(str, layer[key])) for key in ("kernel", "input", "output"))
        counts = f"{layer['weights']:,}", f"{layer['zeros'] / layer['weights']:.0%}"
        quiet = {True: "yes", False: "no", None: ""}[layer["quiet"]]
        details = _format_quantised_layer(number, layer) if "range" in layer else ""
        lines.append(format_row(number, layer["type"], *shapes, *counts, quiet) + details)
    lines.append(
        format_row("", "all", "", "", "", f"{info['weights']:,}", f"{info['sparsity']:.0%}", "")
    )
    storage = "  storage  {weight_bytes:,} bytes of weights, at five trits per byte"
    if info["scale_bytes"]:
        storage += "; {scale_bytes:,} of multipliers and biases; {state_bytes:,} of state"
    lines.append(storage.format(**info))
    lines.append(
        "  work     {macs:,} dense MACs per window, {macs_a_second:,.0f} per second".format(**info)
    )
    fits = "at most {worst_cycles:,} cycles per inference; its image has {image_bytes:,} bytes"
    for name, preset in info["presets"].items():
        text = (
            ("on {units} units, " if name == "fit" else "") + fits if preset["fits"] else "{cause}"
        )
        lines.append(f"  {name:<8} " + text.format(**preset))
    return "\n".join(line.rstrip() for line in lines)


def _format_quantised_layer(number: int, layer: dict[str, Any]) -> str:
    def format_source(source: int) -> str:
        return f"layer {source}" if source else "the input"

    details = ["  values {} to {}".format(*layer["range"])]
    if layer["weight_digits"] > 1:
        details.append(f"{layer['weight_digits']}-digit weights")
    if layer["depthwise"]:
        details.append("depthwise")
    if layer["source"] != number - 1:
        details.append(f"reads {format_source(layer['source'])}")
    if layer["residual"] is not None:
        details.append(f"adds {format_source(layer['residual'])}")
    return ", ".join(details)


def _format_event_input(info: dict[str, Any]) -> list[str]:
    encoder, span = info["input"], "; an inference sees {steps} of them, or {span} frames"
    return [
        *(["  sensor   {} x {}".format(*encoder["sensor"])] if encoder["sensor"] else ()),
        "  grid     {width} x {height} at {fps} fps".format(**encoder)
        + (", downsampled by 2" if encoder["downsample"] else "")
        + (", needs polarity" if encoder["needs_polarity"] else ", with or without polarity"),
        "  window   {frames} frames, one every {stride}".format(**encoder)
        + ("" if info["state_bytes"] else span.format(**info)),
        *(_format_polynomial(encoder) if encoder["type"] == "polynomial" else ()),
    ]


def _format_task(info: dict[str, Any]) -> list[str]:
    if "delay_ms" in info:
        return [f"  output   denoised samples, with a delay of {info['delay_ms']:g} ms"]
    return format_detection(info) if "detection" in info else _format_rejection(info)


def _format_rejection(info: dict[str, Any]) -> list[str]:
    rejection = info["rejection"]
    wake_classes, background = rejection["wake_classes"], rejection["background"]
    wake_text = "every gesture" if wake_classes is None else ", ".join(wake_classes) or "no gesture"
    return [
        "  rejects  activity below {min_activity}".format(**rejection)
        + (" (skipped as idle)" if rejection["skip_idle"] else "")
        + ", a margin below {min_margin}".format(**rejection)
        + ("" if background is None else f", the class {background}"),
        f"  vote     over {rejection['votes']} windows; wakes the host on {wake_text}",
    ]


def _format_polynomial(encoder: dict[str, Any]) -> list[str]:
    sign = "+" if encoder["off_weight"] > 0 else "-"
    channels = zip(encoder["mix"], encoder["lo"], encoder["hi"], strict=True)
    return [
        f"  encoder  polynomial: a frame is a bin of ON {sign} OFF, clipped at {encoder['clip']}",
        *(f"           mix {list(mix)}: -1 below {lo}, +1 from {hi}" for mix, lo, hi in channels),
    ]
