"""Plots at the width of one column of a two-column paper."""

import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from tilecast.arrays import Floats
from tilecast.experiments.report.parts import Figure
from tilecast.predictors.evaluation.metrics import Estimate

COLUMN_INCHES = 3.4
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#555555", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "osD^v<>PX*"
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.alpha": 0.25,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a name may hold dollar signs
}


class Point(NamedTuple):
    x: float
    y: Estimate
    on_line: bool = True  # if not, it is drawn hollow and alone


@contextmanager
def _canvas(height_inches: float) -> Iterator[Canvas]:
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Canvas(figsize=(COLUMN_INCHES, height_inches), layout="constrained")


def _saved(canvas: Canvas, name: str, caption: str) -> Figure:
    canvas.savefig(png := BytesIO(), format="png", dpi=300)
    canvas.savefig(pdf := BytesIO(), format="pdf", metadata={"CreationDate": None})
    return Figure(name, caption, png.getvalue(), pdf.getvalue())


def _style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def _bars(estimates: Sequence[Estimate]) -> tuple[Floats, Floats]:
    values, lows, highs = np.reshape([(each.value, *each.bounds) for each in estimates], (-1, 3)).T
    return values, np.nan_to_num(np.abs([values - lows, highs - values]))


def _wrapped(names: Iterable[str], width: int) -> tuple[list[str], int]:
    """The names on several lines, and the height of the tallest. Names may differ at the end."""
    lines = [textwrap.wrap(each, width, max_lines=6, placeholder="…") for each in names]
    return list(map("\n".join, lines)), max(map(len, lines))


def curves(
    name: str,
    caption: str,
    labels: tuple[str, str],
    curves: Mapping[str, Sequence[Point]],
) -> Figure:
    """One line for each name, against rates or horizons on a logarithmic axis."""
    names, height = _wrapped(curves, 26)
    with _canvas(2.3 + 0.06 * height * len(curves)) as canvas:
        axes = canvas.subplots()
        lines: list[Any] = []
        for index, points in enumerate(curves.values()):
            joined = [each for each in points if each.on_line]
            values, errors = _bars([each.y for each in joined])
            xs = [each.x for each in joined]
            lines.append(axes.errorbar(xs, values, errors, elinewidth=0.5, **_style(index)))
            for x, y, _ in (each for each in points if not each.on_line):
                axes.plot(x, y.value, markerfacecolor="none", markersize=4, **_style(index))
        if any(each.x > 0 for points in curves.values() for each in points):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
            axes.xaxis.set_major_formatter(FormatStrFormatter("%g"))
            axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set(xlabel=labels[0], ylabel=labels[1])
        canvas.legend(lines, names, loc="outside upper center", ncols=2)
        return _saved(canvas, name, caption)


def side_by_side(name: str, caption: str, panels: Mapping[str, Mapping[str, Estimate]]) -> Figure:
    """Panels in pairs, each with a row for each contender."""
    names, height = _wrapped(next(iter(panels.values())), 20)
    labels, rows = _wrapped(panels, 22)[0], math.ceil(len(panels) / 2)
    with _canvas(rows * (0.7 + 0.12 * max(height, 2) * len(names))) as canvas:
        grid = canvas.subplots(rows, min(2, len(panels)), sharey=True, squeeze=False).ravel()
        for spare in grid[len(panels) :]:
            spare.set_visible(False)
        for axes, label, estimates in zip(grid, labels, panels.values(), strict=False):
            for index, each in enumerate(estimates.values()):
                values, errors = _bars([each])
                axes.errorbar(values, [index], xerr=errors, **_style(index))
            axes.set_xlabel(label)
            axes.locator_params(axis="x", nbins=3)
            axes.tick_params(axis="y", labelsize=7)
        grid[0].set_yticks(range(len(names)), names)
        grid[0].set_ylim(len(names) - 0.5, -0.5)
        return _saved(canvas, name, caption)


def timeline(
    name: str,
    caption: str,
    panels: Mapping[str, Mapping[str, tuple[Floats, Floats]]],
    stalls_s: Sequence[tuple[float, float]],
) -> Figure:
    """Panels that share a time axis. Each has named lines of times and values."""
    with _canvas(1.15 * len(panels)) as canvas:
        column = canvas.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
        for axes, (label, lines) in zip(column, panels.items(), strict=True):
            for colour, (line, (times_s, values)) in zip(COLOURS, lines.items(), strict=False):
                axes.step(times_s, values, where="post", color=colour, label=line)
            for stall_s in stalls_s:
                axes.axvspan(*stall_s, color=COLOURS[2], alpha=0.2, linewidth=0)
            if len(lines) > 1:
                axes.legend(ncols=len(lines), loc="lower left", bbox_to_anchor=(0, 0.9))
                axes.set_ylim(bottom=0)
            axes.set_ylabel(label)
        column[-1].set_xlabel("Time, s")
        return _saved(canvas, name, caption)
