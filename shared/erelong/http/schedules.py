"""The routes under `/schedules`."""

from typing import Any

from aws_lambda_powertools.event_handler import Response

from erelong import scheduling
from erelong.admin import schedules
from erelong.engine.enqueue import outside
from erelong.execution import current
from erelong.execution.rules import Cron
from erelong.http import bodies, schemas
from erelong.http.problems import Problem, respond
from erelong.model.errors import InvalidDefinition, InvalidJob, quoted

Event = dict[str, Any]


def put(event: Event, _: str) -> Response[str]:
    bodies.query(event, ())
    given = outside.an_object(bodies.read_json(event), schemas.NewSchedule.__struct_fields__)
    expression, tz, until = (
        given.pop("cron", None),
        given.pop("tz", "UTC"),
        given.pop("until", None),
    )
    try:
        cron = Cron(expression, tz)
    except InvalidDefinition as error:
        raise InvalidJob(str(error)) from None
    sent = outside.read(given)
    job = bodies.job(sent).set(**sent.options)
    end = None if until is None else outside.moment("until", until)
    with current.context(**sent.context):
        return respond(200, scheduling.schedule(_key(event), job, cron, until=end))


def get(event: Event, _: str) -> Response[str]:
    if found := schedules.find(_key(event)):
        return respond(200, found)
    raise _missing(event)


def delete(event: Event, _: str) -> Response[str]:
    if scheduling.unschedule(_key(event)):
        return respond(200, schemas.Unscheduled(_key(event)))
    raise _missing(event)


def listing(event: Event) -> Response[str]:
    query = bodies.query(event, schemas.ScheduleQuery.__struct_fields__)
    size = bodies.page_size(query.get("limit", "50"))
    return respond(200, schedules.listing(query.get("prefix", ""), size, query.get("cursor", "")))


def _key(event: Event) -> str:
    """As API Gateway decoded it. The resolver's own match may still have its percent signs."""
    return str(event["pathParameters"]["key"])


def _missing(event: Event) -> Problem:
    return Problem(404, f"There is no schedule {quoted(_key(event))}.")
