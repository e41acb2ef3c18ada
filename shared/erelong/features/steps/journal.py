"""One attempt's view of its job's history, and the one way that it adds to it."""

import contextlib
import contextvars
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import msgspec

from erelong.engine.run.attempt import Claim
from erelong.execution import interrupts, secrets
from erelong.execution.current import CurrentJob, current_job
from erelong.features.steps import history
from erelong.features.steps.children import Family
from erelong.features.steps.history import History, Kind, Step, Value
from erelong.features.steps.pace import Pace
from erelong.model import bounds, checks
from erelong.model.directives import Fail, OutOfTime, Suspend
from erelong.model.errors import InvalidJob, ServiceError, quoted
from erelong.model.record import Record
from erelong.model.states import Block
from erelong.store import ledger
from erelong.util import clock

T = TypeVar("T")

_FRESH_FOR = clock.SECOND // 10  # a record seen so recently is not read again to look for a cancel

_creating = threading.Lock()
running: "weakref.WeakValueDictionary[str, Journal]" = weakref.WeakValueDictionary()  # by job id
inside_step = contextvars.ContextVar[tuple[CurrentJob, str] | None]("erelong.step", default=None)
awaited = contextvars.ContextVar("erelong.awaited_call", default=False)
# For tests: the boundaries at which jobs have been crashed, if every one is to be.
crashes: list[set[tuple[str, str]]] = []


