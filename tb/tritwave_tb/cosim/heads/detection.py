"""The scoreboard of a detector's maps and boxes."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

from tritwave_sw.clip import BaseClip
from tritwave_sw.detector import DetectionResult, detect_clip
from tritwave_sw.network import Network
from tritwave_sw.reference.detection import Box, BoxList

from ..options import DriveOptions
from ..scoreboard import Difference
from .interface import Comparison, Scoreboard
from .maps import compare_maps, decode_map


class DetectionScoreboard(Scoreboard):
    """Gives a `DetectionResult` for each window, unless the host is idle."""

    monitor_name = "detection_monitor:DetectionMonitor"

    def compute_expected(self, clip: BaseClip) -> list[DetectionResult]:
        return list(detect_clip(clip))

    def compare_outputs(
        self,
        clip: BaseClip,
        options: DriveOptions,
        logged: Mapping[str, list],
        expected: list[DetectionResult],
    ) -> Comparison:
        network, records, (end,) = clip.network, logged["registers"], logged["end"]
        failures: list[tuple[int, Difference | str]] = []
        if end["has_maps"]:
            differences = compare_maps(network, logged["map"], [r.output_map for r in expected])
            failures += ((difference.window, difference) for difference in differences)
        expected_records = [_build_record(*pair) for pair in enumerate(expected, 1)]
        if not options.uses_timer:
            pairs = zip_longest(records, expected_records, fillvalue=dict[str, Any]())
            for window, pair in enumerate(pairs):
                failures += _compare_records(window, *pair)
        last_record = {name: expected_records[-1][name] for name in end["last_list"]}
        failures += _compare_records(len(expected) - 1, end["last_list"], last_record)
        return Comparison(list(_build_results(network, records, logged["map"])), failures)

    def get_expected_flags(
        self, options: DriveOptions, expected: list[DetectionResult]
    ) -> dict[str, bool]:
        if not options.uses_timer:  # the host clears these flags after each window
            return {}
        return {
            "result": any(not result.skipped for result in expected),
            "boxes": any(result.wakeup for result in expected),
            "box_overflow": any(result.box_list.overflow for result in expected),
        }


def _build_record(number: int, result: DetectionResult) -> dict[str, Any]:
    """Return what the monitor logs for window `number`, counted from 1, if it gives `result`."""
    return {
        "activity": result.activity,
        "skipped": result.skipped,
        "list": [list(box) for box in result.box_list.boxes],
        "overflow": result.box_list.overflow,
        "sequence": number % 2**16,
        "boxes": result.wakeup,
        "box_overflow": result.box_list.overflow,
    }


def _compare_records(
    window: int, actual: Mapping[str, Any], expected: Mapping[str, Any]
) -> Iterator[tuple[int, str]]:
    for name in {**expected, **actual}:
        values = [record.get(name, "no value") for record in (actual, expected)]
        if values[0] != values[1]:
            yield window, "window {}, {}: actual {}, expected {}".format(window, name, *values)


def _build_results(
    network: Network, records: list[dict[str, Any]], maps: list[list[list[int]]]
) -> Iterator[DetectionResult]:
    """Convert the registers that the host read after each window, and the traced maps."""
    remaining_maps = iter(maps)
    for window, record in enumerate(records):
        samples = None if record["skipped"] else next(remaining_maps, None)
        yield DetectionResult(
            frame=network.span + window * network.input.stride,
            activity=record["activity"],
            skipped=record["skipped"],
            output_map=decode_map(network, samples) if samples else None,
            box_list=BoxList(tuple(map(Box._make, record["list"])), record["overflow"]),
            wakeup=record["boxes"],
        )
