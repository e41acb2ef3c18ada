"""`run` and `run_all`: a job starts other jobs, and waits for their results."""

import functools
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, NoReturn, TypeVar, overload

import msgspec

from erelong import enqueueing
from erelong.admin.views import Status
from erelong.engine import actions, results, telemetry
from erelong.engine.enqueue import drafts
from erelong.engine.enqueue.drafts import Draft
from erelong.execution import snapshots
from erelong.execution.fields.codec import Mismatch, Unsupported
from erelong.execution.spec import spec_of
from erelong.features.order import joining
from erelong.features.steps import awaitables, children
from erelong.features.steps.children import Family, Group
from erelong.features.steps.history import History, Kind, Step
from erelong.features.steps.journal import Journal, as_failure, current, patiently
from erelong.handle import Performs
from erelong.job import Job
from erelong.model import bounds, transitions
from erelong.model.directives import Fail
from erelong.model.errors import JobFailed, ServiceError, quoted
from erelong.model.record import Record
from erelong.model.states import Block, State
from erelong.store import ledger
from erelong.util import clock, ids, threads
from erelong.util.chunks import chunks

R = TypeVar("R")

_STARTED_AT_ONCE = 1000


@overload
def run(name: str, job: Performs[Awaitable[R]]) -> R: ...
@overload
def run(name: str, job: Performs[R]) -> R: ...
def run(name: str, job: Any) -> Any:
    """Start `job` once, and give its result. Raises `JobFailed` if it does not succeed."""
    call = _Call(current(), name, [job])
    if not awaitables.is_wanted():
        return call.results()[0]
    return awaitables.call(call.journal, name, lambda: call.results()[0], has_records=True)


@overload
def run_all(name: str, jobs: Iterable[Performs[Awaitable[R]]]) -> list[R]: ...
@overload
def run_all(name: str, jobs: Iterable[Performs[R]]) -> list[R]: ...
def run_all(name: str, jobs: Iterable[Any]) -> Any:
    """`run` for jobs that run side by side. It waits until all have ended."""
    if not isinstance(jobs, Iterable):
        raise Fail(f"run_all takes a list or a generator of jobs, not a {type(jobs).__name__}.")
    call = _Call(current(), name, jobs)
    if not awaitables.is_wanted():
        return call.results()
    return awaitables.call(call.journal, name, call.results, has_records=True)


@overload
async def arun(name: str, job: Performs[Awaitable[R]]) -> R: ...
@overload
async def arun(name: str, job: Performs[R]) -> R: ...
async def arun(name: str, job: Any) -> Any:
    return await run(name, job)


@overload
async def arun_all(name: str, jobs: Iterable[Performs[Awaitable[R]]]) -> list[R]: ...
@overload
async def arun_all(name: str, jobs: Iterable[Performs[R]]) -> list[R]: ...
async def arun_all(name: str, jobs: Iterable[Any]) -> Any:
    pending: Any = run_all(name, jobs)
    return await pending


class _Failed(msgspec.Struct):
    """What the history keeps of children that did not all succeed."""

    group: Group
    index: int  # of the first that did not


