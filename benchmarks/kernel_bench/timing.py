"""Times the contestants of one case against one another."""

import gc
import statistics
import sys
import time

from .case import Run

ROUNDS = 5
PAUSE = 0.01  # at least a scheduler tick, the step in which other threads' CPU time is counted
WARM_UP = 0.005
BURST = 0.015
LONG_CALL = 0.03
OUTCLASSED, OUTCLASSED_AT_ONCE = 2.0, 3.5  # times the best peer's time

Entry = tuple[str, Run]


def median_times(contestants: dict[str, list[Run]]) -> dict[str, float]:
    """Seconds a call: the median over the rounds of each burst's median, for the best run."""
    entries = [(name, run) for name, runs in contestants.items() for run in runs]
    bursts: dict[Entry, list[float]] = {entry: [] for entry in entries}
    gc.disable()
    try:
        for done in range(1, ROUNDS + 1):
            for name, run in entries:
                let_threads_sleep()
                times = _call_times(run, WARM_UP)
                # The first round sorts out the slow, and one long call is enough for that.
                if done > 1 or times[-1] < LONG_CALL:
                    times = _call_times(run, BURST)
                bursts[name, run].append(statistics.median(times))
            margin = OUTCLASSED_AT_ONCE if done == 1 else OUTCLASSED
            entries = _contenders(entries[1:] + entries[:1], bursts, margin)
    finally:
        gc.enable()
    return {
        name: min(statistics.median(bursts[name, run]) for run in runs)
        for name, runs in contestants.items()
        if runs
    }


def let_threads_sleep() -> None:
    """The threads of OpenMP, OpenBLAS, XLA and opgen each spin for a while after a call."""
    for _ in range(50):
        used = time.process_time()
        time.sleep(PAUSE)
        if time.process_time() - used < PAUSE / 4:
            return
    print("warning: a thread keeps running between contestants", file=sys.stderr)


def _contenders(
    entries: list[Entry], bursts: dict[Entry, list[float]], margin: float
) -> list[Entry]:
    """Drops the peers that are far behind the best one, since they would take most of the time."""
    best = {entry: min(bursts[entry]) for entry in entries if entry[0] != "opgen"}
    limit = margin * min(best.values(), default=0)
    return [entry for entry in entries if best.get(entry, 0) <= limit]


def _call_times(run: Run, duration: float) -> list[float]:
    """Freeing the results counts, as it does in a program."""
    clock = time.perf_counter
    times: list[float] = []
    deadline = clock() + duration
    while True:
        start = clock()
        run()
        end = clock()
        times.append(end - start)
        if end >= deadline:
            return times
