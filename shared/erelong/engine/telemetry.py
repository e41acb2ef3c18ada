"""Log lines and metrics. An attempt writes one line, which carries its metrics too."""

import contextvars
import functools
import json
import logging
import sys
from collections.abc import Iterator
from typing import Any

from erelong.execution import secrets, stored_secrets
from erelong.execution.current import running_job
from erelong.model import outcomes
from erelong.model.outcomes import Outcome
from erelong.model.ports import Delivery
from erelong.model.record import Record
from erelong.store import backend
from erelong.util import clock, contexts

NAMESPACE = "Erelong"
COUNTERS = {
    "done": "Succeeded",
    "retry": "Retried",
    "snooze": "Snoozed",
    "suspend": "Suspended",
    "discard": "Discarded",
    "bury": "Dead",
}
_UNITS = {"Duration": "Milliseconds", "Lateness": "Milliseconds", "OldestDueJobAge": "Seconds"}
_tagged: contextvars.ContextVar[dict[str, Any]] = contextvars.ContextVar("erelong.log_keys")


class _Stdout:
    """Whatever `sys.stdout` is at the time, since tests and the local stack replace it."""

    def write(self, text: str) -> None:
        sys.stdout.write(text)

    def flush(self) -> None:
        sys.stdout.flush()


class _Logger(logging.Logger):
    def isEnabledFor(self, level: int) -> bool:
        """The lines carry the metrics, and so the alarms: no log level may drop them."""
        return True


@functools.cache
def logger() -> logging.Logger:
    """Powertools' format on a logger outside the application's tree.

    Its `Logger` class would join that tree and hide `erelong.*` from the application's handlers.
    """
    from erelong.aws.powertools import LambdaPowertoolsFormatter

    # ASCII on one line, so that a job's text can neither forge a line nor steer a terminal.
    encode = json.JSONEncoder(default=str, separators=(",", ":")).encode
    handler = logging.StreamHandler(_Stdout())
    handler.setFormatter(
        LambdaPowertoolsFormatter(
            encode, service="erelong", location=None, utc=True, use_rfc3339=True
        )
    )
    own = _Logger("erelong")
    own.addHandler(handler)
    return own


def attempted(record: Record, outcome: Outcome, duration: float | None = None) -> None:
    """`record` is as it was before the outcome. `duration` is None if no run was timed."""
    name = outcomes.name(outcome)
    line: dict[str, Any] = {**_keys(record), "queue": record.queue, "outcome": name}
    metrics = {COUNTERS[name]: 1.0}
    if failure := getattr(outcome, "failure", None):
        line.update(error=failure.type, error_message=failure.message)
    if duration is not None:
        metrics["Duration"] = line["duration_ms"] = round(duration * 1000, 1)
        metrics["Lateness"] = max(record.started_at - record.available_at, 0) // 1000
    if record.log:
        line["request_id"] = record.log
    level = logging.WARNING if failure else logging.INFO
    logger().log(level, "attempt", extra={**line, **_embedded(metrics)})


def oldest_due(age: int) -> None:
    """One figure for all the queues, so that a new queue needs no alarm of its own."""
    if age:
        logger().warning(
            "jobs are overdue", extra=_embedded({"OldestDueJobAge": age / clock.SECOND})
        )


def handed_back(delivery: Delivery) -> None:
    logger().exception("message handed back", extra={"message_id": delivery.message_id})


@contexts.contextmanager
def tagging(record: Record) -> Iterator[None]:
    """Put the job's id and context on what its own code logs, by Powertools or by `logging`."""
    from erelong.aws.powertools import THREAD_LOCAL_KEYS

    # A record factory would be simpler, but would make `extra={"job": ...}` raise KeyError.
    loggers = [logging.root, *logging.root.manager.loggerDict.copy().values()]
    for handler in {handler for one in loggers for handler in getattr(one, "handlers", ())}:
        handler.addFilter(_tag)
    keys = _keys(record)
    token, own = THREAD_LOCAL_KEYS.set(dict(keys)), _tagged.set(keys)
    try:
        yield
    finally:
        _tagged.reset(own)
        THREAD_LOCAL_KEYS.reset(token)


def _tag(line: logging.LogRecord) -> bool:
    """It stays on the handlers, and does nothing outside a job."""
    if job := running_job.get():
        keys = _tagged.get({})
        if job.record is None:  # under perform_now()
            context = job.context and secrets.mask().entries(job.context)
            keys = _named(job.job, job.id, job.attempt, context)
        for name, value in keys.items():
            vars(line).setdefault(name, value)
    return True


def _keys(record: Record) -> dict[str, Any]:
    context = record.context and stored_secrets.mask(record).entries(record.context)
    return _named(record.job, record.id, record.attempts, context)


def _named(job: str, job_id: str, attempt: int, context: object) -> dict[str, Any]:
    keys = {"job": job, "job_id": job_id, "attempt": attempt}
    return {**keys, "context": context} if context else keys


def _embedded(metrics: dict[str, float]) -> dict[str, Any]:
    """CloudWatch's embedded metric format. The stack is the one dimension, to keep the bill low."""
    header = {"Timestamp": clock.now() // 1000, "CloudWatchMetrics": _directives(*metrics)}
    return {"stack": backend.current().stack, **metrics, "_aws": header}


@functools.cache
def _directives(*names: str) -> object:
    from erelong.aws.powertools import AmazonCloudWatchEMFProvider

    provider = AmazonCloudWatchEMFProvider(namespace=NAMESPACE, dimension_set={"stack": ""})
    provider.service = ""  # or POWERTOOLS_SERVICE_NAME would add a dimension that no alarm names
    for name in names:
        provider.add_metric(name, _UNITS.get(name, "Count"), 0)
    return provider.serialize_metric_set()["_aws"]["CloudWatchMetrics"]
