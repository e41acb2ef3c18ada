"""SQS to `perform`."""

import gc
import os
from typing import Any

from erelong.aws import clients
from erelong.engine import telemetry
from erelong.engine.run import consume
from erelong.execution import registry
from erelong.handlers.invocation import Event, Invocation, deliveries, partial_response


def prepare() -> None:
    """The slow imports, for Lambda's init phase, where they use none of a job's time."""
    # What imports make lasts as long as the process, so collecting among it only costs time.
    if on_lambda := "AWS_LAMBDA_INITIALIZATION_TYPE" in os.environ:
        gc.disable()
    registry.load()
    clients.client("dynamodb")
    telemetry.logger()
    if on_lambda:
        gc.freeze()
        gc.enable()


def handler(event: Event, context: Any) -> Event:
    width = int(os.environ.get("ERELONG_JOBS_AT_ONCE", "10"))
    return partial_response(consume.consume(deliveries(event), Invocation(context), width))
