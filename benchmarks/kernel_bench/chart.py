"""The ratios as a chart: a line for each workload, a panel for each section and measure."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .report import MEASURES, Result, by_section, environment, geometric_mean
from .sections import SECTIONS

SIZES = {"64K": ("o", -0.17), "4M": ("s", 0.17)}  # a marker, and its offset from the line
ONE_SIZE = ("D", 0.0)
AHEAD, LEVEL, BEHIND = "#0072b2", "#888888", "#d55e00"


def draw(results: list[Result], path: Path) -> None:
    shown = [result for result in results if result.peers]
    if not shown:
        raise SystemExit("no chart: it needs a case that a peer took part in")
    sections = by_section(shown)
    labels = {name: list(dict.fromkeys(map(_label, own))) for name, own in sections.items()}
    heights = [len(own) for own in labels.values()]
    ratios = [result.ratio for result in shown]

    size = 10, 1.4 + 0.65 * len(sections) + 0.2 * sum(heights)
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(sections), 2, sharey="row", squeeze=False, height_ratios=heights)
    for row, (name, own) in zip(grid, sections.items(), strict=True):
        for axes, (gradient, measure) in zip(row, MEASURES.items(), strict=True):
            cases = [result for result in own if result.case.gradient == gradient]
            if not cases:
                axes.set_axis_off()
                continue
            _panel(axes, cases, labels[name])
            title = f"{SECTIONS[name].title}, {measure.lower()}: {geometric_mean(cases):.2f}x"
            axes.set_title(title, fontsize=9)
            axes.set_xlim(min(0.5, min(ratios) / 1.2), max(2, max(ratios) * 1.2))
        row[0].set_yticks(range(len(labels[name])), labels[name], fontsize=8)
        row[0].set_ylim(len(labels[name]) - 0.5, -0.5)

    keys = [(f"{size} elements", marker, "black") for size, (marker, _) in SIZES.items()]
    keys += [("opgen ahead", "D", AHEAD), ("behind", "D", LEVEL), ("below the floor", "D", BEHIND)]
    handles = [Line2D([], [], ls="", label=text, marker=m, color=color) for text, m, color in keys]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.suptitle(f"The fastest peer's time over opgen's ({environment()['processor']})")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "opgen"}):
        figure.savefig(path, dpi=120, metadata={"Date": None})


def _label(result: Result) -> str:
    return f"{result.case.title} {result.case.dtype}".removesuffix(" float32")


def _panel(axes: Axes, results: list[Result], labels: list[str]) -> None:
    for line in range(0, len(labels), 2):
        axes.axhspan(line - 0.5, line + 0.5, color="#f3f3f3", linewidth=0)
    for result in results:
        marker, offset = SIZES.get(result.case.size, ONE_SIZE)
        y = labels.index(_label(result)) + offset
        color = BEHIND if result.below_floor else AHEAD if result.ratio >= 1 else LEVEL
        axes.plot([1, result.ratio], [y, y], color=color, lw=1, marker=marker, markevery=[1], ms=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}")
    axes.grid(axis="x", color="#dddddd")
    axes.tick_params(axis="x", labelsize=8)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
