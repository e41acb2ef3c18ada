"""One job in full."""

from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any

import msgspec

from erelong.admin import arguments, held, queries, reasons
from erelong.admin.jobs import Json, timestamp
from erelong.admin.steps import Shown, SignalView, StepView, Waiting
from erelong.admin.views import Summary, Time, as_json
from erelong.engine import results
from erelong.execution import stored_secrets
from erelong.execution.masking import Mask
from erelong.features.workflows import batches, obstacles
from erelong.features.workflows.links import GATE, Links
from erelong.model import bounds
from erelong.model.failure import Failure
from erelong.model.record import Record
from erelong.model.states import WAITING
from erelong.store import backend, ledger
from erelong.util import clock

_UNREAD = "They are large. `erelong show` reads them."
_SHOWN_RESULT = 2 * bounds.MIB  # so that the answer fits Lambda's 6 MiB once it is encoded
_LISTED = 10  # of a batch's dead members


@dataclass(frozen=True, slots=True)
class Logs:
    """Where an attempt's log lines are."""

    group: str | None
    source: str


@dataclass(frozen=True, slots=True)
class AttemptError:
    attempt: int
    at: Time
    type: str
    message: str
    traceback: str
    outcome_unknown: bool
    logs: Logs | None


@dataclass(frozen=True, slots=True)
class Event:
    at: Time
    event: str
    text: str


@dataclass(frozen=True, slots=True)
class Detail(Summary):
    """A job in full."""

    arguments: Annotated[Json, msgspec.Meta(description="Sensitive ones are masked")]
    arguments_note: str | None
    result: Any
    result_note: str | None
    steps: list[StepView]
    steps_note: str | None
    signals: list[SignalView]
    waiting: Waiting | None
    errors: list[AttemptError]
    timeline: list[Event]
    logs: Logs | None
    facts: Annotated[Json, msgspec.Meta(description="Its chain, batch, cursors and the like")]


def detail(job_id: str, *, whole_result: bool = False) -> Json:
    """The `Detail` of the job with this id. Raises `JobNotFound` if there is none."""
    return of(queries.find(job_id.strip()), whole_result=whole_result)


def of(record: Record, *, quick: bool = False, whole_result: bool = False) -> Json:
    """A record's `Detail`. `quick`, for polling, omits large arguments and its batch's progress."""
    unread = quick and record.blob and not record.keeps_blob
    values, note = ({}, _UNREAD) if unread else arguments.shown(record)
    durable = Shown(record, stored_secrets.mask(record), whole=whole_result)
    mask = durable.mask
    result, result_note = _result(record, mask, whole_result)
    view = Detail(
        **reasons.explained([record])[0],
        arguments=values,
        arguments_note=note,
        result=result,
        result_note=result_note,
        steps=durable.steps(),
        steps_note=durable.note,
        signals=durable.signals(),
        waiting=durable.waiting(),
        errors=[_error(error) for error in record.errors],
        timeline=_timeline(record),
        logs=_logs(record.log),
        facts={name: fact for name, fact in _facts(record, mask, quick).items() if fact},
    )
    return as_json(view)


def _result(record: Record, mask: Mask, whole: bool) -> tuple[Any, str | None]:
    """The masked result, or a sentence on why it is not shown."""
    data = results.read(record)
    mask = Mask(None) if stored_secrets.has_secret_result(record) else mask
    if not whole and len(data) > _SHOWN_RESULT and mask.secrets is not None:
        return None, f"It takes {len(data):,} bytes. `erelong show` prints it."
    return mask.json(msgspec.json.decode(data), any_size=True), record.result_error or None


def _error(error: Failure) -> AttemptError:
    return AttemptError(
        attempt=error.attempt,
        at=error.at,
        type=error.type,
        message=error.message,
        traceback=error.traceback,
        outcome_unknown=error.outcome_unknown,
        logs=_logs(error.log),
    )


def _logs(source: str) -> Logs | None:
    """`source` is a Lambda request's id or a worker's name. Only Lambda has a log group."""
    if not source:
        return None
    in_lambda = [len(part) for part in source.split("-")] == [8, 4, 4, 4, 12]
    group = f"/erelong/{backend.current().stack}/consumer" if in_lambda else None
    return Logs(group, source)


def _timeline(record: Record) -> list[Event]:
    """The record keeps when each attempt failed, but only when the latest one started."""
    failures = [(clock.from_datetime(error.at), error) for error in record.errors]
    # When events have the same time, those from before a redrive come first.
    earlier = failures[:-1] if record.finished_at or record.state in WAITING else failures
    events = [(record.enqueued_at, "enqueued", "")]
    events += [(at, "failed", _failed(error)) for at, error in earlier]
    last = [(at, "failed", _failed(error)) for at, error in failures[len(earlier) :]]
    if last and record.errors[-1].attempt != record.attempts:
        events, last = events + last, []
    events += [(at, "redriven", "") for at in record.redriven_at]
    if record.started_at and record.attempts:
        events.append((record.started_at, "started", f"attempt {record.attempts}"))
    events += last
    if record.finished_at:
        events.append((record.finished_at, record.state.value, ""))
    elif record.state in WAITING and (not record.blocked or record.blocked.until):
        events.append((record.due_at, "due", ""))
    events.sort(key=lambda event: event[0])
    return [Event(clock.to_datetime(at), event, text) for at, event, text in events]


def _failed(error: Failure) -> str:
    return f"attempt {error.attempt}: {error.type}" if error.attempt else error.type


def _facts(record: Record, mask: Mask, quick: bool) -> Json:
    saved: list[Any] = [(*key.split(":", 1), value) for key, value in record.progress.items()]
    return {
        "deadline": timestamp(record.deadline),
        "snoozes": record.snoozes,
        "waits_for": None if quick else obstacles.awaited_link(record) or held.first_ahead(record),
        "next": Links.of(record).next_job.removesuffix(batches.start_id("")),
        "batch": _batch(record, quick),
        "context": mask.entries(record.context),
        "cursors": mask.entries({name: value for kind, name, value in saved if kind == "cursor"}),
        "runs_alone": record.suspect,
        "foreign": record.foreign,
    }


def _batch(record: Record, quick: bool) -> Json | None:
    links = Links.of(record)
    batch = links.batch_id
    role = "member" if links.member else "gate" if record.job == GATE else "callback"
    if batch and quick and role != "gate":
        return {"id": batch, "role": role}
    gate = ledger.record(batch)
    if gate is None:
        return None
    size = Links.of(gate).size
    nodes = batches.lowest_nodes(batch, size)
    progress = batches.progress(nodes, size)
    dead = islice(batches.dead_members(nodes, size), _LISTED)
    return {"id": batch, "role": role, **progress._asdict(), "dead_ids": list(dead)}
