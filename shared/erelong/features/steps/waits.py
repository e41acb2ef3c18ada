"""`sleep` and `wait_for`, during which a job holds no process, slot or attempt."""

from datetime import datetime
from functools import partial
from typing import Any, TypeVar, overload

import msgspec

from erelong.execution import secrets
from erelong.execution.fields.codec import Mismatch
from erelong.features.steps import awaitables, values
from erelong.features.steps.history import History, Kind, Step
from erelong.features.steps.journal import Journal, as_failure, current
from erelong.features.steps.mailbox import Mailbox, Signal
from erelong.features.steps.values import Type
from erelong.model import checks
from erelong.model.directives import Fail, Suspend
from erelong.model.errors import InvalidJob, WaitTimeout, quoted
from erelong.model.record import Record
from erelong.model.states import Block
from erelong.util import clock
from erelong.util.clock import Duration
from erelong.util.text import clip

T = TypeVar("T")


def sleep(name: str, duration: Duration | None = None, *, until: datetime | None = None) -> Any:
    """Go on after `duration`, counted from when the job first came here, or at `until`."""
    journal, now = current(), clock.now()
    key = journal.meet(Kind.SLEEP, name)
    if not (begun := journal.steps.get(key)):
        with as_failure():
            if (duration is None) == (until is None):
                raise InvalidJob(f"The sleep {quoted(name)} needs a duration or until=, not both.")
            end = (
                checks.moment("until", until) if until else now + checks.wait("duration", duration)
            )
        # Saved after the attempt, so that a sleep keeps off the event loop without `await` too.
        begun = Step(name=name, at=now, kind=Kind.SLEEP, until=max(end, now))
        journal.sleeps.append(begun)
    elif begun.until <= now:
        return awaitables.ready(None) if awaitables.is_wanted() else None
    block = Block(Kind.SLEEP, name, begun.until, since=begun.at, rechecked=False)
    if not awaitables.is_wanted():
        journal.suspend(block)
    journal.unawaited[suspension := Suspend(block)] = name
    return awaitables.suspend(journal, suspension)


@overload
def wait_for(name: str, *, returns: type[T], timeout: Duration | None = None) -> T: ...
@overload
def wait_for(name: str, *, returns: Any = Any, timeout: Duration | None = None) -> Any: ...
def wait_for(name: str, *, returns: Any = Any, timeout: Duration | None = None) -> Any:
    """The value of the next signal of this name. Raises `WaitTimeout` if none comes in time."""
    journal, kind = current(), values.declared(name, returns)
    with as_failure():
        patience = None if timeout is None else checks.wait("timeout", timeout)
    key = journal.meet(Kind.SIGNAL, name)
    wait = Step(name=name, at=0, kind=Kind.SIGNAL, number=journal.signals[name])
    journal.signals[name] += 1
    if saved := journal.steps.get(key):
        work = partial(_replayed, journal, saved, kind)
    else:
        work = partial(_wait, journal, wait, kind, patience)
    if not awaitables.is_wanted():
        return work()
    return awaitables.call(journal, name, work, has_records=kind.has_records)


@overload
async def await_for(name: str, *, returns: type[T], timeout: Duration | None = None) -> T: ...
@overload
async def await_for(name: str, *, returns: Any = Any, timeout: Duration | None = None) -> Any: ...
async def await_for(name: str, *, returns: Any = Any, timeout: Duration | None = None) -> Any:
    return await wait_for(name, returns=returns, timeout=timeout)


def _wait(journal: Journal, wait: Step, kind: Type, patience: int | None) -> Any:
    journal.stop_if_late()
    with journal.lock:  # or two waits for one name could take the same signal
        while True:
            for signal in Mailbox.of(journal.record).signals:
                if signal.name == wait.name and (found := _fitting(journal, signal, kind)):
                    _take(journal, wait, signal, kind)
                    return found[0]
            now, history = clock.now(), History.of(journal.record)
            end = 0 if patience is None else now + patience
            since, until = history.waits.get(wait.key, (now, end))
            if not until or now < until:
                if wait.key not in history.waits:
                    journal.check_room_to_wait()
                    journal.edit(history.but(waits={**history.waits, wait.key: (since, until)}).on)
                journal.suspend(Block(Kind.SIGNAL, wait.name, until, since=since, rechecked=False))
            timed_out = msgspec.structs.replace(wait, at=now, failed=True)
            if journal.save(timed_out, partial(_unless_signalled, wait.name)):
                journal.passed(wait.key)
                return _replayed(journal, timed_out, kind)


def _unless_signalled(name: str, record: Record) -> Record | None:
    """The write that times a wait out fails if a signal's write came first."""
    come = any(one.name == name and not one.problem for one in Mailbox.of(record).signals)
    return None if come else record


def _fitting(journal: Journal, signal: Signal, kind: Type) -> tuple[Any] | None:
    """A signal that does not fit fails the job once. After that it is passed over, and kept."""
    try:
        return (kind.load(journal.read(signal), foreign=True),)
    except Mismatch as error:
        if signal.problem:
            return None
        problem = clip(secrets.mask().text(f"value{error.path}: {error.problem}"), 200)
    kept = msgspec.structs.replace(signal, problem=problem, secret=kind.secret or signal.secret)
    journal.edit(partial(_replacing, signal, kept))
    raise Fail(
        f"The signal {quoted(signal.name)} does not fit the type that the job waits for. "
        f"{problem} The signal is kept. Send one that fits, or change the type, and redrive."
    )


def _take(journal: Journal, wait: Step, signal: Signal, kind: Type) -> None:
    secret = kind.secret or signal.secret
    taken = msgspec.structs.replace(
        wait, at=clock.now(), json=signal.json, blob=signal.blob, secret=secret
    )
    journal.save(taken, partial(_replacing, signal, None))
    journal.passed(wait.key)


def _replacing(old: Signal, new: Signal | None, record: Record) -> Record:
    box = Mailbox.of(record)
    signals = (new if one.id == old.id else one for one in box.signals)
    return box.but(signals=tuple(filter(None, signals))).on(record)


def _replayed(journal: Journal, saved: Step, kind: Type) -> Any:
    if saved.failed:
        raise WaitTimeout(f"No signal {quoted(saved.name)} came in time.")
    try:
        return kind.load(journal.read(saved), foreign=True)
    except Mismatch as error:
        raise Fail(
            f"The signal {quoted(saved.name)}, which the job has taken, no longer fits its type. "
            f"value{error.path}: {error.problem}"
        ) from None
