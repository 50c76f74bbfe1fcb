"""Notices other processes that take the cores while a case is timed.

A peer whose threads spin for one another then waits whole scheduler ticks, and opgen seems to win.
"""

import os
import time
from pathlib import Path

TOLERATED_CORES = 0.2
RESOLUTION = 0.02  # seconds: the system counts in ticks
_STAT = Path("/proc/stat")


class Watch:
    def __init__(self) -> None:
        self._start, self._used = time.perf_counter(), _seconds_used_by_others()

    def disturbed(self) -> bool:
        elapsed = time.perf_counter() - self._start
        return _seconds_used_by_others() - self._used > TOLERATED_CORES * elapsed + RESOLUTION


def _seconds_used_by_others() -> float:
    if not _STAT.exists():
        return 0
    user, nice, system = map(int, _STAT.read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - time.process_time()
