"""The application's jobs, as the OpenAPI document lists them."""

import inspect
import os

from erelong.admin.jobs import Json, timestamp
from erelong.execution import registry
from erelong.execution.rules import Cron, Limit, Rate
from erelong.execution.spec import Spec
from erelong.util import clock


def jobs() -> list[Json]:
    return [_described(spec) for spec in registry.public()]


def _described(spec: Spec) -> Json:
    cron, limit, rate = spec.cron, spec.concurrency, spec.rate_limit
    rules = {"concurrency": limit, "rate_limit": rate, "order": spec.order}
    return {
        "name": spec.name,
        "aliases": list(spec.aliases),
        "description": inspect.cleandoc(spec.cls.__doc__ or ""),
        "schema": spec.arguments.schema(),
        "sensitive": list(spec.arguments.sensitive),
        "queue": spec.queue,
        "max_attempts": spec.max_attempts,
        "unique_for": spec.unique_for / clock.SECOND or None,
        "concurrency": limit and _count(limit),
        "rate_limit": rate and {"count": _count(rate), "per": clock.span(rate.per) / clock.SECOND},
        "order": spec.order and {"group": spec.order.group, "on_dead": spec.order.on_dead},
        "debounce": spec.debounce and clock.span(spec.debounce.wait) / clock.SECOND,
        "keyed": [name for name, rule in rules.items() if rule and rule.key],
        "cron": cron and _recurrence(cron),
    }


def _count(limit: Limit | Rate) -> int | str:
    return "variable" if callable(limit.count) else limit.count


def _recurrence(cron: Cron) -> Json:
    """A job's schedule. `next_at` is None if the stack's recurring jobs are turned off."""
    off = os.environ.get("ERELONG_RECURRING_JOBS") == "disabled"
    next_at = 0 if off else next(cron.after(clock.now()), 0)
    return {"expression": cron.expression, "tz": str(cron.tz), "next_at": timestamp(next_at)}
