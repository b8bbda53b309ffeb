"""Measuring networks on several cores, and selecting the best combination."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from tritwave_hw.compiler import Program, choose_config, compile_network, fit
from tritwave_hw.config import Config
from tritwave_hw.config_file import format_config, load_config
from tritwave_hw.verilog.writer import count_storage_bits_in_files
from tritwave_sw.clip import Clip
from tritwave_sw.errors import InputError
from tritwave_sw.network import Network
from tritwave_sw.support.outputs import OutputFiles
from tritwave_tb.build import core_files

from ..flow.asic.technology import Technology

Row = dict[str, Any]
_UNITS = {"average_power_uw": "uW", "area_um2": "um2"}


@dataclass(frozen=True)
class Candidate:
    """One network on one core."""

    network_name: str
    core_name: str
    program: Program
    config_path: Path


@dataclass(frozen=True)
class PowerSettings:
    technology: Technology
    clips: Mapping[str, Sequence[Clip]]  # by network name; without any, only the area is measured
    max_inferences: int  # of each clip
    choose_clock_hz: Callable[[Program], int]


def compile_candidates(
    networks: Mapping[str, Network],
    core_names: Sequence[str],
    optional_core_names: Sequence[str],
    base_config: str,
    output_directory: Path,
) -> tuple[list[Candidate], list[str]]:
    """Return every combination that fits, and a note for each other one.

    A core of `core_names` that runs no network is an error. Optional cores get no error or note.
    """
    candidates: list[Candidate] = []
    notes = []
    for core_name in dict.fromkeys((*optional_core_names, *core_names)):
        errors = {}
        for network_name, network in networks.items():
            try:
                program = compile_network(network, _resolve_config(core_name, base_config, network))
            except InputError as error:
                errors[network_name] = error
                continue
            label = f"{Path(network_name).stem}-{core_name}" if len(networks) > 1 else core_name
            path = _allocate_path(output_directory, label, [c.config_path for c in candidates])
            candidates.append(Candidate(network_name, core_name, program, path))
        if core_name in core_names:
            if len(errors) == len(networks):
                raise InputError(f"core {core_name}: {next(iter(errors.values()))}")
            notes += [f"{name} is left out on {core_name}: {e}" for name, e in errors.items()]
    return candidates, notes


def _resolve_config(name: str, base_config: str, network: Network) -> Config:
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", name)):
        return choose_config(name, network)
    units, slices = map(int, match.groups())
    return fit(network, replace(load_config(base_config), units=units, slices=slices))


def _allocate_path(directory: Path, label: str, used_paths: Sequence[Path]) -> Path:
    stem = re.sub(r"\W+", "-", label).strip("-")
    paths = (directory / f"{stem}{f'-{k + 1}' * (k > 0)}.toml" for k in range(len(used_paths) + 1))
    return next(path for path in paths if path not in used_paths)


def measure_candidates(
    candidates: Sequence[Candidate],
    accuracies: Mapping[str, float | None],
    power: PowerSettings | None,
    outputs: OutputFiles,
) -> Iterator[Row]:
    """Write each candidate's configuration file and yield its metrics. `power` enables mapping."""
    for candidate in tqdm(candidates, unit="core", leave=False, disable=None):
        program, network_name = candidate.program, candidate.network_name
        with outputs.write(candidate.config_path) as temporary_path:
            temporary_path.write_text(format_config(program.config))
        yield {
            "core": candidate.core_name,
            "network": network_name,
            **({"accuracy": accuracies[network_name]} if accuracies else {}),
            "worst_cycles": program.worst_cycles,
            "multipliers": program.config.multipliers,
            "storage_bits": count_storage_bits_in_files(core_files(program.config)),
            **(_measure_power(program, power.clips[network_name], power) if power else {}),
            "config": str(candidate.config_path),
        }


def _measure_power(program: Program, clips: Sequence[Clip], settings: PowerSettings) -> Row:
    from ..flow.asic.measure import Measurement, measure_area_um2  # imports numba

    if not clips:
        return {"area_um2": measure_area_um2(program.config, settings.technology)}
    clock_hz = settings.choose_clock_hz(program)
    measurement = Measurement(program.config, clips[0].network, settings.technology, clock_hz)
    reports = [measurement.measure_clip(clip, settings.max_inferences) for clip in clips]
    return {
        "area_um2": reports[0]["area_um2"],
        "average_power_uw": fmean(report["average_power_uw"] for report in reports),
        "idle_power_uw": reports[0]["idle_power_uw"],
        "clock_mhz": reports[0]["clock_mhz"],
        "mismatches": sum(report["mismatches"] for report in reports),
    }


def select_best(rows: Sequence[Row], limits: Mapping[str, float]) -> Row:
    """Return the most accurate row within `limits`, and of equals the one with the least power.

    `limits` has the maximum of `average_power_uw`, of `area_um2` or of both.
    """
    if qualified := [row for row in rows if all(row[key] <= limits[key] for key in limits)]:
        return min(
            qualified,
            key=lambda row: (-(row.get("accuracy") or 0), row["average_power_uw"], row["area_um2"]),
        )
    closest = min(rows, key=lambda row: max(row[key] / limits[key] for key in limits))
    maximum, actual = (
        " and ".join(f"{round(values[key], 2):,.10g} {_UNITS[key]}" for key in limits)
        for values in (limits, closest)
    )
    raise InputError(
        f"no core is within {maximum}: the closest is {closest['core']} with "
        f"{closest['network']}, at {actual}"
    )
