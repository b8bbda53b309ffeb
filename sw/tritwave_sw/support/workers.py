"""Distributing tasks over processes, or over the workers of a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any

from ..errors import InputError, ToolError
from .extras import require_extra


@dataclass(frozen=True)
class Workers:
    """The current process, a pool of `jobs` processes, or the Dask scheduler at `cluster`."""

    jobs: int = 1
    cluster: str | None = None

    @property
    def is_serial(self) -> bool:
        return self.jobs == 1 and not self.cluster

    def map[Task, Result](
        self, function: Callable[[Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """Yield the results in task order. A cluster reruns the tasks of a lost worker."""
        with self.open_map() as map_tasks:
            yield from map_tasks(function, tasks)

    @contextmanager
    def open_map(self) -> Iterator[Callable[..., Iterator[Any]]]:
        """Yield an ordered `map` function, whose calls all use the same workers."""
        if self.is_serial:
            yield map
        else:
            with self._open_cluster() if self.cluster else self._open_process_pool() as executor:
                yield executor.map

    @contextmanager
    def _open_process_pool(self) -> Iterator[Executor]:
        executor = ProcessPoolExecutor(self.jobs, get_context("spawn"))
        try:
            yield executor
        except BrokenProcessPool:
            message = f"a worker process was killed: --jobs {self.jobs} may exceed memory"
            raise ToolError(message) from None
        finally:
            executor.shutdown(cancel_futures=True)

    @contextmanager
    def _open_cluster(self) -> Iterator[Executor]:
        require_extra("cluster", "distributed")
        from distributed import Client, KilledWorker

        try:
            client = Client(self.cluster, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot connect to a Dask scheduler at {self.cluster}: {error}"
            ) from None
        with client:
            try:
                yield client.get_executor(pure=False)
            except KilledWorker as error:
                raise ToolError(f"a task repeatedly killed its cluster worker: {error}") from None
