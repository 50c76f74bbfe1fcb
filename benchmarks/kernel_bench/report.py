"""Results as Markdown and as JSON."""

import json
import os
import platform
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from .cases import Case

LOSS = 0.9
COPY_TARGET = 1.25
LIBRARIES = ("opgen", "numpy", "scipy", "numexpr", "numba", "torch", "jax")


@dataclass(frozen=True)
class Result:
    case: Case
    ours: float
    peers: dict[str, float]

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        """Above 1, opgen is ahead."""
        return self.peers[self.fastest_peer] / self.ours


def compared(results: list[Result], section: str) -> list[Result]:
    return [result for result in results if result.case.section == section and result.peers]


def geometric_mean(results: list[Result]) -> float:
    return statistics.geometric_mean(result.ratio for result in results)


def markdown(results: list[Result], all_peers: bool) -> str:
    kernels = [result for result in results if result.case.section != "memory"]
    memory = [result for result in results if result.case.section == "memory"]
    parts = [_kernel_table(kernels, all_peers), _summary(kernels), _memory_table(memory)]
    about = "; ".join(f"{key}: {value}" for key, value in environment().items())
    return "\n\n".join([*filter(None, parts), about])


def write_json(results: list[Result], path: Path) -> None:
    seconds = {result.case.name: {"opgen": result.ours, **result.peers} for result in results}
    path.write_text(json.dumps({"environment": environment(), "seconds": seconds}, indent=2) + "\n")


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


def _kernel_table(results: list[Result], all_peers: bool) -> str:
    peers = list(dict.fromkeys(peer for result in results for peer in result.peers))
    shown = peers if all_peers else []
    header = ["Case", "opgen (µs)"]
    if peers:
        header += ["Fastest peer", "Peer (µs)", "Peer / opgen", *shown]
    rows = []
    for result in results:
        row = [result.case.name, _microseconds(result.ours)]
        if result.peers:
            peer = result.fastest_peer
            row += [peer, _microseconds(result.peers[peer]), f"{result.ratio:.2f}"]
            row += [_microseconds(result.peers.get(name)) for name in shown]
        rows.append(row)
    return _table(header, rows)


def _summary(results: list[Result]) -> str:
    lines = [
        f"- Geometric mean, {section}: {geometric_mean(cases):.2f}x over {len(cases)} cases"
        for section in ("forward", "backward")
        if (cases := compared(results, section))
    ]
    if lines:
        losses = [result for result in results if result.peers and result.ratio < LOSS]
        lines.append(f"- Cases below {LOSS}x: {len(losses)}")
        for result in sorted(losses, key=lambda result: result.ratio):
            lines.append(f"  - {result.case.name}: {result.ratio:.2f}x of {result.fastest_peer}")
    return "\n".join(lines)


def _memory_table(results: list[Result]) -> str:
    header = ["Memory-bound case", "opgen (µs)", "GB/s", "Copy (µs)", "opgen / copy"]
    rows = []
    for result in results:
        bandwidth = result.case.bytes_moved / result.ours / 1e9
        row = [result.case.name, _microseconds(result.ours), f"{bandwidth:.1f}"]
        if copy := result.peers.get("copy"):
            verdict = "yes" if result.ours <= COPY_TARGET * copy else "no"
            row += [_microseconds(copy), f"{result.ours / copy:.2f}", verdict]
        rows.append(row)
    return _table([*header, f"Within {COPY_TARGET}x"], rows)


def _microseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e6:,.{1 if seconds < 1e-4 else 0}f}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    rows = [row + [""] * (len(header) - len(row)) for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    aligned = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in aligned)
