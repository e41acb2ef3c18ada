"""Background jobs for Python on AWS, with no server."""

import importlib as _importlib
import typing as _typing

from erelong import adapters as _adapters  # noqa: F401 - registers the test and inline adapters
from erelong import wiring as _wiring  # noqa: F401 - gives the engine its features
from erelong.enqueueing import EnqueueError, aenqueue_all, enqueue_all
from erelong.execution.current import (
    CurrentJob,
    context,
    current_context,
    current_job,
    now,
    report_progress,
)
from erelong.execution.events import off, on
from erelong.execution.fields.codec import Sensitive
from erelong.execution.fields.compiler import register_type
from erelong.execution.globalid import (
    InvalidSignature,
    locate,
    locate_signed,
    register_locator,
    to_gid,
    to_signed_gid,
)
from erelong.execution.hooks import rescue_from
from erelong.execution.judge import JobCrashed, JobTimeout
from erelong.execution.ordering import Debounce, InOrder
from erelong.execution.rules import Cron, Limit, Rate, RetryOn
from erelong.handle import Handle, find
from erelong.job import Job
from erelong.mail import deliver_later, deliver_now
from erelong.model.directives import (
    Discard,
    Fail,
    Halt,
    Retry,
    Snooze,
    Suspend,
    SuspensionSwallowed,
)
from erelong.model.errors import (
    ErelongError,
    InvalidDefinition,
    InvalidJob,
    JobFailed,
    JobNotFound,
    MailboxFull,
    NotConfigured,
    RecordNotFound,
    ResultNotKept,
    ServiceError,
    WaitTimeout,
)
from erelong.model.failure import Failure
from erelong.model.states import State
from erelong.scheduling import schedule, schedules, unschedule
from erelong.smoke import probes as _probes  # noqa: F401 - registers the built-in probe jobs

# A plain job needs none of these, so they are kept out of its cold start.
if _typing.TYPE_CHECKING:
    from erelong.admin.schedules import Schedule
    from erelong.admin.views import Status
    from erelong.durable import arun, arun_all, run, run_all
    from erelong.features.steps.cursors import Cursor
    from erelong.features.steps.steps import astep, step
    from erelong.features.steps.waits import await_for, sleep, wait_for
    from erelong.flows import (
        Batch,
        BatchHandle,
        Chain,
        ChainHandle,
        batch,
        chain,
        current_batch,
        find_batch,
    )
    from erelong.operations import cancel_tagged, erase, redrive, signal_tagged, tagged
    from erelong.tasks import Task, task
else:
    _ON_FIRST_USE = {
        "admin.schedules": "Schedule",
        "admin.views": "Status",
        "durable": "arun arun_all run run_all",
        "features.steps.cursors": "Cursor",
        "features.steps.steps": "astep step",
        "features.steps.waits": "await_for sleep wait_for",
        "flows": "Batch BatchHandle Chain ChainHandle batch chain current_batch find_batch",
        "operations": "cancel_tagged erase redrive signal_tagged tagged",
        "tasks": "Task task",
    }

    def __getattr__(name: str) -> object:
        for module, names in _ON_FIRST_USE.items():
            if name in names.split():
                globals()[name] = getattr(_importlib.import_module(f"erelong.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'erelong' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "Batch",
    "BatchHandle",
    "Chain",
    "ChainHandle",
    "Cron",
    "CurrentJob",
    "Cursor",
    "Debounce",
    "Discard",
    "EnqueueError",
    "ErelongError",
    "Fail",
    "Failure",
    "Halt",
    "Handle",
    "InOrder",
    "InvalidDefinition",
    "InvalidJob",
    "InvalidSignature",
    "Job",
    "JobCrashed",
    "JobFailed",
    "JobNotFound",
    "JobTimeout",
    "Limit",
    "MailboxFull",
    "NotConfigured",
    "Rate",
    "RecordNotFound",
    "ResultNotKept",
    "Retry",
    "RetryOn",
    "Schedule",
    "Sensitive",
    "ServiceError",
    "Snooze",
    "State",
    "Status",
    "Suspend",
    "SuspensionSwallowed",
    "Task",
    "WaitTimeout",
    "aenqueue_all",
    "arun",
    "arun_all",
    "astep",
    "await_for",
    "batch",
    "cancel_tagged",
    "chain",
    "context",
    "current_batch",
    "current_context",
    "current_job",
    "deliver_later",
    "deliver_now",
    "enqueue_all",
    "erase",
    "find",
    "find_batch",
    "locate",
    "locate_signed",
    "now",
    "off",
    "on",
    "redrive",
    "register_locator",
    "register_type",
    "report_progress",
    "rescue_from",
    "run",
    "run_all",
    "schedule",
    "schedules",
    "signal_tagged",
    "sleep",
    "step",
    "tagged",
    "task",
    "to_gid",
    "to_signed_gid",
    "unschedule",
    "wait_for",
]
