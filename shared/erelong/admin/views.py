"""What is shown of a job. `Handle.status()`, the CLI, the dashboard and the API all start here."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

import msgspec

from erelong.engine import actions, blocking, dependents, results
from erelong.execution import stored_secrets, tenants
from erelong.model.errors import ServiceError
from erelong.model.failure import Failure
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.util import clock
from erelong.util.text import clip

Time = Annotated[datetime, msgspec.Meta(tz=True)]


@dataclass(frozen=True, slots=True)
class LatestError:
    type: str
    message: str


@dataclass(frozen=True, slots=True)
class JobProgress:
    """What the job last told `report_progress`."""

    done: float
    total: float | None


@dataclass(frozen=True, slots=True)
class Summary:
    """A job in brief. Its other views add to this one."""

    id: str
    job: str
    queue: str
    state: State
    attempts: int
    max_attempts: int
    enqueued_at: Time
    available_at: Time
    started_at: Time | None
    finished_at: Time | None
    error: LatestError | None
    note: str | None
    progress: JobProgress | None
    tags: list[str]
    tenant: str | None
    actions: list[str]


def summary_fields(record: Record) -> dict[str, Any]:
    """The values of `Summary`'s fields."""
    last = record.errors[-1] if record.errors else None
    due = record.due_at if record.state in WAITING else record.available_at
    return {
        "id": record.id,
        "job": record.job,
        "queue": record.queue,
        "state": record.state,
        "attempts": record.attempts,
        "max_attempts": record.max_attempts,
        "enqueued_at": clock.to_datetime(record.enqueued_at),
        "available_at": clock.to_datetime(due),
        "started_at": clock.to_datetime(record.started_at) if record.started_at else None,
        "finished_at": clock.to_datetime(record.finished_at) if record.finished_at else None,
        "error": last and LatestError(last.type, clip(last.message, 200)),
        "note": _note(record),
        "progress": JobProgress(*record.work_done) if record.work_done else None,
        "tags": list(record.tags),
        "tenant": tenants.shown(record) or None,
        "actions": [action.value for action in actions.Action if not action.refusal(record)],
    }


def masked_fields(record: Record) -> dict[str, Any]:
    """`summary_fields` for people to see: without the job's sensitive values."""
    fields = summary_fields(record)
    if record.tags or record.tenant:
        tenant, *tags = stored_secrets.mask(record).texts([fields["tenant"] or "", *record.tags])
        fields.update(tags=tags, tenant=tenant or None)
    return fields


@dataclass(frozen=True, slots=True)
class Status(Summary):
    """A job as the user's own code sees it, with all its errors and its true result."""

    errors: list[Failure]
    result: Any
    result_error: str | None  # why what the job returned could not be kept, or read

    @classmethod
    def of(cls, record: Record) -> "Status":
        result, problem = None, record.result_error or None
        try:
            result = results.load(record)
        except ServiceError as error:
            if error.code != "AccessDenied":
                raise
            problem = "It is in S3, and this program lacks the permission to read it."
        errors = list(record.errors)
        return cls(**summary_fields(record), errors=errors, result=result, result_error=problem)


def as_json(view: object) -> dict[str, Any]:
    """The view as plain dicts, lists, strings and numbers."""
    plain: dict[str, Any] = msgspec.to_builtins(view)
    return plain


def _note(record: Record) -> str | None:
    """What the state alone does not say."""
    waiting = record.state in WAITING
    notes = {
        "outcome unknown": record.state is State.DEAD and record.outcome_unknown,
        "is being erased": record.erased and not record.deleted,
        _not_retried(record): record.state is State.RUNNING and record.cancelling,
        (cause := dependents.cause(record)): cause,
        blocking.reason(record): record.waits_for,
        "its result was not kept": record.result_error,
        "waits for its class to be deployed": waiting and record.unknown_since,
        _plain_wait(record): waiting,
    }
    return next((note for note, applies in notes.items() if applies), None)


def _not_retried(record: Record) -> str:
    cause = record.cancelling and dependents.EndedWith.of(record).ended_because
    return f"will not be retried, as {cause}" if cause else "will not be retried"


def _plain_wait(record: Record) -> str:
    if record.due_at <= clock.now():
        return "is due, and waits for a free consumer"
    if record.lease_until > record.available_at:
        return "waits until its timed-out attempt has ended"
    if record.state is State.RETRYING:
        return "waits until its next attempt"
    return "waits until it is due"
