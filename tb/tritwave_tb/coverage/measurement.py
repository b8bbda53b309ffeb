"""Collection and merging of Verilator's coverage data."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..build import Simulator
from ..simulators.interface import HARNESS
from .nets import find_net_aliases

COVERAGE_FLAGS = ("--coverage-line", "--coverage-toggle", "--coverage-max-width", "100000")
_EDGES = ("0->1", "1->0")

type Point = tuple[str, bool]  # a label, and whether any instance of its module hit the point


@dataclass(frozen=True)
class Coverage:
    lines: list[Point]  # blocks and branches, labelled by module
    names: list[Point]  # edges of each bit of each signal name, as Verilator counts them
    nets: list[Point]  # edges of each net once, without constants and unused bits

    def get_hit_fraction(self, kind: str) -> float:
        points = getattr(self, kind)
        return sum(is_hit for _, is_hit in points) / len(points)

    def format_report(self) -> str:
        rows = [
            f"{kind}: {self.get_hit_fraction(kind):.1%} of {len(points)}"
            for kind, points in vars(self).items()
        ]
        for kind in ("lines", "nets"):
            missed = Counter(label for label, is_hit in getattr(self, kind) if not is_hit)
            rows += ["", f"{kind} missed"]
            rows += [f"{count:6} {label}" for label, count in missed.most_common()]
        return "\n".join([*rows, ""])


def enable_coverage(simulator: Simulator, data_path: Path) -> Simulator:
    """Write coverage data to `data_path`. The initial state is zero, so a reset toggles nothing."""
    plusargs = "+verilator+rand+reset+0", f"+verilator+coverage+file+{data_path}"
    return replace(simulator, plusargs=plusargs)


def measure_coverage(
    data_paths: Iterable[Path], verilog_paths: list[Path], module_pattern: str = ""
) -> Coverage:
    """Merge the data in `data_paths`, for the core's modules whose names have `module_pattern`."""
    line_counts: Counter[tuple[str, ...]] = Counter()
    toggle_counts: Counter[tuple[str, str]] = Counter()
    for path in data_paths:
        for text, count in re.findall(r"^C '(.*)' (\d+)$", path.read_text(), re.MULTILINE):
            keys = dict(item.split("\x02") for item in text.split("\x01")[1:])
            point_type, module = keys["page"].split("/")
            if module.startswith(HARNESS) or not re.search(module_pattern, module):
                continue
            if point_type == "v_toggle":
                toggle_counts[module, keys["o"]] += int(count)
            else:
                line_counts[module, keys["l"], keys["n"], keys["o"]] += int(count)
    return Coverage(
        lines=[(key[0], count > 0) for key, count in line_counts.items()],
        names=[(key[0], count > 0) for key, count in toggle_counts.items()],
        nets=list(_merge_toggles_by_net(toggle_counts, verilog_paths)),
    )


def _merge_toggles_by_net(
    toggle_counts: Counter[tuple[str, str]], verilog_paths: list[Path]
) -> Iterator[Point]:
    """Yield a point for each edge of each net, labelled by its longest module name."""
    for aliases in find_net_aliases(verilog_paths):
        for edge in _EDGES:
            candidates = ((module, f"{bit}:{edge}") for module, bit in aliases)
            if keys := [key for key in candidates if key in toggle_counts]:
                module, name = max(keys, key=lambda key: len(key[0]))
                signal = name.split(":")[0].split("[")[0]
                yield f"{module}.{signal}", any(toggle_counts[key] for key in keys)
