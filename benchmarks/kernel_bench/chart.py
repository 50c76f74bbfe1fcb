"""The ratios as a chart: a line for each workload and dtype, a panel for each direction."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .report import LOSS, Result, compared, environment, geometric_mean

MARKERS = {"64K": "o", "4M": "s"}
OFFSETS = {"64K": -0.17, "4M": 0.17}
AHEAD, LEVEL, BEHIND = "#0072b2", "#888888", "#d55e00"


def draw(results: list[Result], path: Path) -> None:
    panels = {s: cases for s in ("forward", "backward") if (cases := compared(results, s))}
    shown = [result for result in results if result.case.section in panels and result.peers]
    if not shown:
        raise SystemExit("no chart: it needs a forward or backward case that a peer took part in")
    labels = list(dict.fromkeys(map(_label, shown)))
    ratios = [result.ratio for result in shown]

    figure = Figure(figsize=(10, 1.8 + 0.24 * len(labels)), layout="constrained")
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (section, cases) in zip(row, panels.items(), strict=True):
        _panel(axes, cases, labels)
        axes.set_title(f"{section.title()}: geometric mean {geometric_mean(cases):.2f}x")
        axes.set_xlim(min(0.5, min(ratios) / 1.2), max(2, max(ratios) * 1.2))
    row[0].set_yticks(range(len(labels)), labels, fontsize=9)
    row[0].set_ylim(len(labels) - 0.5, -0.5)

    keys = [(f"{size} elements", marker, "black") for size, marker in MARKERS.items()]
    keys += [("opgen ahead", "D", AHEAD), (f"{LOSS}x to 1x", "D", LEVEL)]
    keys += [(f"below {LOSS}x", "D", BEHIND)]
    handles = [Line2D([], [], ls="", label=text, marker=m, color=color) for text, m, color in keys]
    figure.legend(handles=handles, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.suptitle(f"opgen against the fastest peer of each case ({environment()['processor']})")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "opgen"}):
        figure.savefig(path, dpi=120, metadata={"Date": None})


def _label(result: Result) -> str:
    return " ".join(result.case.name.split("/")[:2])


def _panel(axes: Axes, results: list[Result], labels: list[str]) -> None:
    for line in range(0, len(labels), 2):
        axes.axhspan(line - 0.5, line + 0.5, color="#f3f3f3", linewidth=0)
    for result in results:
        y = labels.index(_label(result)) + OFFSETS[result.case.size]
        color = AHEAD if result.ratio >= 1 else LEVEL if result.ratio >= LOSS else BEHIND
        marker = MARKERS[result.case.size]
        axes.plot([1, result.ratio], [y, y], color=color, lw=1, marker=marker, markevery=[1], ms=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}")
    axes.set_xlabel("peer's time / opgen's time")
    axes.grid(axis="x", color="#dddddd")
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
