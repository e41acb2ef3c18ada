"""The backend for `django.tasks`."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.tasks import DEFAULT_TASK_QUEUE_NAME
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, InvalidTaskBackend, TaskResultDoesNotExist

from erelong import enqueueing
from erelong.admin import queries
from erelong.django import carrier, discovery, results
from erelong.django.results import AnyResult, AnyTask
from erelong.engine.enqueue import drafts
from erelong.execution import registry
from erelong.model.errors import InvalidJob, JobNotFound, quoted, suggest
from erelong.store import payloads

_OPTIONS = (
    "queues", "max_attempts", "backoff", "retry_on", "discard_on", "on_crash", "timeout",
    "deadline", "alert", "concurrency", "rate_limit",
)  # fmt: skip


class Backend(BaseTaskBackend):
    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        options = dict(params.get("OPTIONS", {}))
        for name in options.keys() - _OPTIONS:
            hint = suggest(str(name).lower(), _OPTIONS) or f" They are: {', '.join(_OPTIONS)}."
            raise InvalidTaskBackend(f"TASKS[{alias!r}] has no option {quoted(name)}.{hint}")
        self._routes: Mapping[str, str] = options.pop("queues", {})
        if not isinstance(self._routes, Mapping):
            raise InvalidTaskBackend(
                f"TASKS[{alias!r}]: queues maps a queue_name to one of the stack's queues, "
                'as in {"emails": "low"}.'
            )
        super().__init__(alias, {"QUEUES": ["high", "default", "low", *self._routes], **params})
        # Django runs a task once, so nothing runs one again unless the settings ask for it.
        once = options.setdefault("max_attempts", 1) == 1
        self._class_options = {"on_crash": "bury" if once else "retry", **options}

    def validate_task(self, task: AnyTask) -> None:
        """Django calls this for each task that is declared, which is what lets it run."""
        super().validate_task(task)
        self.declare(task)

    def declare(self, task: AnyTask) -> type[carrier.Carrier]:
        return carrier.class_for(task, self.alias, self._class_options)

    def enqueue(self, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        super().validate_task(task)
        try:
            job = self.declare(task).carrying(task, args, kwargs).set(queue=self._queue(task))
            draft = drafts.draft(job.set(at=job.run_after))
            draft.job._enqueued = result = results.of(draft.record, task, job.args, job.kwargs)
            enqueueing.enqueue_drafts([draft])
        except InvalidJob as error:
            raise InvalidTask(str(error)) from error
        return result

    def get_result(self, result_id: str) -> AnyResult:
        try:
            record = queries.find(str(result_id))
        except JobNotFound:
            raise TaskResultDoesNotExist(result_id) from None
        if record.job.startswith(carrier.PREFIX) and not registry.find(record.job):
            discovery.discover()
        spec = registry.find(record.job)
        if spec is None or not issubclass(spec.cls, carrier.Carrier):
            raise TaskResultDoesNotExist(result_id)
        # The largest are left out: an app may not read them, and they go when the job ends.
        arguments = payloads.kept(record) or bytes(record.data)
        job: carrier.Carrier = payloads.load(record, spec, arguments)
        return job.result(record)

    def _queue(self, task: AnyTask) -> str:
        """A queue that was asked for by name wins over the priority."""
        queue = self._routes.get(task.queue_name, task.queue_name)
        if queue != DEFAULT_TASK_QUEUE_NAME or not task.priority:
            return queue
        return "high" if task.priority > 0 else "low"
