"""The routes. template.yaml lists the same ones for API Gateway."""

import threading
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response

from erelong.engine import telemetry
from erelong.http import enqueue, openapi, stored
from erelong.http.problems import problem, respond, status_of
from erelong.model.errors import ServiceError

_app = APIGatewayHttpResolver()
_one_at_a_time = threading.RLock()  # the resolver keeps the current event in a class attribute


def resolve(event: dict[str, Any], context: Any) -> dict[str, Any]:
    with _one_at_a_time:
        return _app.resolve(event, context)


@_app.post("/jobs")
def _enqueue() -> Response[str]:
    return enqueue.one(_app.current_event.raw_event)


@_app.post("/jobs/batch")
def _enqueue_batch() -> Response[str]:
    return enqueue.many(_app.current_event.raw_event)


@_app.get("/jobs")
def _list() -> Response[str]:
    return stored.listing(_app.current_event.raw_event)


@_app.post("/jobs/redrive")
def _redrive() -> Response[str]:
    return stored.redrive(_app.current_event.raw_event)


@_app.get("/jobs/<job_id>")
def _status(job_id: str) -> Response[str]:
    return stored.status(job_id)


@_app.delete("/jobs/<job_id>")
def _cancel(job_id: str) -> Response[str]:
    return stored.cancel(job_id)


@_app.get("/openapi.json")
def _describe() -> Response[str]:
    return respond(200, openapi.document())


@_app.not_found
def _no_route(error: Exception) -> Response[str]:
    return problem(404, "There is no such route. GET /openapi.json lists them.")


@_app.exception_handler(Exception)  # type: ignore[untyped-decorator]
def _failed(error: Exception) -> Response[str]:
    status = status_of(error)
    if status is None or status >= 500:
        telemetry.logger().error("request failed", exc_info=error)
    if status:
        return problem(status, str(error), **getattr(error, "extra", {}))
    if isinstance(error, ServiceError):
        return problem(503, "A call to AWS failed. Try again.")
    return problem(500, "The request failed. The producer's log has the cause.")