class Journal:
    """With no claim, as under `perform_now()` and in `failed` hooks, it stores nothing."""

    def __init__(self, job: CurrentJob) -> None:
        self.job = job
        self.claim: Claim | None = job.claim
        self.steps = {step.key: step for step in history.read(job.record)} if job.record else {}
        self.progress: dict[str, Any] = dict(job.record.progress) if job.record else {}
        self.pace = Pace(self.claim.time_left, self.claim.time_given) if self.claim else Pace()
        self.met: set[str] = set()  # the keys of the steps that this attempt has come to
        self.signals: Counter[str] = Counter()  # how many waits it has had for each name
        # The calls whose awaitables have not been started. Those that must be have their names.
        self.unawaited: dict[object, str] = {}
        self.working: set[Any] = set()  # a future for each step whose work is being awaited
        self.sleeps: list[Step] = []  # begun, and saved when the attempt has ended
        self.failures: list[tuple[BaseException, str]] = []  # each `JobFailed`, with its key
        self.seen_at = job.record.started_at if job.record else 0  # when it last saw the record
        self.lock = threading.RLock()

    @property
    def record(self) -> Record:
        assert self.claim
        return self.claim.record

    @property
    def may_be_stale(self) -> bool:
        return self.claim is not None and clock.now() - self.seen_at > _FRESH_FOR

    def meet(self, kind: Kind, name: str) -> str:
        """Begin a durable call. Returns its key."""
        if self.job.suspension:
            raise self.job.suspension
        if kind is not Kind.STEP:
            self._check_may_wait(name)
        elif name:
            with as_failure():
                checks.text("A step's name", name, bounds.INLINE_ARGUMENT_BYTES)
        key = history.key_of(kind, name, self.signals[name] if kind is Kind.SIGNAL else 0)
        if key in self.met:
            raise Fail(
                f"Two steps are named {name!r}, so the second would be skipped. Number them."
            )
        if key not in self.steps and len(self.steps) >= bounds.MAX_STEPS:
            raise Fail(
                f"The job has {bounds.MAX_STEPS:,} steps, the limit. Keep its place in a loop "
                "with a Cursor, or go on in a new job."
            )
        self.met.add(key)
        return key

    def suspend(self, block: Block | None = None) -> NoReturn:
        """End the attempt. With no `block`, the job goes on at once, unless it was cancelled."""
        if block and awaited.get():  # it begins when the steps beside this call have finished
            raise Suspend(block)
        self.job.suspension = self.job.suspension or Suspend(block)
        raise self.job.suspension

    def stop_if_late(self) -> None:
        if self.pace.is_late():
            raise OutOfTime

    def stop_if_cancelled(self) -> None:
        if self.may_be_stale:
            self.refresh()

    def refresh(self) -> None:
        with self.writing():
            assert self.claim
            self._go_on_if(self.claim.refresh())

    def edit(self, change: Callable[[Record], Record]) -> None:
        """Change the record. Then end the attempt, if the job is no longer meant to run."""
        if claim := self.claim:
            with self.writing():
                self._go_on_if(claim.edit(change))

    def check_room_to_wait(self) -> None:
        """A run or a wait is in the record until it ends, and `gather` can begin any number."""
        unended = History.of(self.record).waits, Family.of(self.record).groups
        if len(msgspec.json.encode(unended)) > bounds.MAX_WAITS_BYTES:
            raise Fail(
                "The job has too many runs and waits under way at once. Use run_all for many "
                "children, and wait for signals one after another."
            )

    def save(self, step: Step, also: Callable[[Record], Record | None] = lambda same: same) -> bool:
        """Add to the history. `also` is done in the same write, or returns None to prevent it."""
        with self.writing():
            if self.claim:
                before = History.of(self.record)
                after = self._added(before, step)

                def add(latest: Record) -> Record:
                    if History.of(latest) != before:  # this very write, whose answer was lost
                        return latest
                    return also(after.on(latest)) or latest

                self.edit(add)
                if History.of(self.record) != after:
                    return False
            self.steps[step.key] = step
            self.pace.checkpoint()
        return True

    def stored(self, data: bytes) -> dict[str, Any]:
        """The fields of a `Value` that holds this JSON."""
        if len(data) <= bounds.INLINE_ARGUMENT_BYTES or not self.claim:
            return {"json": data.decode()}
        with self.writing():
            self._attach()
            return {"blob": patiently(lambda: history.offload(self.record, data))}

    def read(self, value: Value) -> bytes:
        """It outlasts an outage, or the job might take the error for the step's own."""

        def once() -> bytes:
            try:
                return value.read()
            except ServiceError as error:
                if self.claim and error.code != "NoSuchKey":
                    raise
                if self.claim:
                    self.refresh()  # it stops here if the value is gone because it was erased
                raise Fail(f"A value that the job saved cannot be read. {error}") from None

        data = patiently(once)
        if value.secret:  # whatever type the job now gives it
            secrets.remember([msgspec.json.decode(data)])
        return data

    def passed(self, boundary: str) -> None:
        """Something new has been saved, so a crash here would replay the job from this point."""
        for crashed in crashes if self.claim else ():
            if (self.job.id, boundary) not in crashed:
                crashed.add((self.job.id, boundary))
                self.suspend()

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """After a write that may or may not have landed, only a replay knows what is stored."""
        with interrupts.shielded(), self.lock:
            try:
                yield
            except ServiceError:
                self.job.suspension = self.job.suspension or OutOfTime()
                raise self.job.suspension from None

    def _added(self, before: History, step: Step) -> History:
        tail, pages = (*before.tail, step), before.pages
        if len(msgspec.json.encode(tail)) > history.TAIL_BYTES:
            self._write_page(history.page(self.record, pages, tail), first=not pages)
            tail, pages = (), pages + 1
        waits = {key: wait for key, wait in before.waits.items() if key != step.key}
        return History(tail=tail, pages=pages, secret=before.secret or step.secret, waits=waits)

    def _write_page(self, page: history.ShelfRow, *, first: bool) -> None:
        """It may replace a page that an earlier attempt wrote, and did not live to count."""
        if first:
            self._attach()
            patiently(lambda: history.shelve(self.record))
        found = None
        while True:
            try:
                ledger.swap(found, page, patience=ledger.PATIENT)
                return
            except ledger.Changed as changed:
                found = changed.current
                self.refresh()  # or this may be the earlier attempt

    def _attach(self) -> None:
        if self.record.attached:
            self.refresh()
        else:
            self.edit(lambda record: record.but(attached=True))

    def _go_on_if(self, claimed: bool) -> None:
        self.seen_at = clock.now()
        if self.record.deleted:
            history.erase(self.record)
        if self.record.cancelling or not claimed:
            self.suspend()

    def _check_may_wait(self, name: str) -> None:
        with as_failure():
            checks.text("The name", name, bounds.MAX_STEP_NAME_LENGTH)
        if not self.claim:
            raise Fail(
                f"{quoted(name)} cannot wait, since perform_now() and `failed` hooks store "
                "nothing. Enqueue the job. In a test, use the `jobs` fixture."
            )
        if (outer := inside_step.get()) and outer[0] is self.job:
            raise Fail(
                f"{quoted(name)} waits inside the step {quoted(outer[1])}, whose work would be "
                "repeated. Move it out of the step."
            )


def current() -> Journal:
    job = current_job()
    if job.journal is None:
        made = Journal(job)
        with _creating:  # the job's threads may all get here at once
            job.journal = job.journal or made
            if job.claim:
                running[job.id] = job.journal
    found: Journal = job.journal
    return found


def patiently(call: Callable[[], T]) -> T:
    """Outlast an outage, since the work that is being saved has been paid for."""
    return ledger.patiently(call, ledger.PATIENT)


@contextlib.contextmanager
def as_failure() -> Iterator[None]:
    """A bad argument would be as bad in the next attempt."""
    try:
        yield
    except InvalidJob as error:
        raise Fail(str(error)) from None
