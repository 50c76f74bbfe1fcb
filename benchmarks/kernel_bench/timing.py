"""Times the contestants of one case against one another."""

import gc
import statistics
import time

from .contestants import Run

ROUNDS = 5
PAUSE = 0.02  # longer than the threads of OpenMP, XLA and opgen spin
WARM_UP = 0.005
BURST = 0.015
OUTCLASSED = 2.5


def median_times(contestants: dict[str, list[Run]], rounds: int = ROUNDS) -> dict[str, float]:
    """Seconds a call: the median over the rounds of each burst's median, for the best run."""
    bursts = {(name, run): [] for name, runs in contestants.items() for run in runs}
    entries = list(bursts)
    gc.disable()
    try:
        for done in range(1, rounds + 1):
            for name, run in entries:
                time.sleep(PAUSE)
                _call_times(run, WARM_UP, at_least=1)
                bursts[name, run].append(statistics.median(_call_times(run, BURST, at_least=2)))
            entries = entries[1:] + entries[:1]
            if done == 2:
                entries = _contenders(entries, bursts)
    finally:
        gc.enable()
    return {
        name: min(statistics.median(bursts[name, run]) for run in runs)
        for name, runs in contestants.items()
        if runs
    }


def _contenders(
    entries: list[tuple[str, Run]], bursts: dict[tuple[str, Run], list[float]]
) -> list[tuple[str, Run]]:
    """Drops the peers that are far behind the best one, since they would take most of the time."""
    best = {entry: min(bursts[entry]) for entry in entries if entry[0] != "opgen"}
    limit = OUTCLASSED * min(best.values(), default=0)
    return [entry for entry in entries if best.get(entry, 0) <= limit]


def _call_times(run: Run, duration: float, at_least: int) -> list[float]:
    """Freeing the results counts, as it does in a program."""
    clock = time.perf_counter
    times: list[float] = []
    deadline = clock() + duration
    while True:
        start = clock()
        run()
        end = clock()
        times.append(end - start)
        if end >= deadline and len(times) >= at_least:
            return times
