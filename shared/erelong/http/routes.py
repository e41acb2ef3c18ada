"""Every route, for the resolver and for OpenAPI. template.yaml lists the same ones."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from aws_lambda_powertools.event_handler import Response

from erelong.admin.detail import Detail
from erelong.admin.jobs import Json, Page
from erelong.admin.schedules import Schedule, SchedulePage
from erelong.http import enqueue, openapi, schedules, schemas, stored
from erelong.http.problems import respond


class Route(NamedTuple):
    method: str
    path: str
    name: str  # OpenAPI's operationId
    answer: Callable[..., Response[str]]  # takes the event, then the path's parameters in order
    answers: Mapping[int, Any]  # the type of the body, by status
    body: Any = None  # its type, or the name of a schema that depends on the application's jobs
    query: Any = None
    errors: tuple[int, ...] = ()  # beyond those that any body can cause
    takes_key: bool = False  # an Idempotency-Key header


def _describe(event: Json) -> Response[str]:
    return respond(200, openapi.document(ROUTES))


_SCHEDULE = "/schedules/{key}"

ROUTES = (
    Route(
        "POST", "/jobs", "enqueue", enqueue.one, {202: schemas.Accepted}, "NewJob", takes_key=True
    ),
    Route(
        "POST",
        "/jobs/batch",
        "enqueueBatch",
        enqueue.many,
        {202: schemas.AcceptedJobs, 200: schemas.ValidJobs},
        body="NewJobs",
        query=schemas.DryRunQuery,
        takes_key=True,
    ),
    Route(
        "GET",
        "/jobs",
        "listJobs",
        stored.listing,
        {200: Page},
        query=schemas.ListQuery,
        errors=(422,),
    ),
    Route(
        "POST", "/jobs/redrive", "redrive", stored.redrive, {200: schemas.Redriven}, schemas.Redrive
    ),
    Route("GET", "/jobs/{id}", "getJob", stored.status, {200: Detail}, errors=(404,)),
    Route(
        "DELETE",
        "/jobs/{id}",
        "cancelJob",
        stored.cancel,
        {200: schemas.Cancelled},
        query=schemas.DryRunQuery,
        errors=(404, 409, 422),
    ),
    Route(
        "POST",
        "/jobs/{id}/reschedule",
        "rescheduleJob",
        stored.reschedule,
        {200: Detail},
        schemas.NewTime,
        errors=(404, 409),
    ),
    Route(
        "GET",
        "/schedules",
        "listSchedules",
        schedules.listing,
        {200: SchedulePage},
        query=schemas.ScheduleQuery,
        errors=(422,),
    ),
    Route(
        "PUT",
        _SCHEDULE,
        "schedule",
        schedules.put,
        {200: Schedule},
        schemas.NewSchedule,
        errors=(404,),
    ),
    Route("GET", _SCHEDULE, "getSchedule", schedules.get, {200: Schedule}, errors=(404, 422)),
    Route(
        "DELETE",
        _SCHEDULE,
        "unschedule",
        schedules.delete,
        {200: schemas.Unscheduled},
        errors=(404, 422),
    ),
    Route(
        "POST",
        "/jobs/{id}/signals/{name}",
        "signalJob",
        stored.signal,
        {202: schemas.Signalled},
        body=Any,
        errors=(404, 409, 429),
        takes_key=True,
    ),
    Route("GET", "/openapi.json", "describe", _describe, {200: Json}),
)
