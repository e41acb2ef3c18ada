"""API Gateway to the HTTP API."""

from typing import Any

from erelong.engine import telemetry
from erelong.execution import registry, scopes
from erelong.execution.arguments import UnresolvedType
from erelong.handlers.invocation import Event
from erelong.http import app


def prepare() -> None:
    try:
        registry.load()
    except UnresolvedType as error:  # the API stays up, and refuses that job by name
        telemetry.logger().error("%s", error)


def handler(event: Event, context: Any) -> Event:
    with scopes.entered():
        return app.resolve(event, context)
