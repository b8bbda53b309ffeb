"""Plots area, leakage and energy by block, and FPGA utilisation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from . import create_figure

_PANELS = {"area_um2": "area, µm²", "leakage_uw": "leakage, µW", "energy_nj": "energy, nJ"}


def plot_report(reports: Sequence[Mapping[str, Any]], title: str, path: Path) -> None:
    """Plot the mean of the recordings' metrics."""
    with create_figure(path, title, (15, 5)) as figure:
        *panels, last = figure.subplots(1, 4)
        blocks, phases = (
            list(reports[0]["blocks"]),
            list(max((r["phases"] for r in reports), key=len)),
        )
        for axes, (key, label) in zip(panels, _PANELS.items(), strict=True):
            total, sram = (
                np.mean([[report["blocks"][block][k] for block in blocks] for report in reports], 0)
                for k in (key, f"sram_{key}")
            )
            axes.barh(blocks, total - sram, label="standard cells")
            axes.barh(blocks, sram, left=total - sram, label="SRAM")
            axes.set(title=f"{label}: {total.sum():,.{1 if total.sum() < 1000 else 0}f}")
            axes.tick_params(labelleft=axes is panels[0])
        panels[0].legend()
        last.barh(
            phases, np.mean([[r["phases"].get(phase, 0) for phase in phases] for r in reports], 0)
        )
        last.set(title="energy by phase, nJ")
        for axes in (*panels, last):
            axes.invert_yaxis()
            axes.grid(axis="x", alpha=0.3)


def plot_fit(used: Mapping[str, int], capacity: Mapping[str, int], title: str, path: Path) -> None:
    """Plot the core's utilisation of each FPGA resource."""
    with create_figure(path, title, (8, 3.5)) as figure:
        axes = figure.subplots()
        bars = axes.barh(
            [name.replace("_", " ") for name in capacity],
            [100 * used[n] / capacity[n] for n in capacity],
        )
        axes.bar_label(bars, [f" {used[name]:,} of {capacity[name]:,}" for name in capacity])
        axes.set(xlim=(0, 100), xlabel="% used")
        axes.invert_yaxis()
