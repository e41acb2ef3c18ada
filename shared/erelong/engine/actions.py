"""What can be done to one stored job. Each returns the record as it is afterwards."""

from collections.abc import Callable
from enum import StrEnum

from erelong.engine import blocking, extensions, wakeups
from erelong.engine.dependents import EndedWith
from erelong.engine.recovery import causes
from erelong.model import transitions
from erelong.model.errors import InvalidJob, ServiceError
from erelong.model.record import UNREADABLE, Record
from erelong.model.states import WAITING, State
from erelong.store import backend, ledger
from erelong.util import clock

Unsent = Callable[[Record, ServiceError], object] | None


class WrongState(InvalidJob):
    """The job is not in a state that allows the action."""


class Action(StrEnum):
    CANCEL = "cancel"
    RUN_NOW = "run-now"
    REDRIVE = "redrive"
    DELETE = "delete"

    def refusal(self, record: Record) -> str:
        """Why this cannot be done to the job, or nothing if it can."""
        state = record.state
        match self:
            case Action.CANCEL if record.finished_at and not holds_up_others(record):
                return too_late(record)
            case Action.RUN_NOW if record.waits_for:
                return f"It {blocking.reason(record)}, and that cannot be cut short."
            case Action.RUN_NOW if state not in (State.SCHEDULED, State.RETRYING):
                return f"It is {state}, so it has no wait to cut short."
            case Action.REDRIVE if state is not State.DEAD:
                return f"It is {state}, and only a dead job can be redriven."
            case Action.REDRIVE if record.job == UNREADABLE:
                return "It is a message that cannot be read, so it cannot run."
            case Action.DELETE if state is State.RUNNING:
                return "It is running. Cancel it, and delete it when it has ended."
            case Action.DELETE if record.needs_cleanup and not record.deleted:
                return "It has only just finished. Try again in a moment."
        return ""

    def perform(self, record: Record, unsent: Unsent) -> Record:
        """`unsent` is told if the job is now due, but its message was refused."""
        if self in (Action.RUN_NOW, Action.REDRIVE):
            return (run_now if self is Action.RUN_NOW else redrive)(record, unsent)
        return cancel(record) if self is Action.CANCEL else delete(record)

    def check(self, record: Record) -> None:
        if reason := self.refusal(record):
            raise WrongState(reason)


def too_late(record: Record) -> str:
    after = " It will not be retried." if record.state is State.RUNNING else ""
    return f"It is too late to cancel: the job is {record.state}.{after}"


def cancel(record: Record, stop_at: int | None = None, cause: EndedWith | None = None) -> Record:
    """A waiting job becomes cancelled. A running one is marked, so that it is not retried.

    What the features have not done by `stop_at` is left to the job's clean-up.
    """

    def edit(latest: Record) -> Record:
        if holds_up_others(latest):
            return transitions.finished(latest, State.CANCELLED, clock.now())
        return (cause or EndedWith()).cancelled(latest)

    after = _apply(record, edit)
    if after.state is State.CANCELLED or after.cancelling:
        for feature in extensions.features:
            feature.on_cancel(after, stop_at)
    return after


def redrive(record: Record, unsent: Unsent = None) -> Record:
    def edit(latest: Record) -> Record:
        if latest.redriven_at != record.redriven_at:
            return latest
        Action.REDRIVE.check(latest)
        return transitions.redriven(latest, clock.now())

    return _apply(record, edit, unsent)


def run_now(record: Record, unsent: Unsent = None) -> Record:
    """Cut a job's wait short. Its limits still apply."""
    Action.RUN_NOW.check(record)

    def edit(latest: Record) -> Record:
        at = clock.now()
        if latest.state not in WAITING or latest.blocked or latest.available_at <= at:
            return latest
        return transitions.postponed(
            latest.but(scheduled_for=min(latest.scheduled_for, at)), at, at
        )

    return _apply(record, edit, unsent)


def delete(record: Record) -> Record:
    """Erase a job's arguments, errors and result. It never runs again."""

    def edit(latest: Record) -> Record:
        Action.DELETE.check(latest)
        if latest.tags:  # without its errors, a later erasure could not tell which causes quote it
            causes.forget(latest)
        return latest if latest.deleted else transitions.deleted(latest, clock.now())

    return _apply(record, edit)


def holds_up_others(record: Record) -> bool:
    dead = record.state is State.DEAD
    return dead and any(feature.holds_up_others(record) for feature in extensions.features)


def _apply(record: Record, edit: Callable[[Record], Record], unsent: Unsent = None) -> Record:
    changed = ledger.update(record, edit)
    if changed.etag != record.etag and (changed.state in WAITING or changed.needs_cleanup):
        try:
            wakeups.send([changed])
        except ServiceError as refusal:  # the ledger has it, so the sweeper will go on
            if unsent:
                unsent(changed, refusal)
        backend.current().after_sending()
    return changed
