"""The routes that read or change stored jobs."""

from typing import Any

from aws_lambda_powertools.event_handler import Response

from erelong.admin import bulk, detail, filters, jobs, queries
from erelong.admin.queries import Filter
from erelong.engine import actions
from erelong.engine.actions import Action
from erelong.engine.enqueue import outside
from erelong.http import bodies
from erelong.http.problems import Problem, respond
from erelong.model import bounds, checks
from erelong.model.errors import InvalidJob, quoted
from erelong.model.states import State
from erelong.util import clock

MAX_PAGE = 200
REDRIVE_FILTERS = tuple(name for name in Filter._fields if name != "state")
_SECONDS = 20  # for work on many jobs. API Gateway waits for 30


def status(job_id: str) -> Response[str]:
    return respond(200, detail.of(queries.find(job_id), quick=True))


def cancel(job_id: str) -> Response[str]:
    record = actions.cancel(queries.find(job_id), clock.now() + clock.span(_SECONDS))
    if record.state is State.CANCELLED:
        return respond(200, detail.of(record, quick=True))
    raise Problem(409, actions.too_late(record), state=record.state)


def listing(event: dict[str, Any]) -> Response[str]:
    query = bodies.query(event, (*Filter._fields, "limit", "cursor"))
    limit, cursor = query.pop("limit", "50"), query.pop("cursor", "")
    size = checks.count(
        "limit", int(limit) if limit.isdecimal() and len(limit) < 9 else limit, MAX_PAGE
    )
    return respond(200, jobs.listing(filters.parse(query), size, cursor))


def redrive(event: dict[str, Any]) -> Response[str]:
    bodies.query(event, ())
    body = outside.an_object(bodies.read_json(event), ("ids", *REDRIVE_FILTERS, "all", "dry_run"))
    job_ids, everything, dry_run = _ids(body), _flag(body, "all"), _flag(body, "dry_run")
    if not (job_ids or body or everything):
        raise InvalidJob('Say which jobs to redrive: give "ids", a filter or "all": true.')
    wanted = filters.parse(body)
    until = jobs.timestamp(min(wanted.until, clock.now()))
    report = bulk.apply(Action.REDRIVE, job_ids, wanted, dry_run=dry_run, seconds=_SECONDS)
    return respond(
        200,
        {
            "redriven": report["done"],
            "failed": list(report["failed"]),
            "skipped": list(report["skipped"]),
            "reasons": report["failed"] | report["skipped"],
            "more": report["more"],
            "until": until,  # for the next call, so that a job that has died again is left dead
        },
    )


def _ids(body: dict[str, Any]) -> list[str]:
    if "ids" not in body:
        return []
    given = body.pop("ids")
    if not isinstance(given, list) or not 1 <= len(given) <= bounds.MAX_HTTP_BATCH:
        raise InvalidJob(f'"ids" must be a list of 1 to {bounds.MAX_HTTP_BATCH:,} ids.')
    return [checks.text("An id", job_id, 80) for job_id in given]


def _flag(body: dict[str, Any], name: str) -> bool:
    value = body.pop(name, False)
    if not isinstance(value, bool):
        raise InvalidJob(f'"{name}" is true or false, not {quoted(value)}.')
    return value
