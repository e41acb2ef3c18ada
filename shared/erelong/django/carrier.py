"""The job that runs a Django task.

Each declared task gets a subclass with a built-in name. So the registry decides what can run,
other programs cannot enqueue it, and alerts, metrics and redrives tell one task from another.
"""

import dataclasses
import inspect
import json
import types
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, ClassVar, Self

from django.tasks import DEFAULT_TASK_BACKEND_ALIAS, TaskContext, task_backends
from django.tasks.exceptions import InvalidTask
from django.tasks.signals import task_enqueued, task_finished, task_started
from django.utils import timezone
from django.utils.json import normalize_json

from erelong.django import results
from erelong.django.results import AnyResult, AnyTask
from erelong.execution import awaiting, judge, registry
from erelong.execution.current import current_job
from erelong.job import Job
from erelong.model import bounds, transitions
from erelong.model.directives import Fail, Interrupted, OutOfTime, ProcessEnded, Snooze
from erelong.model.errors import InvalidDefinition
from erelong.model.failure import Failure
from erelong.model.outcomes import Outcome
from erelong.model.record import Record
from erelong.util import clock
from erelong.util.text import to_json

PREFIX = "erelong.task:"

# Failures that `perform` did not live to see. Those that no attempt raised have no path.
_UNSEEN = ("", *(f"{judge.__name__}.{e.__name__}" for e in (judge.JobCrashed, judge.JobTimeout)))


class Carrier(Job, name="erelong.task"):
    declared: ClassVar[AnyTask]
    alias: ClassVar[str]

    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    using: dict[str, Any] = {}  # what may differ between two Task objects of one function
    run_after: datetime | None = None
    _enqueued: AnyResult | None = None

    @classmethod
    def carrying(cls, task: AnyTask, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Self:
        at = task.run_after
        if at and timezone.is_naive(at):  # allowed when USE_TZ is off
            at = timezone.make_aware(at, timezone.get_default_timezone())
        using = {name: getattr(task, name) for name in ("priority", "queue_name", "takes_context")}
        return cls(
            args=_as_json(args),
            kwargs=_as_json(kwargs),
            using=_as_json(using),
            run_after=at and at.astimezone(UTC),
        )

    def result(self, record: Record) -> AnyResult:
        at = self.run_after and results.local(self.run_after)
        task = dataclasses.replace(self.declared, backend=self.alias, run_after=at, **self.using)
        return results.of(record, task, self.args, self.kwargs)

    def after_enqueue(self) -> None:
        task_enqueued.send(self._sender(), task_result=self._enqueued)

    def perform(self) -> Any:
        result = self.result(_record())
        context = [TaskContext(task_result=result)] if result.task.takes_context else []
        # Not Task.call, which would give an async task an event loop of its own.
        work = partial(result.task.func, *context, *result.args, **result.kwargs)
        try:
            task_started.send(self._sender(), task_result=result)
            value = _storable(awaiting.call(work))
        except (Snooze, OutOfTime, ProcessEnded, Interrupted):
            raise
        except BaseException as error:
            # Django's receivers read sys.exc_info(), so they are told from inside this block.
            self._settle(judge.raised(self._spec, _record(), self, error))
            raise
        self._settle(judge.returned(self._spec, value))
        return value

    def failed(self, failure: Failure) -> None:
        if failure.path in _UNSEEN:
            self._announce(_record())

    def _settle(self, outcome: Outcome) -> None:
        self._announce(transitions.settled(_record(), outcome, clock.now()))

    def _announce(self, record: Record) -> None:
        if record.finished_at:  # and a receiver's error must not change how
            task_finished.send_robust(self._sender(), task_result=self.result(record))

    def _sender(self) -> type:
        return type(task_backends[self.alias])


def class_for(task: AnyTask, alias: str, options: Mapping[str, Any]) -> type[Carrier]:
    name = PREFIX + task.module_path + ("" if alias == DEFAULT_TASK_BACKEND_ALIAS else f":{alias}")
    keywords = {**options, "name": name}
    if (spec := registry.find(name)) and issubclass(spec.cls, Carrier):
        known = spec.cls.declared.func
        if known is task.func and spec.given == keywords:
            return spec.cls
        if known is not task.func and inspect.unwrap(known) is inspect.unwrap(task.func):
            raise InvalidTask(f"Two tasks are named {task.module_path}. Give each its own `def`.")
    body = {"__module__": __name__, "declared": task, "alias": alias}
    try:
        return types.new_class(task.name, (Carrier,), keywords, lambda names: names.update(body))
    except InvalidDefinition as error:
        raise InvalidTask(f"TASKS[{alias!r}] cannot run {error}") from None


def _record() -> Record:
    record = current_job().record
    assert record  # a task is called directly, never through perform_now()
    return record


def _as_json(value: object) -> Any:
    """Django lets through int keys and subclasses of str, which JSON does not keep."""
    return json.loads(json.dumps(normalize_json(value), allow_nan=False))


def _storable(returned: object) -> Any:
    """Django fails a task whose return value cannot be kept. Its work is done, so it dies now."""
    try:
        value = _as_json(returned)
        if len(to_json(value).encode()) > bounds.MAX_RESULT_BYTES:
            raise ValueError("The task ran, but returned more than 32 MiB. Return a key instead.")
    except (TypeError, ValueError) as error:
        raise Fail from error
    return value
