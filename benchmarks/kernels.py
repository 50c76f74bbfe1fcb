"""Generated kernels against NumPy, numexpr, Numba, PyTorch and JAX, as ratios within one run.

pip install --group bench
python benchmarks/kernels.py --check    # fills the peers' compile caches, which is slow
python benchmarks/kernels.py --chart kernels.svg
python benchmarks/kernels.py --only gallery/rope --peers none --no-check

A case is named SECTION/WORKLOAD/DTYPE[/SIZE]/MEASURE. The measure is `value`, or `gradient` for
the value and the gradient together.
"""

import argparse
import re
import sys
from pathlib import Path

from kernel_bench import settings

settings.apply()  # before any library loads

from kernel_bench import interference, report, sections, timing  # noqa: E402
from kernel_bench.agreement import disagreement  # noqa: E402
from kernel_bench.case import Case, Run  # noqa: E402
from kernel_bench.sections import PEERS, SECTIONS, all_cases  # noqa: E402


def peer_list(text: str) -> list[str]:
    names = [] if text == "none" else text.split(",")
    if unknown := [name for name in names if name not in PEERS]:
        raise argparse.ArgumentTypeError(f"no peer {unknown[0]!r}; there are {', '.join(PEERS)}")
    return names


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="cases such as rows/softmax/float32/4M/value")
    add("--peers", type=peer_list, default=PEERS, help=f"none, or some of {','.join(PEERS)}")
    checks = parser.add_mutually_exclusive_group().add_argument
    checks("--check", action="store_true", help="check that results agree, and time nothing")
    checks("--no-check", action="store_true", help="time without comparing with the reference")
    add("--all-peers", action="store_true", help="show every peer's time")
    add("--json", type=Path, metavar="FILE", help="write all times")
    add("--chart", type=Path, metavar="FILE", help="draw the ratios, as .svg or .png")
    options = parser.parse_args()
    try:
        options.cases = [case for case in all_cases() if re.search(options.only, case.name)]
    except re.error as error:
        parser.error(f"--only: {error}")
    if not options.cases:
        parser.error(f"no case matches {options.only!r}")
    if options.chart and options.chart.suffix not in (".svg", ".png"):
        parser.error("--chart takes a .svg or .png file")
    return options


def settle_malloc() -> None:
    """Once glibc has freed a large block, it stops handing smaller ones back to the system.

    Without this, the peers' page faults would depend on which cases had run before.
    """
    bytes(31 << 20)


def checked_runs(
    case: Case, peers: list[str], check: bool
) -> tuple[dict[str, list[Run]], list[str]]:
    """Each contestant's runs, compiled by a first call, and the faults in that call's results."""
    inputs = sections.make_inputs(case)
    expected = sections.reference(case, inputs) if check else ()
    names = ["opgen", *(peer for peer in peers if peer in SECTIONS[case.section].peers)]
    runs = {name: sections.runs(name, case, inputs) for name in names}
    faults = []
    for name in names:
        for run in runs[name]:
            results = run()
            if check and name != "copy" and (fault := disagreement(case, results, expected)):
                faults.append(f"{case.name}: {name}: {fault}")
    return runs, faults


def main() -> int:
    options = parse_options()
    settle_malloc()
    results, failed = [], 0
    for number, case in enumerate(options.cases, 1):
        if options.peers:
            print(f"[{number}/{len(options.cases)}] {case.name}", file=sys.stderr)
        runs, faults = checked_runs(case, options.peers, not options.no_check)
        if faults:
            print(*faults, sep="\n", file=sys.stderr)
            failed += 1
        elif not options.check:
            watch = interference.Watch()
            times = timing.median_times(runs)
            results.append(report.Result(case, times.pop("opgen"), times, watch.disturbed()))
        del runs  # frees the arrays before the next case makes its own
    if results:
        print(report.markdown(results, options.all_peers))
        if options.json:
            report.write_json(results, options.json)
        if options.chart:
            from kernel_bench.chart import draw  # Matplotlib is optional

            draw(results, options.chart)
    if failed or options.check:
        print(f"Results agree in {len(options.cases) - failed} of {len(options.cases)} cases.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
