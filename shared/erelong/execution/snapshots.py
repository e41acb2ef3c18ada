"""A job's arguments are what they are when it is handed over, even if it is enqueued later."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


def snapshot(job: Any) -> Any:
    """A copy that its caller cannot change."""
    if not _is_job(job):
        return job  # `enqueue` says what is wrong with it
    taken = copy.copy(job)
    vars(taken).update(job._spec.arguments.copied(job))
    return taken


def as_stored(job: Any, data: bytes) -> Any:
    """The job, or a copy with the arguments in `data` if its caller has changed it since."""
    arguments = job._spec.arguments
    with contextlib.suppress(Exception):
        if arguments.encode(job) == data:
            return job
    with contextlib.suppress(Exception):  # a record is gone, so the job would fail either way
        values = arguments.values(arguments.decode(data, foreign=False))
        job = copy.copy(job)
        vars(job).update(values)
        job._refused = ()
    return job


def in_thread(enqueue: Callable[[list[Any]], R], jobs: Iterable[Any]) -> Coroutine[Any, Any, R]:
    """Copies the jobs now, since a coroutine does not start until it is awaited."""
    import asyncio

    given = list(jobs)
    distinct = {id(job): job for job in given if _is_job(job)}
    taken = {key: snapshot(job) for key, job in distinct.items()}
    for job in distinct.values():
        job._refused = ()  # the copy has them now, and gives back those that it does not use

    async def run() -> R:
        try:
            return await asyncio.to_thread(enqueue, [taken.get(id(job), job) for job in given])
        finally:
            for key, job in distinct.items():
                job._refused += taken[key]._refused

    return run()


def returns_coroutine(function: F) -> F:
    """Lets `mock` and `async_to_sync` know it for a coroutine function, from Python 3.12."""
    marked: F = getattr(inspect, "markcoroutinefunction", lambda same: same)(function)
    return marked


def _is_job(job: Any) -> bool:
    return hasattr(job, "_spec") and not isinstance(job, type)
