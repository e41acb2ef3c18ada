"""The features that take part in an episode, each in its own file."""

import importlib

from erelong.execution import registry
from simulation import jobs

_NAMES = (
    "alerts",
    "concurrency",
    "cron",
    "debounce",
    "deleted_rows",
    "durable",
    "erasure",
    "large_results",
    "order",
    "rate_limit",
    "rescheduling",
    "resumable",
    "schedules",
    "tenants",
    "unique",
    "workflows",
)

with registry.staging(jobs.SPECS):
    FEATURES = {name: importlib.import_module(f"{__name__}.{name}").FEATURE for name in _NAMES}
