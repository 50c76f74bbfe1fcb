"""Results as Markdown and as JSON."""

import json
import os
import platform
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from .case import Case
from .sections import PEERS, SECTIONS

MEASURES = {False: "Value", True: "Value and gradient"}
LIBRARIES = ("opgen", "numpy", "scipy", "numexpr", "numba", "numbagg", "torch", "jax")
LEGEND = (
    "Each cell has the fastest peer's time over opgen's, that peer, and opgen's time in µs. "
    'Ratios below the floor are bold, and "compile" is `torch.compile`.'
)


@dataclass(frozen=True)
class Result:
    case: Case
    ours: float
    peers: dict[str, float]
    disturbed: bool  # by other processes

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        """Above 1, opgen is ahead."""
        return self.peers[self.fastest_peer] / self.ours

    @property
    def below_floor(self) -> bool:
        return self.ratio < SECTIONS[self.case.section].floor


def by_section(results: list[Result]) -> dict[str, list[Result]]:
    sections: dict[str, list[Result]] = {}
    for result in results:
        sections.setdefault(result.case.section, []).append(result)
    return sections


def geometric_mean(results: list[Result]) -> float:
    return statistics.geometric_mean(result.ratio for result in results)


def markdown(results: list[Result], all_peers: bool) -> str:
    compared = [result for result in results if result.peers]
    parts = [_summary(compared), LEGEND] if compared else ["Times are in µs."]
    for name, own in by_section(results).items():
        parts += [f"### {SECTIONS[name].title}", _section_table(own)]
    if all_peers:
        parts += ["### Every contestant's time in µs", _times_table(results)]
    if disturbed := sum(result.disturbed for result in results):
        parts.append(f"Other processes were busy in {disturbed} of {len(results)} cases, marked ?.")
    about = "; ".join(f"{key}: {value}" for key, value in environment().items())
    return "\n\n".join([*parts, about])


def write_json(results: list[Result], path: Path) -> None:
    seconds = {result.case.name: {"opgen": result.ours, **result.peers} for result in results}
    disturbed = [result.case.name for result in results if result.disturbed]
    document = {"environment": environment(), "seconds": seconds, "disturbed": disturbed}
    path.write_text(json.dumps(document, indent=2) + "\n")


def environment() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {
        "processor": f"{model[1] if model else platform.processor()}, {cores} cores",
        "system": " ".join([platform.system(), platform.machine(), *platform.libc_ver()]).strip(),
        "Python": platform.python_version(),
        **{name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules},
    }


def _summary(results: list[Result]) -> str:
    rows = []
    for name, own in by_section(results).items():
        section = SECTIONS[name]
        for gradient, measure in MEASURES.items():
            if cases := [result for result in own if result.case.gradient == gradient]:
                mean, below = geometric_mean(cases), sum(case.below_floor for case in cases)
                figures = [f"{mean:.2f}x", str(len(cases)), f"{section.floor:.2g}x", str(below)]
                rows.append([section.title, measure, *figures])
    header = ["Section", "Measure", "Geometric mean", "Cases", "Floor", "Below it"]
    return _table(header, rows)


def _section_table(results: list[Result]) -> str:
    """A row for each workload and dtype, a column for each measure and size."""
    rows: dict[tuple[str, str], dict[str, str]] = {}
    columns: dict[str, bool] = {}
    for result in results:
        case = result.case
        column = ", ".join(filter(None, [MEASURES[case.gradient], case.size]))
        columns[column] = case.gradient
        rows.setdefault((case.title, case.dtype), {})[column] = (
            _cell(result) + " ?" * result.disturbed
        )
    header = sorted(columns, key=columns.__getitem__)
    lines = [[*row, *(cells.get(column, "") for column in header)] for row, cells in rows.items()]
    return _table(["Workload", "dtype", *header], lines)


def _cell(result: Result) -> str:
    if not result.peers:
        return _microseconds(result.ours)
    ratio = f"{result.ratio:.{2 if result.ratio >= 0.1 else 3}f}"
    shown = f"**{ratio}**" if result.below_floor else ratio
    return f"{shown} {result.fastest_peer}, {_microseconds(result.ours)}"


def _times_table(results: list[Result]) -> str:
    peers = [peer for peer in PEERS if any(peer in result.peers for result in results)]
    rows = [
        [result.case.name, *map(_microseconds, [result.ours, *map(result.peers.get, peers)])]
        for result in results
    ]
    return _table(["Case", "opgen", *peers], rows)


def _microseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    first, *rest = (f"| {' | '.join(row)} |" for row in [header, *rows])
    return "\n".join([first, "|---" * len(header) + "|", *rest])
