"""Dask workers that each get their own tasks, and that are watched while those run."""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

CHECK_EVERY, PATIENCE = 0.25, 60  # seconds

# Dask's processes open a port for their metrics too, even without a dashboard.
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "worker_ttl": f"{PATIENCE}s"},
}


class ClusterError(RuntimeError):
    pass


class Workers:
    def __init__(self, client: Any, addresses: Sequence[str]) -> None:
        self.client, self.addresses = client, addresses

    def __len__(self) -> int:
        return len(self.addresses)

    def submit(self, index: int, task: Callable[..., Any], *args: Any, priority: int = 0) -> Any:
        """A future for a call on that worker. Futures among `args` come straight from theirs."""
        place = [self.addresses[index]]
        return self.client.submit(task, *args, workers=place, priority=priority, pure=False)

    def results(self, futures: list[Any]) -> list[Any]:
        """Dask would wait for ever for a task whose only worker is gone, so this looks for that."""
        try:
            while pending := [future for future in futures if not future.done()]:
                try:
                    pending[0].exception(CHECK_EVERY)  # only waits
                except TimeoutError:
                    self.check_alive()
            return [future.result(PATIENCE) for future in futures]
        except ClusterError:
            raise
        except Exception:
            self.check_alive()  # a death explains more than the errors that follow from it
            raise

    def check_alive(self) -> None:
        if self.client.status != "running":
            raise ClusterError("the connection to the scheduler is lost, so training has stopped")
        alive = self.client.nthreads()
        for index, address in enumerate(self.addresses):
            if address not in alive:
                which = f"worker {index + 1} of {len(self)}, at {address},"
                raise ClusterError(f"{which} has died, so training has stopped") from None


def _upload_package(client: Any) -> None:
    """The workers of a given cluster need opgen, but not this folder."""
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        # A new name, since Python remembers what an archive of an earlier run held.
        name = f"{folder}/training-{uuid.uuid4().hex}"
        client.upload_file(shutil.make_archive(name, "zip", here.parent, here.name))


@contextmanager
def started(count: int, scheduler: str | None, may_share: bool) -> Iterator[Workers]:
    """That many workers: new local processes, or those of a scheduler, which may be fewer."""
    from dask.distributed import Client, LocalCluster

    with ExitStack() as stack:
        if scheduler:
            try:
                client = stack.enter_context(Client(scheduler))
            except (OSError, ValueError) as error:
                raise ClusterError(f"--scheduler: {error}") from None
        else:
            local = LocalCluster(n_workers=count, threads_per_worker=1, **LOOPBACK)
            client = stack.enter_context(Client(stack.enter_context(local)))
        needed = 1 if may_share else count
        with suppress(TimeoutError):
            client.wait_for_workers(needed, PATIENCE)
        if len(found := sorted(client.nthreads())) < needed:
            raise ClusterError(f"this needs {needed} workers, and the cluster has {len(found)}")
        if scheduler:
            _upload_package(client)
        yield Workers(client, [found[index % len(found)] for index in range(count)])