class _Call:
    def __init__(self, journal: Journal, name: str, jobs: Iterable[Any]) -> None:
        self.journal, self.name = journal, name
        self.key = journal.meet(Kind.CHILDREN, name)
        self.jobs: list[Job] = []
        for job in jobs:
            if not isinstance(job, Job):
                raise Fail(f"{quoted(name)} can run only Job instances, not {quoted(job)}.")
            if len(self.jobs) == bounds.MAX_CHILDREN:
                raise Fail(f"{quoted(name)} has over {bounds.MAX_CHILDREN:,} jobs. Use a batch.")
            self.jobs.append(snapshots.snapshot(job))

    def results(self) -> list[Any]:
        journal = self.journal
        saved = journal.steps.get(self.key)
        if saved and saved.failed:
            self._look_again(saved)
        group = Family.of(journal.record).groups.get(self.key)
        if group or not saved:
            journal.stop_if_late()
            group = group or Group(ids.random(24), len(self.jobs), clock.now())
            self._check_size(group.size)
            if group.started < group.size:
                self._wait(self._start(group), 0)
            saved = self._collect(group)
            journal.passed(f"{self.key}:{saved.failed}")
        data = journal.read(saved)
        if saved.failed:
            self._raise(msgspec.json.decode(data, type=_Failed))
        stored = msgspec.json.decode(data, type=list[msgspec.Raw])
        self._check_size(len(stored))
        return [self._loaded(job, bytes(one)) for job, one in zip(self.jobs, stored, strict=True)]

    def _start(self, group: Group) -> Group:
        """With checkpoints, since starting very many can take longer than an attempt has."""
        journal = self.journal
        made = list(map(self._draft, self.jobs[group.started :], group.ids(group.started)))
        self._outlasting(partial(drafts.check_queues, made))
        if self.key not in Family.of(journal.record).groups:
            journal.check_room_to_wait()
            self._store(group)
        for chunk in chunks(made, _STARTED_AT_ONCE):
            journal.stop_if_late()
            self._outlasting(partial(enqueueing.enqueue_drafts, chunk))
            journal.passed(f"{self.key}:{group.started}")
            self._store(group := group.but(started=group.started + len(chunk)))
            journal.pace.checkpoint()
        return group

    def _draft(self, job: Job, job_id: str) -> Draft:
        parent = self.journal.record
        if "idempotency_key" in job._options:
            raise Fail(f"{quoted(self.name)} starts each job once, so it takes no idempotency_key.")
        tags = dict.fromkeys([*parent.tags, *job._options.get("tags", ())])
        with as_failure():
            draft = drafts.draft(job.set(tags=list(tags)))
        if draft.key and draft.key.replaces:
            raise Fail(f"{quoted(self.name)} cannot run {draft.record.job}, which has debounce.")
        if draft.sequence and draft.sequence in self._lines_held:
            raise Fail(
                f"{quoted(self.name)} cannot run {draft.record.job}: its order puts it behind a "
                "job that would wait for it. Give it another key, or enqueue it."
            )
        record = Family(parent=parent.id).on(draft.record.but(id=job_id))
        return draft.but(record=record, known_id=True, key=None)

    @functools.cached_property
    def _lines_held(self) -> set[str]:
        """By this job, and by those that wait for it."""
        lines: set[str] = set()
        record: Record | None = self.journal.record
        while record:
            lines.update(joining.by_line([record]))
            record = self._outlasting(partial(ledger.record, Family.of(record).parent))
        return lines

    def _outlasting(self, call: Callable[[], R]) -> R:
        """Wait for an outage to end, or the job might take the error for its child's failure."""

        def once() -> R:
            try:
                return call()
            except (ServiceError, enqueueing.EnqueueError) as error:
                telemetry.logger().warning(f"children cannot be started yet: {error}")
                raise ServiceError(str(error)) from error

        try:
            return patiently(once)
        except ServiceError:
            self.journal.suspend()

    def _collect(self, group: Group) -> Step:
        """Wait for the children to end, and then save how they did."""
        journal, found, failed = self.journal, [], None
        with journal.writing():
            for index, child in enumerate(children.read(group.ids())):
                if child and not child.finished_at:
                    self._wait(group, index)
                if child is None or child.state is not State.SUCCEEDED:
                    failed = failed or _Failed(group, index)
                elif not failed:
                    found.append(child)
            data = msgspec.json.encode(failed or threads.each(_result, found))
        secret = any(spec_of(job).returns.sensitive for job in self.jobs)
        saved = Step(
            name=self.name,
            at=clock.now(),
            kind=Kind.CHILDREN,
            failed=bool(failed),
            secret=not failed and (secret or any(map(_has_secrets, found))),
            **journal.stored(data),
        )
        journal.save(saved, partial(children.with_group, self.key, None))
        return saved

    def _wait(self, group: Group, ended: int) -> NoReturn:
        if ended != group.ended:
            self._store(group.but(ended=ended))
        self.journal.suspend(Block(Kind.CHILDREN, self.name, since=group.since))

    def _look_again(self, saved: Step) -> None:
        """A failure is replayed like any other value, unless the last attempt died of it."""
        journal = self.journal
        keys, redrives = Family.of(journal.record).died_of or ((), ())
        if self.key not in keys:
            return
        group = msgspec.json.decode(journal.read(saved), type=_Failed).group.but(ended=0)
        self._store(group)
        if redrives != journal.record.redriven_at:
            with journal.writing():
                dead = [one for one in children.read(group.ids()) if one and _may_redrive(one)]
                threads.each(actions.redrive, dead, 32)
        rest = tuple(key for key in keys if key != self.key), redrives
        journal.edit(lambda record: Family.of(record).but(died_of=rest).on(record))

    def _raise(self, failed: _Failed) -> NoReturn:
        child_id = failed.group.id_of(failed.index)
        child = patiently(lambda: ledger.record(child_id)) or _gone(child_id, self.journal.record)
        error = JobFailed(Status.of(child))
        self.journal.failures.append((error, self.key))
        raise error

    def _loaded(self, job: Job, data: bytes) -> Any:
        try:
            return spec_of(job).returns.load(data)
        except (Mismatch, Unsupported) as error:
            problem = error.problem if isinstance(error, Mismatch) else error
            raise Fail(
                f"The result of {quoted(self.name)} does not fit the return annotation of "
                f"{type(job).__name__}: {problem}"
            ) from None

    def _store(self, group: Group) -> None:
        self.journal.edit(partial(children.with_group, self.key, group))

    def _check_size(self, size: int) -> None:
        if size != len(self.jobs):
            raise Fail(
                f"{quoted(self.name)} started {size:,} jobs, and has now been given "
                f"{len(self.jobs):,}. Get what the list is made from in a step."
            )


def _result(child: Record) -> msgspec.Raw:
    if child.result_error:
        raise Fail(f"The job {child.id} ({child.job}) has no result. {child.result_error}")
    return msgspec.Raw(results.read(child, typed=True))


def _has_secrets(child: Record) -> bool:
    return bool(child.sensitive) or History.of(child).secret


def _may_redrive(child: Record) -> bool:
    """One whose outcome is unknown is redriven only by its own id."""
    return child.state is State.DEAD and not child.outcome_unknown


def _gone(child_id: str, parent: Record) -> Record:
    """What stands for a child whose record has expired."""
    stand_in = parent.but(id=child_id, job="expired", attempts=0, extra={})
    return transitions.deleted(stand_in, clock.now())
