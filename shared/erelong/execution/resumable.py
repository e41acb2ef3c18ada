"""Steps and cursors, which let a long job stop at a checkpoint and go on in a new invocation."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Generic, TypeVar, cast

from erelong.execution.current import CurrentJob, current_job
from erelong.execution.fields.codec import Mismatch
from erelong.execution.fields.containers import JSON
from erelong.model import bounds
from erelong.model.directives import Fail, OutOfTime
from erelong.util import contexts
from erelong.util.text import to_json

T = TypeVar("T")


def step(name: str, work: Callable[[], T]) -> T:
    """Run `work` unless an earlier attempt finished it. Either way, return its JSON result."""
    job, key, awaited = current_job(), f"step:{name}", f"async step:{name}"
    if name in job.steps:
        raise Fail(f"Two steps are named {name!r}, so the second would be skipped. Number them.")
    job.steps.add(name)
    if key in job.progress:
        return cast(T, _copy(key, job.progress[key]))
    if awaited in job.progress:
        return cast(T, _ready(_copy(key, job.progress[awaited])))
    _stop_if_late(job)
    with _may_be_tried_again(job, name):
        result = work()
    if inspect.isawaitable(result):
        return cast(T, _saved_when_done(job, name, awaited, result))
    _save(job, key, result)
    return result


class Cursor(Generic[T]):
    """A place in a long loop. `value` is the last one saved, by this attempt or an earlier one."""

    def __init__(self, name: str, start: T) -> None:
        self._job, self._key = current_job(), f"cursor:{name}"
        self.value: T = _copy(self._key, self._job.progress.get(self._key, start))

    def save(self, value: T) -> None:
        """A checkpoint: if time is short, the attempt ends here and the job goes on at once."""
        _save(self._job, self._key, value)
        self.value = value
        _stop_if_late(self._job)


def _save(job: CurrentJob, key: str, value: object) -> None:
    progress = {**job.progress, key: _copy(key, value)}
    if len(to_json(progress).encode()) > bounds.MAX_PROGRESS_BYTES:
        raise Fail(f"{key} cannot be saved: steps and cursors may take 64 KiB in all.")
    job.save(progress)
    job.progress = progress
    job.pace.checkpoint()


def _copy(key: str, value: object) -> Any:
    try:
        return JSON.dump(value, 0)
    except Mismatch as error:  # no retry: it would do the work again, and fail again
        raise Fail(f"{key}{error.path} cannot be saved: {error.problem}") from None


@contexts.contextmanager
def _may_be_tried_again(job: CurrentJob, name: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        job.steps.discard(name)
        raise


def _stop_if_late(job: CurrentJob) -> None:
    if job.pace.is_late():
        raise OutOfTime


async def _ready(value: Any) -> Any:
    return value


async def _saved_when_done(job: CurrentJob, name: str, key: str, pending: Awaitable[Any]) -> Any:
    with _may_be_tried_again(job, name):
        result = await pending
    _save(job, key, result)
    return result
