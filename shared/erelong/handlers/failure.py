"""The dead-letter queue to alerts and `failed` hooks."""

from typing import Any

from erelong.engine.recovery import dead_letters
from erelong.handlers.invocation import Event, Invocation, deliveries, partial_response


def handler(event: Event, context: Any) -> Event:
    letters = deliveries(event, dead_letters=True)
    return partial_response(dead_letters.report(letters, Invocation(context)))
