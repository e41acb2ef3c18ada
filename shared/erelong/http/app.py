"""Finding a request's route, and turning an error into its answer."""

import threading
from typing import Any

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response

from erelong.engine import telemetry
from erelong.execution import describing, secrets
from erelong.http.problems import problem, status_of
from erelong.http.routes import ROUTES, Route
from erelong.model.errors import ServiceError

_app = APIGatewayHttpResolver()
_one_at_a_time = threading.RLock()  # the resolver keeps the current event in a class attribute


def resolve(event: dict[str, Any], context: Any) -> dict[str, Any]:
    with _one_at_a_time, secrets.watching():
        return _app.resolve(event, context)


def _add(route: Route) -> None:
    def answer(**in_path: str) -> Response[str]:
        return route.answer(_app.current_event.raw_event, *in_path.values())

    _app.route(route.path.replace("{", "<").replace("}", ">"), route.method)(answer)


for _route in ROUTES:
    _add(_route)


@_app.not_found
def _no_route(error: Exception) -> Response[str]:
    return problem(404, "There is no such route. GET /openapi.json lists them.")


@_app.exception_handler(Exception)  # type: ignore[untyped-decorator]
def _failed(error: Exception) -> Response[str]:
    status = status_of(error)
    if status is None or status >= 500:
        telemetry.logger().error("request failed", exc_info=describing.fit_to_log(error))
    if status:
        return problem(status, secrets.mask().text(str(error)), **getattr(error, "extra", {}))
    if isinstance(error, ServiceError):
        return problem(503, "A call to AWS failed. Try again.")
    return problem(500, "The request failed. The producer's log has the cause.")
