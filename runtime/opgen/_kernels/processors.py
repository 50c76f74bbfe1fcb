"""Finds how many threads this process may use, from its CPUs, quotas and environment."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress

# By cgroup controller: where it is mounted, and the files with its quota and period.
_QUOTA_FILES = {
    "": ("sys/fs/cgroup", ("cpu.max",)),
    "cpu": ("sys/fs/cgroup/cpu", ("cpu.cfs_quota_us", "cpu.cfs_period_us")),
}


def allowed_threads() -> int:
    if _is_loader_worker():
        return 1
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:  # set in joblib's and Dask's workers
        return int(outermost)
    processors = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return min([processors, *cgroup_quotas()])


def _is_loader_worker() -> bool:
    """Whether this is a torch DataLoader's worker.

    A DataLoader limits only torch's own threads, and sets no environment variable.
    """
    ask = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return ask is not None and ask() is not None


def cgroup_quotas(root: str = "/") -> Iterator[int]:
    """The CPU quotas, in processors, of this process's cgroups and of their ancestors."""
    for line in _read(root, "proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            mount, names = _QUOTA_FILES[controller]
            parts = group.rstrip("/").split("/")
            for depth in range(len(parts)):
                folder = os.path.join(root, mount, *parts[: depth + 1])
                match " ".join(_read(folder, name) for name in names).split():
                    case [quota, period] if quota.isdecimal():
                        yield math.ceil(int(quota) / int(period))


def _read(folder: str, name: str) -> str:
    with suppress(OSError), open(os.path.join(folder, name), errors="surrogateescape") as file:
        return file.read()
    return ""
