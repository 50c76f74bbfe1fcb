"""The ratios as a chart: a line for each section and measure, with a dot for each case."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .report import MEASURES, Result, by_section, environment, geometric_mean
from .sections import SECTIONS

AHEAD, BEHIND = "#0072b2", "#d55e00"
SPREAD = 5  # heights among which neighbouring dots take turns, so that none hides another


def draw(results: list[Result], path: Path) -> None:
    lines = {
        f"{SECTIONS[name].title}{', with gradient' * gradient}": cases
        for name, own in by_section([result for result in results if result.peers]).items()
        for gradient in MEASURES
        if (cases := [result for result in own if result.case.gradient == gradient])
    }
    if not lines:
        raise SystemExit("no chart: it needs a case that a peer took part in")
    figure = Figure(figsize=(8.5, 1 + 0.27 * len(lines)), layout="constrained")
    axes = figure.subplots()
    for line, cases in enumerate(lines.values()):
        _dots(axes, cases, line)
    axes.set_yticks(range(len(lines)), lines)
    axes.set_ylim(len(lines) - 0.5, -0.5)
    means = [f"{geometric_mean(cases):.2f}x" for cases in lines.values()]
    axes.secondary_yaxis("right").set_yticks(range(len(lines)), means)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}")
    axes.grid(axis="x", color="#dddddd")
    axes.set_axisbelow(True)
    axes.set_xlabel("A dot is a case, and a bar the geometric mean. Right of 1, opgen is faster.")
    figure.suptitle(f"The fastest peer's time over opgen's ({environment()['processor']})")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "opgen"}):
        figure.savefig(path, dpi=120, metadata={"Date": None})


def _dots(axes: Axes, cases: list[Result], line: int) -> None:
    ratios = sorted(result.ratio for result in cases)
    heights = [
        line + 0.6 * ((2 * at + 2) % SPREAD / (SPREAD - 1) - 0.5) for at in range(len(ratios))
    ]
    axes.scatter(ratios, heights, 9, [AHEAD if ratio >= 1 else BEHIND for ratio in ratios])
    axes.vlines(geometric_mean(cases), line - 0.42, line + 0.42, color="black", linewidth=2)
