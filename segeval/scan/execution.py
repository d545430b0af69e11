"""Running tasks in this thread, on this machine's threads or on a Dask cluster."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, Self, TypeVar

from segeval.errors import ClusterError, FileError, SegevalError, check_positive, require
from segeval.formats.array import CHUNK_SCHEDULER
from segeval.formats.base import Raster
from segeval.formats.gdal.access import GdalSettings, current_settings, gdal_settings
from segeval.notes import Note
from segeval.scan.tasks import Task, Tuning, current_tuning
from segeval.text import plural

Result = TypeVar("Result")
Work = Callable[[Task, Callable[[], None]], Result]  # calls its second argument at each window
Finished = Callable[[int, Result], None]  # takes a task's number and its result

_FEW_CORES = 16


@dataclass(frozen=True)
class WorkerTask(Generic[Result]):
    """All that a worker needs to do one task."""

    work: Work[Result]
    task: Task
    settings: GdalSettings | None

    def run(self, check_stopped: Callable[[], None] = lambda: None) -> Result:
        with gdal_settings(self.settings) if self.settings else nullcontext():
            return self.work(self.task, check_stopped)


def rasters_of(task: Task) -> Iterator[Raster]:
    return (layer.raster for windows in task for layer in windows.scene.layers)


@dataclass(frozen=True)
class Execution:
    """Where tasks run, and who hears how far they are. `inline` keeps them in this thread."""

    workers: int | None = None
    scheduler: str | None = None
    progress: Callable[[float, float], None] = lambda done, total: None
    inline: bool = False
    tuning: Tuning = field(default_factory=current_tuning)
    most_threads: int = sys.maxsize

    def __post_init__(self) -> None:
        if self.workers is not None:
            check_positive("--workers", self.workers)

    def run(
        self, work: Work[Result], tasks: Sequence[Task], collect: Callable[[Result], None]
    ) -> None:
        """Hand each result to `collect`, in this thread and in order, so that sums round alike."""
        early: dict[int, Result] = {}
        collected = 0

        def finished(number: int, result: Result) -> None:
            nonlocal collected
            early[number] = result
            while collected in early:
                collect(early.pop(collected))
                collected += 1
            self.progress(collected + len(early), len(tasks))

        self.progress(0, len(tasks))
        settings = current_settings() if any(map(_needs_gdal, tasks)) else None
        jobs = [WorkerTask(work, task, settings) for task in tasks]
        with self._cluster(tasks) as client:
            if client is not None:
                # A user's own client may be waiting for its workers to start.
                patience = None if self.scheduler is None else self.tuning.workerless_seconds
                run_on_cluster(client, jobs, finished, patience)
            elif self.inline or len(jobs) == 1:
                for number, job in enumerate(jobs):
                    finished(number, job.run())
            else:
                pixels = sum(windows.pixels for task in tasks for windows in task)
                is_small = pixels <= self.tuning.most_pixels_without_dask
                cores = _cores(is_small=is_small)
                # While one task waits for its first bytes from a server, another has the core.
                waits = any(windows.scene.is_remote for task in tasks for windows in task)
                threads = self.workers or cores * (2 if waits else 1)
                run_on_threads(jobs, finished, min(threads, self.most_threads), is_small=is_small)

    def notes(self, tasks: Sequence[Task]) -> Iterator[Note]:
        """Say which of the settings these tasks cannot follow."""
        if self.scheduler is not None and _in_memory(tasks):
            yield Note(
                "scheduler",
                "Arrays in memory are counted on this machine, and not on the cluster of "
                "--scheduler.",
            )
        elif self.scheduler is not None and self.workers is not None:
            yield Note("workers", "The cluster's own threads are used, and not --workers.")
        elif min(self.workers or 1, len(tasks)) > self.most_threads:
            budget = f"{self.tuning.memory_budget / 2**30:g} GB"
            threads = f"{plural(self.most_threads, 'thread')}, and not {self.workers}"
            text = f"The scan runs on {threads}, to stay within {budget} of memory."
            yield Note("workers", text)

    def _cluster(self, tasks: Sequence[Task]) -> AbstractContextManager[Any]:
        """The client to use, if any. Arrays in memory are counted where they are."""
        if self.inline or _in_memory(tasks):
            return nullcontext()
        if self.scheduler is None:
            return nullcontext(_active_client())
        distributed = require("distributed", extra="cluster", purpose="--scheduler")
        try:
            wait = self.tuning.connect_seconds
            return closing(distributed.Client(self.scheduler, timeout=wait, set_as_default=False))
        except (OSError, ValueError) as error:
            fault = (
                f"Cannot reach a Dask scheduler at {self.scheduler} ({error}). Check the address, "
                "and that the scheduler is running."
            )
            raise ClusterError(fault) from None


def _needs_gdal(task: Task) -> bool:
    return any(
        not raster.in_memory or raster.grid.transform or raster.stamps
        for raster in rasters_of(task)
    )


def _in_memory(tasks: Sequence[Task]) -> bool:
    return any(raster.in_memory for task in tasks for raster in rasters_of(task))


def _active_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None


def run_on_threads(
    jobs: Sequence[WorkerTask[Result]],
    finished: Finished[Result],
    workers: int,
    *,
    is_small: bool,
) -> None:
    """Run the tasks on Dask's scheduler, unless they would be over before it is imported."""
    stop = threading.Event()

    def check_stopped() -> None:
        if stop.is_set():
            raise CancelledError

    def run(number: int) -> Result:
        check_stopped()
        return jobs[number].run(check_stopped)

    with ThreadPoolExecutor(workers, "segeval") as pool:
        try:
            if is_small:
                for number, result in enumerate(pool.map(run, range(len(jobs)))):
                    finished(number, result)
            else:
                _on_dask(run, len(jobs), finished, pool)
        finally:
            stop.set()  # after an error or Ctrl-C, the other tasks end at their next window


