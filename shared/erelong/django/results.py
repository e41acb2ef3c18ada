"""A job's record as Django's `TaskResult`."""

from datetime import datetime
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone

from erelong.engine import results
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.util import clock

if TYPE_CHECKING:  # only Django's stubs make these generic
    AnyTask = Task[..., Any]
    AnyResult = TaskResult[..., Any]
else:
    AnyTask, AnyResult = Task, TaskResult

_STATUSES = {
    **dict.fromkeys(WAITING, TaskResultStatus.READY),
    State.RUNNING: TaskResultStatus.RUNNING,
    State.SUCCEEDED: TaskResultStatus.SUCCESSFUL,
}
_NO_EXCEPTION = "erelong.ErelongError"  # for a task that was cancelled or could not start


def of(record: Record, task: AnyTask, args: list[Any], kwargs: dict[str, Any]) -> AnyResult:
    result: AnyResult = TaskResult(
        task=task,
        id=record.id,
        status=_STATUSES.get(record.state, TaskResultStatus.FAILED),
        enqueued_at=_moment(record.enqueued_at),
        started_at=_moment(record.first_started_at or record.started_at),
        last_attempted_at=_moment(record.started_at),
        finished_at=_moment(record.finished_at),
        args=[],
        kwargs={},
        backend=task.backend,
        errors=_errors(record),
        worker_ids=_worker_ids(record),
    )
    # The arguments are JSON already, and the constructor would slowly normalize them again.
    late = {"args": args, "kwargs": kwargs, "_return_value": results.load(record)}
    for name, value in late.items():
        object.__setattr__(result, name, value)
    return result


def local(moment: datetime) -> datetime:
    """Naive if USE_TZ is off, as `timezone.now()` is."""
    if settings.USE_TZ:
        return moment
    return timezone.make_naive(moment, timezone.get_default_timezone())


def _moment(at: int) -> datetime | None:
    return local(clock.to_datetime(at)) if at else None


def _errors(record: Record) -> list[TaskError]:
    errors = [(one.path or _NO_EXCEPTION, one.traceback or str(one)) for one in record.errors]
    if record.state is State.CANCELLED:
        errors.append((_NO_EXCEPTION, "The task was cancelled."))
    return [TaskError(exception_class_path=path, traceback=text) for path, text in errors]


def _worker_ids(record: Record) -> list[str]:
    """Django counts attempts by these, so those whose errors were not kept are listed too."""
    workers = [error.log for error in record.errors if error.path]
    if record.state in (State.RUNNING, State.SUCCEEDED):
        workers.append(record.log)
    return [worker or "unknown" for worker in [""] * (record.attempts - len(workers)) + workers]
