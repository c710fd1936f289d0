"""Where a search's fits run: on threads of this process, or on a Dask cluster."""

import contextvars
import itertools
import queue
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Protocol

import jax

from hiertopics.devices import Choice, find_devices, on_device
from hiertopics.errors import InputError, OutOfMemoryError, whole_number
from hiertopics.runtime import cores
from hiertopics.selection.attempt import Setting

_MOST_DEFAULT_THREADS = 4  # each holds a fit in memory, and a fit can use several cores itself
#: While some threads lay out a fit or compile, the others keep the device busy.
_THREADS_PER_ACCELERATOR = 8


class Submit(Protocol):
    def __call__(self, job: Callable, /, *arguments: Any) -> Future:
        """Start `job(setting, *arguments)`."""


@contextmanager
def on_threads(setting: Setting, device: Choice, workers: int | None) -> Iterator[Submit]:
    """The threads share the devices out evenly. A job that runs out of memory is retried alone."""
    devices = find_devices(device)
    if workers is None:
        is_host = devices[0].platform == "cpu"
        most = _MOST_DEFAULT_THREADS if is_host else _THREADS_PER_ACCELERATOR * len(devices)
        workers = max(min(cores(), most), len(devices))
    pool, free = ThreadPoolExecutor(whole_number(workers, "workers")), queue.SimpleQueue[Any]()
    for slot in itertools.islice(itertools.cycle(devices), workers):
        free.put(slot)

    acquiring = threading.Lock()

    def run_with_slots(slot_count: int, job: Callable, arguments: tuple) -> Any:
        with acquiring:
            slots = [free.get() for _ in range(slot_count)]
        try:
            with jax.default_device(slots[0]):
                return _run_job(job, setting, arguments)
        finally:
            for slot in slots:
                free.put(slot)

    def run(job: Callable, *arguments: Any) -> Any:
        if workers > 1:
            with suppress(OutOfMemoryError):
                return run_with_slots(1, job, arguments)
        return run_with_slots(workers, job, arguments)

    try:
        yield lambda job, *arguments: pool.submit(
            contextvars.copy_context().run, run, job, *arguments
        )
    finally:
        setting.stopped.append(True)
        pool.shutdown(wait=False, cancel_futures=True)


@contextmanager
def on_dask(setting: Setting, device: Choice, client: Any) -> Iterator[Submit]:
    """A plugin brings the corpus to each worker once, also to those that join or restart later."""
    if not hasattr(client, "register_plugin"):
        raise InputError(f"executor must be a dask.distributed Client, not {type(client).__name__}")
    from distributed import WorkerPlugin

    class Holder(WorkerPlugin):
        def __init__(self, setting: Setting) -> None:
            self.setting = setting

        def teardown(self, worker: Any) -> None:
            self.setting.stopped.append(True)

    name, bare = (
        f"hiertopics-{uuid.uuid4().hex}",
        [replace(n, ids=None, columns={}) for n in setting.corpus.tree],
    )
    corpus = replace(setting.corpus, tree=tuple(bare), text=None)
    client.run(_check_device, device)
    client.register_plugin(Holder(setting._replace(corpus=corpus)), name=name)
    executor = client.get_executor(pure=False)

    def submit(job: Callable, *arguments: Any) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # a donor's tables
            return executor.submit(_Task(name, device, job, arguments))

    try:
        yield submit
    finally:
        with suppress(Exception):  # the scheduler may be what failed
            executor.shutdown(wait=False)
            client.unregister_worker_plugin(name)


class _Task:
    """An object, as Dask would take tuples among a function's arguments apart."""

    def __init__(self, holder: str, device: Choice, job: Callable, arguments: tuple) -> None:
        self._holder, self._device, self._job, self._arguments = holder, device, job, arguments

    def __call__(self) -> Any:
        from distributed import get_worker

        holder: Any = get_worker().plugins[self._holder]
        with on_device(self._device):
            return _run_job(self._job, holder.setting, self._arguments)


def _run_job(job: Callable, setting: Setting, arguments: tuple) -> Any:
    """An OSError that leaves a worker means a lost connection, so a job's own is converted."""
    try:
        return job(setting, *arguments)
    except OSError as error:
        raise InputError(repr(error)) from error


def _check_device(device: Choice) -> None:
    find_devices(device)
