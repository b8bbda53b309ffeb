"""A page's plots over time. They are bitmaps, so their size does not grow with the recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from numpy.typing import NDArray

from tritwave_sw.reference.decision import Decision

from .pictures import encode_data_url

MARGINS = 0.075, 0.025  # left and right of the axes, as fractions of a plot's width
_REJECTED = "#dfe3ea"
_BOX_COLOURS = "#22c55e", "#e83fc8", "#9d7bff", "#14b8a6", "#ef4444"
_MAX_POINTS = 1000  # along the time axis, at most


@dataclass(frozen=True)
class TimeAxis:
    times: NDArray  # of each inference, in seconds
    period: float

    @property
    def step(self) -> int:
        """The number of inferences per plotted point."""
        return -(-len(self.times) // _MAX_POINTS)

    def get_position(self, index: int) -> float:
        """Return an inference's position on the axis, from 0 to 1."""
        return (index + 0.5) / len(self.times)


def get_class_colours(count: int) -> list[str]:
    order = [*range(0, 20, 2), *range(1, 20, 2)]  # saturated colours first
    return [to_hex(colormaps["tab20"](order[index % 20])) for index in range(count)]


def get_box_colours(count: int) -> list[str]:
    """Return colours that differ from those of ON and OFF events, as far as there are any."""
    return [*_BOX_COLOURS, *get_class_colours(count)][:count]


def get_layer_colours(count: int) -> list[str]:
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0.1, 0.95, count))]


def draw_scores(
    axis: TimeAxis, golden: NDArray, rtl: NDArray, differs: NDArray, colours: list[str]
) -> str:
    """Draw lines for the golden model, dots for the RTL, and a red band where `differs`."""
    axes, selection = _create_axes(axis, 2.5, "score"), slice(None, None, axis.step)
    for column, colour in enumerate(colours):
        axes.plot(axis.times[selection], golden[selection, column], color=colour, linewidth=1)
        axes.plot(axis.times[selection], rtl[selection, column], ".", color=colour, markersize=4)
    for point in np.unique(np.flatnonzero(differs) // axis.step):
        start = axis.times[point * axis.step] - axis.period / 2
        axes.axvspan(start, start + axis.step * axis.period, color="red", alpha=0.3, linewidth=0)
    return _encode_plot(axes)


def draw_vote(axis: TimeAxis, decisions: Sequence[Decision], class_count: int) -> str:
    """Draw bands for each window's winner and for the gesture, and a mark at each interrupt."""
    axes, palette = _create_axes(axis, 0.9, ""), get_class_colours(class_count)
    start = axis.times[0] - axis.period / 2
    winners = [
        "white" if d.scores is None else _REJECTED if d.winner is None else palette[d.winner]
        for d in decisions[:: axis.step]
    ]
    gestures = [
        "white" if d.gesture is None else palette[d.gesture] for d in decisions[:: axis.step]
    ]
    end = start + len(winners) * axis.step * axis.period
    for row, band in ((2, winners), (1, gestures)) if decisions else ():
        extent = start, end, row - 0.4, row + 0.4
        axes.imshow(to_rgba_array(band)[None], aspect="auto", interpolation="none", extent=extent)
    times = [time for time, decision in zip(axis.times, decisions, strict=False) if decision.wakeup]
    axes.plot(times, np.zeros(len(times)), "^", color="#1c2230", markersize=6)
    axes.set_ylim(-0.5, 2.5)
    axes.set_yticks(range(3), ["irq", "gesture", "winner"])
    return _encode_plot(axes)


def draw_cycles(axis: TimeAxis, counts: NDArray) -> str:
    """Draw each layer's cycles, stacked."""
    axes, counts = _create_axes(axis, 1.3, "cycles"), counts[: len(axis.times) : axis.step]
    edges = axis.times[0] + (np.arange(len(counts) + 1) * axis.step - 0.5) * axis.period
    if len(counts):
        tops = counts.cumsum(1).T
        for top, layer_counts, colour in zip(
            tops, counts.T, get_layer_colours(len(tops)), strict=True
        ):
            axes.stairs(top, edges, baseline=top - layer_counts, fill=True, color=colour)
    axes.set_ylim(0, None)
    axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    return _encode_plot(axes)


def _create_axes(axis: TimeAxis, height: float, label: str) -> Axes:
    bottom, (left, right) = 0.28 / height, MARGINS
    axes = Figure((8, height)).add_axes((left, bottom, 1 - left - right, 0.98 - bottom))
    axes.set_xlim(axis.times[0] - axis.period / 2, axis.times[-1] + axis.period / 2)
    axes.set_ylabel(label, size=9)
    axes.xaxis.set_major_formatter("{x:g} s")
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _encode_plot(axes: Axes) -> str:
    png = BytesIO()
    axes.get_figure(root=True).savefig(png, dpi=200)  # type: ignore[union-attr]
    return encode_data_url(png)
