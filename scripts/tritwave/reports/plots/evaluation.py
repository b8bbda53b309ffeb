"""Plots an evaluation: the confusion matrix, accuracy over time, and the wake-up trade-off."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from tritwave_sw.evaluation import Evaluation
from tritwave_sw.evaluation.metrics import list_confusion_rows

from . import create_figure


def plot_evaluation(evaluation: Evaluation, title: str, path: Path) -> None:
    report = evaluation.as_json()
    panels = [_plot_vote_accuracy] if report["latency"] else []
    if report["trade_off"] and (report["wake_clips"] or report["false_wakeups"]["hours"]):
        panels.append(_plot_trade_off)
    with create_figure(path, title, (14, 8)) as figure:
        grid = figure.add_gridspec(max(len(panels), 1), 2 if panels else 1)
        _plot_confusion(figure.add_subplot(grid[:, 0]), report)
        for row, plot_panel in enumerate(panels):
            plot_panel(figure.add_subplot(grid[row, 1]), report)


def _plot_confusion(axes: Axes, report: Mapping[str, Any]) -> None:
    rows = [(name, row) for name, row in list_confusion_rows(report) if any(row)]
    counts = np.array([row for _, row in rows])
    fractions = counts / counts.sum(1, keepdims=True)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for row, column in np.argwhere(counts):
        colour = "white" if fractions[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    winners = [*report["classes"], "(rejected)"]
    axes.set_xticks(range(len(winners)), winners, rotation=45, ha="right", parse_math=False)
    axes.set_yticks(range(len(rows)), [name for name, _ in rows], parse_math=False)
    axes.set(xlabel="winner", ylabel="true class, or negative")
    if report["windows"]:
        axes.set_title("{window_accuracy:.1%} of {windows:,} windows of gestures".format(**report))


def _plot_vote_accuracy(axes: Axes, report: Mapping[str, Any]) -> None:
    points = [(point["seconds"], point["accuracy"]) for point in report["latency"]]
    axes.plot(*zip(*points, strict=True), marker="o", clip_on=False)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.set(
        title="{clip_accuracy:.1%} of {clips:,} clips".format(**report),
        xlabel="seconds from a clip's start",
        ylabel="accuracy of the vote so far",
        xlim=(0, None),
        ylim=(0, 1.02),
    )


def _plot_trade_off(axes: Axes, report: Mapping[str, Any]) -> None:
    """Plot miss rate against false wake-ups, or the one that was measured against `min_margin`."""
    hours, curve = report["false_wakeups"]["hours"], report["trade_off"]
    labels = {
        "min_margin": "min_margin",
        "false_wakeups_per_hour": f"false wake-ups an hour, in {hours:.3g} hours",
        "miss_rate": f"miss rate of {report['wake_clips']:,} clips",
    }
    x_key, y_key = [key for key in labels if curve[0][key] is not None][-2:]
    points = {point["min_margin"]: (point[x_key], point[y_key]) for point in curve}
    axes.plot(*zip(*points.values(), strict=True), marker="o", markersize=4, clip_on=False)
    margin = report["rejection"]["min_margin"]
    label = f"current setting: min_margin {margin}"
    axes.plot(*points[margin], "*", color="C3", markersize=15, clip_on=False, label=label)
    # The axis is linear up to the smallest non-zero value, and logarithmic from there.
    threshold = 1 if x_key == "min_margin" else 10 ** np.floor(np.log10(1 / hours))
    axes.set_xscale("symlog", linthresh=threshold, linscale=0.4)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    x_limit = 2 * max(threshold, *(x for x, _ in points.values()))
    axes.set(xlabel=labels[x_key], ylabel=labels[y_key], xlim=(0, x_limit), ylim=(0, None))
    if y_key == "miss_rate":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.set_ylim(0, 1.08)
    if x_key != "min_margin":
        _annotate_margins(axes, points)
    axes.set_title("wake-ups as min_margin varies")
    axes.grid(alpha=0.3)
    axes.legend()


def _annotate_margins(axes: Axes, points: Mapping[int, tuple[float, float]]) -> None:
    """Write `min_margin` beside each point that is far enough from the previous annotation."""
    previous = np.full(2, np.inf)
    for margin, point in points.items():
        position = (axes.transData - axes.transAxes).transform(point)
        if np.abs(position - previous).max() > 0.06:
            axes.annotate(str(margin), point, (4, 5), textcoords="offset points", size=8)
            previous = position