def _cores(*, is_small: bool) -> int:
    """Those that this process may use, within any quota of its container."""
    # Importing Dask would cost a short job more than a few threads too many do.
    if is_small and (cores := os.cpu_count() or 1) <= _FEW_CORES:
        return cores
    from dask.system import CPU_COUNT

    return CPU_COUNT


def _on_dask(
    run: Callable[[int], Result], tasks: int, finished: Finished[Result], pool: ThreadPoolExecutor
) -> None:
    from dask.threaded import get

    results: dict[int, Result] = {}  # kept from Dask, which would hold them all to the end

    def keep(number: int) -> None:
        results[number] = run(number)

    def after(key: str, *_: object) -> None:
        finished(numbers[key], results.pop(numbers[key]))

    # Dask starts with the greatest key. Results that come in order need not wait in memory.
    numbers = {f"scan-{tasks - number:06}": number for number in range(tasks)}
    graph = {key: (partial(keep, number),) for key, number in numbers.items()}
    get(graph, list(graph), pool=pool, callbacks=[(None, None, None, after, None)])


@dataclass(frozen=True)
class _ClusterPlan(Generic[Result]):
    """All the tasks, and whether any reads a Dask array whose chunks live on the cluster."""

    jobs: Sequence[WorkerTask[Result]]
    persisted: bool

    def itself(self) -> Self:
        return self


def run_on_cluster(
    client: Any,
    jobs: Sequence[WorkerTask[Result]],
    finished: Finished[Result],
    patience: float | None,
) -> None:
    """Run the tasks, giving up if the cluster has no worker after `patience` seconds."""
    from distributed import KilledWorker, futures_of

    # A mosaic's tasks all hold the same thousands of files, so all the tasks travel as one value.
    arrays = {id(each.dask_array): each.dask_array for job in jobs for each in rasters_of(job.task)}
    plan = _ClusterPlan(jobs, persisted=any(map(futures_of, arrays.values())))
    shared = client.submit(partial(_ClusterPlan.itself, plan), pure=False)
    futures = client.map(_run_on_worker, range(len(jobs)), plan=shared, pure=False)
    pending = {future: number for number, future in enumerate(futures)}
    done: SimpleQueue[Any] = SimpleQueue()
    for future in pending:
        future.add_done_callback(done.put)
    try:
        while pending:
            try:
                future = done.get(timeout=patience)
            except Empty:
                if client.nthreads():
                    continue
                raise ClusterError(
                    "The cluster has no worker. Start one, or leave out --scheduler to run on this "
                    "machine."
                ) from None
            if isinstance(result := future.result(), SegevalError):
                raise result
            finished(pending[future], result)
            del pending[future]
            future.release()
    except SegevalError:
        raise
    except (KilledWorker, CancelledError, OSError, ImportError) as error:
        raise ClusterError(
            f"The cluster could not finish the scan ({error}). Check its workers' logs and memory, "
            "and that each has segeval installed."
        ) from None
    finally:
        for future in (*pending, shared):
            future.release()


def _run_on_worker(number: int, plan: _ClusterPlan[Result]) -> Result | SegevalError:
    """Run a task, and return any error as a value, since its GDAL causes cannot be pickled."""
    from distributed import worker_client

    job = plan.jobs[number]
    try:
        if not plan.persisted:
            return job.run()
        # The chunks of a persisted array live on the cluster, so ask it for them.
        with worker_client() as client:
            context = copy_context()
            context.run(CHUNK_SCHEDULER.set, client)
            return context.run(job.run)
    except FileError as error:
        return FileError(f"On a worker: {error} Workers must see each input at the same path.")
    except SegevalError as error:
        return type(error)(str(error))
