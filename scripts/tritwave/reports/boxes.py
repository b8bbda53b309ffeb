"""The text and JSON report of a detector's boxes."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from tritwave_sw.clip import BaseClip
from tritwave_sw.detector import DetectionResult, detect_clip, get_end_us, locate_boxes
from tritwave_sw.images.clip import ImageClip
from tritwave_sw.ir.detection import Detection, compute_probability
from tritwave_sw.live_clip import LiveClip
from tritwave_sw.network import Network

from .decisions import print_notes


def collect_detection_info(network: Network) -> dict[str, Any]:
    """Return the key `detection` of a network's description, if it is a detector."""
    return {"detection": asdict(network.task)} if isinstance(network.task, Detection) else {}


def format_detection(info: dict[str, Any]) -> list[str]:
    detection, rejection = info["detection"], info["rejection"]
    return [
        f"  boxes    up to {detection['max_boxes']} with a score of at least "
        f"{compute_probability(detection['threshold']):.2f}, in cells of {detection['stride']} "
        "input pixels",
        f"  idle     no box for activity below {rejection['min_activity']}"
        + (" (skipped)" if rejection["skip_idle"] else ""),
    ]


def list_boxes(clip: BaseClip, result: DetectionResult) -> list[dict[str, Any]]:
    """Return the boxes of `result` as JSON objects, in the recording's pixels."""
    file_name = _get_file_name(clip, result)
    return [
        {
            "t_us": int(box["t_us"]),
            **({"file": file_name} if file_name else {}),
            "class": clip.network.classes[box["class_index"]],
            "score": round(float(box["score"]), 4),
            **{name: round(float(box[name]), 2) for name in ("x", "y", "width", "height")},
        }
        for box in locate_boxes(clip, result)
    ]


def print_boxes(
    clip: BaseClip,
    results: Iterable[DetectionResult],
    as_json: bool,
    extra_keys: Mapping[str, Any] = {},
) -> None:
    """Print a line for each box, or one JSON line that includes `extra_keys`.

    `results` is consumed as it is printed, in constant memory.
    """
    if as_json:
        head = {"recording": clip.name, "notes": clip.notes, **clip.reader_counts, **extra_keys}
        print(json.dumps(head)[:-1], end=', "boxes": [')
    else:
        print(clip.name, *(f"  note: {note}" for note in clip.notes), sep="\n")
    counts = Counter[str]()
    for result in results:
        boxes = list_boxes(clip, result)
        if as_json:
            print(", " * bool(counts["windows"]), json.dumps(boxes), sep="", end="")
        else:
            _print_lines(clip, result, boxes)
        counts.update(
            windows=1,
            box_count=len(boxes),
            skipped_windows=int(result.skipped),
            overflows=int(result.box_list.overflow),
            wakeups=int(result.wakeup),
        )
    if as_json:
        print("],", json.dumps(counts)[1:], flush=True)
    else:
        summary = "  {box_count} boxes in {windows} windows, of which {skipped_windows} are idle"
        print(summary.format_map(counts), flush=True)


def print_live_boxes(live_clip: LiveClip, as_json: bool) -> None:
    """Print and flush each window's boxes as it completes. Notes go to standard error."""
    print_notes(live_clip.notes)
    for result in detect_clip(live_clip.clip):
        clip = live_clip.clip
        boxes = list_boxes(clip, result)
        if as_json:
            line = {"t_us": get_end_us(clip, result), "boxes": boxes}
            print(json.dumps(line | {"overflow": result.box_list.overflow}), flush=True)
        else:
            _print_lines(clip, result, boxes)
    print_notes(live_clip.final_notes)


def _get_file_name(clip: BaseClip, result: DetectionResult) -> str | None:
    """Return the file that has the last frame of `result`, if `clip` is a directory of frames."""
    file_names = clip.recording.file_names if isinstance(clip, ImageClip) else ()
    return file_names[result.frame - 1] if file_names else None


def _print_lines(clip: BaseClip, result: DetectionResult, boxes: list[dict[str, Any]]) -> None:
    time = f"{get_end_us(clip, result) / 1e6:10.3f} s"
    if file_name := _get_file_name(clip, result):
        time += f"  {file_name}"
    name_width = max(map(len, clip.network.classes))
    for box in boxes:
        rectangle = "{width:4.0f} x {height:<4.0f} at ({x:.0f}, {y:.0f})".format_map(box)
        print(time, f" {box['class']:{name_width}}  {box['score']:.2f} {rectangle}", flush=True)
    if result.box_list.overflow:
        print(
            time,
            " the list is full: boxes with lower scores are left out (--max-boxes)",
            flush=True,
        )
