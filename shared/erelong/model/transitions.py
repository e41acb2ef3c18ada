"""Every way that a record changes state, each a pure function from one record to the next."""

from msgspec.structs import replace

from erelong.model import bounds
from erelong.model.failure import Failure, appended
from erelong.model.outcomes import Buried, Discarded, Done, Outcome, Retried, Snoozed, Suspended
from erelong.model.record import LARGE_OBJECTS, NO_DATA, NO_RESULT, Record
from erelong.model.states import FINISHED, WAITING, Block, State
from erelong.util import clock

_FRESH = {"blocked": None, "bounces": 0, "sweeps": 0, "sweep_at": 0}
_REDRIVES_KEPT = 20


def waiting_state(available_at: int, now: int) -> State:
    return State.SCHEDULED if available_at > now else State.QUEUED


def claimed(record: Record, now: int, *, owner: str, until: int, alone: bool, log: str) -> Record:
    return record.but(
        **_FRESH,
        state=State.RUNNING,
        attempts=record.attempts + 1,
        owner=owner,
        started_at=now,
        first_started_at=record.first_started_at or record.started_at,
        lease_until=until,
        alone=alone,
        log=log,
        unknown_since=0,
    )


def settled(record: Record, outcome: Outcome, now: int, *, lingering: bool = False) -> Record:
    """Store an attempt's outcome. A `lingering` attempt is still running, so its lease stands."""
    if not lingering:
        record = record.but(lease_until=0)
    match outcome:
        case Done(result, blob, error, pair):
            done = record.but(result=result, result_blob=blob, result_error=error)
            return finished(done.but(result_pair=pair), State.SUCCEEDED, now)
        case Discarded(failure):
            return finished(_failed(record, failure), State.DISCARDED, now)
        case Buried(failure):
            return buried(record, failure, now)
        case Snoozed(wait):
            unused = record.but(attempts=record.attempts - 1, snoozes=record.snoozes + 1)
            return postponed(unused, now + wait, now)
        case Suspended(block):
            unused = record.but(attempts=record.attempts - 1, suspended=True)
            if block and block.until > now + bounds.MAX_SQS_DELAY:  # a routine, not a runaway
                unused = unused.but(depth=0)
            return blocked(unused, block, now) if block else postponed(unused, now, now)
        case Retried(failure, wait, rule):
            if rule:
                counts = record.rule_attempts
                record = record.but(rule_attempts={**counts, rule: counts.get(rule, 0) + 1})
            return postponed(_failed(record, failure), now + wait, now, State.RETRYING)


def requeued_after_crash(record: Record, now: int) -> Record:
    """A process died with several jobs in it. None is charged, and each next runs alone."""
    return unclaimed(record.but(suspect=True), now)


def unclaimed(record: Record, now: int) -> Record:
    return postponed(record.but(attempts=record.attempts - 1, lease_until=0), now, now)


def postponed(record: Record, until: int, now: int, state: State | None = None) -> Record:
    if record.cancelling:
        return finished(record, State.CANCELLED, now)
    return record.but(**_FRESH, state=state or waiting_state(until, now), available_at=until)


def blocked(record: Record, block: Block, now: int, *, due: bool = False) -> Record:
    """The one way that a job waits for anything but a time. `due` counts the wait as lag."""
    if record.cancelling:
        return finished(record, State.CANCELLED, now)
    state, until = State.QUEUED if due else State.SCHEDULED, block.until or record.available_at
    return record.but(**_FRESH).but(state=state, blocked=block, available_at=until)


def unblocked(record: Record, now: int, at: int | None = None) -> Record:
    """The job is due `at` that time or, by default, at once. The caller then wakes or runs it."""
    return postponed(record, min(record.available_at, now) if at is None else at, now)


def buried(record: Record, failure: Failure, now: int) -> Record:
    return _failed(record, failure).but(**_FRESH, state=State.DEAD, finished_at=now)


def finished(record: Record, state: State, now: int) -> Record:
    ended = record.but(**_FRESH, state=state, finished_at=now, progress={})
    # After a success the consumer removes large arguments, or else the sweeper does, with no write.
    seen_to = state is State.SUCCEEDED and record.blob.startswith(LARGE_OBJECTS)
    blob = record.blob and not (record.keeps_blob or seen_to)
    needs_cleanup = bool(blob or record.tags or record.attached or _active(record))
    return ended.but(blocked=record.waits_for, needs_cleanup=needs_cleanup)


def cancelled(record: Record, now: int) -> Record:
    if record.state in WAITING:
        return finished(record, State.CANCELLED, now)
    return record.but(cancelling=True) if record.state is State.RUNNING else record


def deleted(record: Record, now: int) -> Record:
    """A tombstone, which stops a late first message from creating the job again."""
    # If it has finished, its features have dealt with its end, and must not again.
    record = record.but(extra={} if record.state in FINISHED else _active(record))
    ended = finished(_emptied(record).but(deleted=True), State.CANCELLED, now)
    return ended.but(needs_cleanup=ended.needs_cleanup or bool(record.result_blob))


def erased(record: Record, now: int) -> Record:
    """Without the user's data. The ledger applies this to every later write of the record.

    It becomes a tombstone as soon as no attempt and no clean-up depends on its state.
    """
    emptied = _emptied(record).but(erased=True, extra=_active(record))
    if record.state is State.RUNNING:
        return emptied.but(cancelling=True)
    if record.needs_cleanup:
        return emptied
    if record.deleted:
        return emptied.but(extra={}, blocked=None)
    return erased(deleted(emptied, now), now)


def withdrawn(record: Record, now: int) -> Record:
    """Its enqueue failed. A second try uses the same id and tag rows, so those are left alone."""
    return deleted(record.but(job="", extra={}, tags=()), now)


def redriven(record: Record, now: int) -> Record:
    fresh = record.but(
        attempts=0,
        rule_attempts={},
        snoozes=0,
        depth=0,
        deadline=0,
        unknown_since=0,
        cancelling=False,
        finished_at=0,
        alerted=False,
        hook_tries=0,
        hook_until=0,
        reported=False,
        redriven_at=(*record.redriven_at, now)[-_REDRIVES_KEPT:],
    )
    return postponed(fresh, now, now)


def swept(record: Record, now: int) -> Record:
    """Woken by the sweeper, which waits twice as long each time before it does so again."""
    pause = min(bounds.MAX_SQS_DELAY << min(record.sweeps, 10), clock.DAY)
    return record.but(sweeps=record.sweeps + 1, sweep_at=now + pause)


def _emptied(record: Record) -> Record:
    return record.but(
        data=NO_DATA,
        context={},
        tenant="",
        fingerprint="",
        errors=(),
        progress={},
        work_done=None,
        result=NO_RESULT,
        result_error="",
        result_pair=False,
    )


def _active(record: Record) -> dict[str, object]:
    """The features' fields that call for a clean-up. See `Extension`."""
    return {name: value for name, value in record.extra.items() if not name.startswith("_")}


def _failed(record: Record, failure: Failure) -> Record:
    failure = replace(failure, attempt=record.attempts, log=record.log)
    return record.but(errors=appended(record.errors, failure))
