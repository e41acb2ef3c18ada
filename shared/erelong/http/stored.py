"""The routes that read or change stored jobs."""

from typing import Any, TypeVar

import msgspec
from aws_lambda_powertools.event_handler import Response

from erelong.admin import bulk, detail, filters, jobs, queries
from erelong.admin.fallout import Fallout
from erelong.admin.views import as_json
from erelong.engine import actions
from erelong.engine.actions import Action
from erelong.engine.enqueue import outside
from erelong.features import rescheduling
from erelong.features.steps import mailbox
from erelong.http import bodies, schemas
from erelong.http.problems import Problem, respond
from erelong.model import checks
from erelong.model.errors import InvalidJob
from erelong.model.states import State
from erelong.util import clock

_Body = TypeVar("_Body", bound=msgspec.Struct)
_SECONDS = 20  # for work on many jobs. API Gateway waits for 30
_OTHERS = 1000  # that are read, to say what else a cancel ends


def status(event: dict[str, Any], job_id: str) -> Response[str]:
    return respond(200, detail.of(queries.find(job_id), quick=True))


def cancel(event: dict[str, Any], job_id: str) -> Response[str]:
    dry_run, stop_at = bodies.dry_run(event), clock.now() + clock.span(_SECONDS)
    record = queries.find(job_id)
    possible = not Action.CANCEL.refusal(record)
    also = as_json(Fallout([record] if possible else [], _OTHERS).of([record.id]))
    record = record if dry_run else actions.cancel(record, stop_at)
    would = dry_run and possible and record.state is not State.RUNNING
    if would or record.state is State.CANCELLED:
        return respond(200, {**detail.of(record, quick=True), "also_cancelled": also})
    raise Problem(409, actions.too_late(record), state=record.state, also_cancelled=also)


def reschedule(event: dict[str, Any], job_id: str) -> Response[str]:
    bodies.query(event, ())
    given = outside.an_object(bodies.read_json(event), schemas.NewTime.__struct_fields__)
    options = outside.read({"job": "any", **given}).options
    due = rescheduling.due(options.get("delay"), options.get("at"))
    record, refusal = rescheduling.reschedule(queries.find(job_id), due)
    if refusal:
        raise Problem(409, refusal, state=record.state)
    return respond(200, detail.of(record, quick=True))


def signal(event: dict[str, Any], job_id: str, name: str) -> Response[str]:
    """The body is the value. With none, the value is null."""
    bodies.query(event, ())
    value = bodies.read_json(event) if event.get("body") else None
    # The gateway has decoded the name here, and has not in the path that the resolver reads.
    name = (event.get("pathParameters") or {}).get("name", name)
    outgoing = mailbox.Outgoing.from_json(name, value, bodies.idempotency_key(event))
    if mailbox.send(queries.find(job_id), outgoing):
        return respond(202, schemas.Signalled(job_id, name))
    record = queries.find(job_id)
    raise Problem(409, mailbox.too_late(record), state=record.state)


def listing(event: dict[str, Any]) -> Response[str]:
    query = bodies.query(event, schemas.ListQuery.__struct_fields__)
    size, cursor = bodies.page_size(query.pop("limit", "50")), query.pop("cursor", "")
    return respond(200, jobs.listing(filters.parse(query), size, cursor))


def redrive(event: dict[str, Any]) -> Response[str]:
    body = _body(event, schemas.Redrive)
    given = {name: getattr(body, name) for name in schemas.Filters.__struct_fields__}
    if not (body.ids or any(given.values()) or body.all):
        raise InvalidJob('Say which jobs to redrive: give "ids", a filter or "all": true.')
    job_ids = [checks.text("An id", job_id, 80) for job_id in body.ids or ()]
    wanted, dry_run = filters.parse(given), bool(body.dry_run)
    until = min(wanted.until, clock.now())
    report = bulk.apply(Action.REDRIVE, job_ids, wanted, dry_run=dry_run, seconds=_SECONDS)
    answer = schemas.Redriven(
        redriven=report["done"],
        failed=list(report["failed"]),
        skipped=list(report["skipped"]),
        reasons=report["failed"] | report["skipped"],
        warnings=report["warnings"],
        more=report["more"],
        until=clock.to_datetime(until),
    )
    return respond(200, answer)


def _body(event: dict[str, Any], kind: type[_Body]) -> _Body:
    """The body of a route that takes no query, checked against its type."""
    bodies.query(event, ())
    given = outside.an_object(bodies.read_json(event), kind.__struct_fields__)
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        raise InvalidJob(f'"{place.rstrip("`") or "body"}": {problem}.') from None
