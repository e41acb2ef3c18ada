"""Comparing captured jobs with what a test expects."""

import functools
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from erelong.admin.views import Status
from erelong.execution import globalid, registry
from erelong.execution.arguments import field_of
from erelong.job import Job
from erelong.memory.stack import MemoryBlobs
from erelong.model import checks
from erelong.model.errors import InvalidJob, suggest
from erelong.model.record import Record
from erelong.store import backend, payloads
from erelong.tasks import Task, class_of
from erelong.util import clock

Expected = Job | type[Job] | Task[..., Any, Any]

_CLOSE_ENOUGH = clock.SECOND  # since the test read the clock a moment before or after the enqueue
_MOST_LISTED = 20


class CapturedJob:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.spec = registry.find(record.job)

    @functools.cached_property
    def status(self) -> Status:
        return Status.of(self.record)

    @functools.cached_property
    def job(self) -> Any:
        """The job as a consumer would load it, or None if it cannot be loaded."""
        blobs = backend.current().blobs
        kept = blobs.ever_put.get(self.record.blob) if isinstance(blobs, MemoryBlobs) else None
        return self.spec and payloads.load_if_possible(self.record, self.spec, kept)

    def __repr__(self) -> str:
        record = self.record
        delay = timedelta(microseconds=max(record.scheduled_for - record.enqueued_at, 0))
        facts = [f"on {record.queue}", *([f"after {delay}"] if delay else []), record.state]
        shown = record.job if self.job is None else repr(self.job)
        return f"{shown[:300]} {', '.join(facts)}"


class Expectation:
    def __init__(
        self,
        job: Expected,
        /,
        *,
        queue: str | None = None,
        delay: clock.Duration | None = None,
        at: datetime | None = None,
        count: int | None = None,
        arguments: Mapping[str, Any] = {},
        **named: Any,
    ) -> None:
        self._class = class_of(job) if isinstance(job, type | Task) else type(job)
        if not issubclass(self._class, Job):
            raise InvalidJob(f"Expected a job or a job class, not {job!r}.")
        fields = [] if self._class is Job else self._class._spec.arguments.names
        self._arguments = {**arguments, **named}
        # A misspelt name would match nothing, and `assert_not_enqueued` would pass.
        for name in self._arguments.keys() - fields:
            hint = suggest(name, [*fields, "queue", "delay", "at", "count"])
            raise InvalidJob(f"{self._class.__name__} has no field {name!r}.{hint}")
        if isinstance(job, Job):
            self._arguments = {**job._spec.arguments.values(job), **self._arguments}
            queue = queue or job._options.get("queue")
            if delay is None and at is None:
                delay, at = job._options.get("delay"), job._options.get("at")
        self._queue, self._count = queue, count
        self._delay = None if delay is None else checks.wait("delay", delay)
        self._at = None if at is None else checks.moment("at", at)
        given = {"queue": queue, "delay": delay, "at": at}
        self._facts = {**self._arguments, **{k: v for k, v in given.items() if v is not None}}

    def check(self, verb: str, captured: Sequence[CapturedJob]) -> None:
        __tracebackhide__ = True
        found = sum(map(self._matches, captured))
        if found > 0 if self._count is None else found == self._count:
            return
        facts = ", ".join(f"{name}={value!r}" for name, value in self._facts.items())
        wanted = {None: "a", 0: "no"}.get(self._count, self._count)
        lines = [
            f"Expected {wanted} {self._class.__name__}({facts}) to be {verb}, and found {found}.",
            f"These were {verb}:" if captured else f"Nothing was {verb}.",
            *(f"  {job}" for job in captured[:_MOST_LISTED]),
        ]
        if len(captured) > _MOST_LISTED:
            lines.append(f"  and {len(captured) - _MOST_LISTED:,} more")
        raise AssertionError("\n".join(lines))

    def _matches(self, captured: CapturedJob) -> bool:
        record = captured.record
        times = (
            (self._at, record.scheduled_for),
            (self._delay, max(record.scheduled_for - record.enqueued_at, 0)),
        )
        return (
            issubclass(captured.spec.cls if captured.spec else Job, self._class)
            and self._queue in (None, record.queue)
            and all(want is None or abs(want - got) < _CLOSE_ENOUGH for want, got in times)
            and (not self._arguments or self._has_arguments(captured.job))
        )

    def _has_arguments(self, job: Any) -> bool:
        wanted = self._arguments.items()
        return job is not None and all(_same(field_of(job, name), value) for name, value in wanted)


def _same(loaded: Any, expected: Any) -> bool:
    """Compare arguments. A database object is loaded anew, so its GlobalID is compared too."""
    if globalid.locator_for(type(loaded)) and globalid.locator_for(type(expected)):
        return globalid.to_gid(loaded) == globalid.to_gid(expected)
    return bool(expected == loaded)
