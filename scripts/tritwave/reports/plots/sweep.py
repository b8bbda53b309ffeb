"""Plots accuracy against power and area, and cycles against multipliers, storage and area."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter

from . import create_figure

_LABELS = {
    "accuracy": "window accuracy",
    "worst_cycles": "worst-case cycles per inference",
    "multipliers": "multipliers",
    "storage_bits": "storage, bits",
    "area_um2": "area, \u00b5m\u00b2",
    "average_power_uw": "average power, \u00b5W",
}
_COSTS = {  # the x axes of each y axis
    "accuracy": ("average_power_uw", "area_um2", "storage_bits"),
    "worst_cycles": ("average_power_uw", "area_um2", "storage_bits", "multipliers"),
}


def plot_sweep(rows: Sequence[Mapping[str, Any]], limits: Mapping[str, float], path: Path) -> None:
    """Plot each pair of metrics that `rows` have, with a colour for each network."""
    keys = {key for row in rows for key, value in row.items() if value is not None}
    panels = {y: [x for x in costs if x in keys] for y, costs in _COSTS.items() if y in keys}
    column_count = len(panels["worst_cycles"])
    title = ", ".join(dict.fromkeys(row["network"] for row in rows))
    with create_figure(path, title, (4.4 * column_count, 4.2 * len(panels))) as figure:
        grid = figure.add_gridspec(len(panels), column_count)
        for row_index, (y_key, x_keys) in enumerate(panels.items()):
            for column_index, x_key in enumerate(x_keys):
                axes = figure.add_subplot(grid[row_index, column_index])
                _plot_panel(axes, rows, x_key, y_key)
                if x_key in limits:
                    axes.axvline(limits[x_key], color="grey", linestyle="--")
        for text in figure.axes[-1].legend().get_texts():
            text.set_parse_math(False)


def _plot_panel(axes: Axes, rows: Sequence[Mapping[str, Any]], x_key: str, y_key: str) -> None:
    for network in dict.fromkeys(row["network"] for row in rows):
        points = {
            row["core"]: (row[x_key], row[y_key])
            for row in rows
            if row["network"] == network and None not in (row.get(x_key), row.get(y_key))
        }
        axes.plot(*([point[k] for point in points.values()] for k in (0, 1)), "o", label=network)
        for core, point in points.items():
            axes.annotate(core, point, (5, 5), textcoords="offset points", parse_math=False)
    axes.set(xlabel=_LABELS[x_key], ylabel=_LABELS[y_key], xscale="log", xmargin=0.25, ymargin=0.15)
    if y_key == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        axes.set_yscale("log")
    for axis in (axes.xaxis,) if y_key == "accuracy" else (axes.xaxis, axes.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
