"""Moving a waiting job to another time. What else it waits for, it still waits for."""

import contextlib

from erelong.engine import blocking, wakeups
from erelong.features.concurrency import line
from erelong.features.order import places
from erelong.features.rate_limit import feature as rate_limit
from erelong.features.workflows.links import GATE, HELD
from erelong.model import checks, transitions
from erelong.model.errors import InvalidJob, ServiceError
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.store import backend, ledger
from erelong.util import clock

# A job can be taken out of these waits, since the consumer checks them again when it is due.
_MET_AGAIN = (line.KIND, rate_limit.KIND, places.KIND)
_NEXT_IN_LINE = 32  # how far to look for a job that still waits


def due(delay: object, at: object) -> int:
    """The time that one of the two options names."""
    if (delay is None) == (at is None):
        raise InvalidJob("To reschedule a job, give either delay or at.")
    return clock.now() + checks.wait("delay", delay) if at is None else checks.moment("at", at)


def refusal(record: Record) -> str:
    """Why the job cannot be moved, or nothing if it can."""
    if record.state not in WAITING:
        return f"It is too late to reschedule: the job is {record.state}."
    if record.job == GATE:
        return "It is a batch, which has no time of its own. Reschedule its members."
    if (block := record.waits_for) and block != HELD and block.kind not in _MET_AGAIN:
        return f"It has begun and {blocking.reason(record)}, which cannot be moved."
    return ""


def reschedule(record: Record, at: int) -> tuple[Record, str]:
    """The record as it is afterwards, and the `refusal` if it was not moved."""
    before = record

    def edit(latest: Record) -> Record:
        nonlocal before
        before = latest
        return latest if refusal(latest) else _moved(latest, at, clock.now())

    after = ledger.update(record, edit)
    if reason := refusal(after):
        return after, reason
    with contextlib.suppress(ServiceError):  # the ledger has it, so the sweeper will go on
        # A wake-up that comes early is sent on until the job is due, so a later time needs none.
        if not after.blocked and (before.blocked or after.due_at <= before.due_at):
            wakeups.send([after])
        if not before.blocked and at > clock.now():
            _pass_on_its_turn(before)
    backend.current().after_sending()
    return after, ""


def _moved(record: Record, at: int, now: int) -> Record:
    block = record.waits_for
    if block == HELD:  # it has no delay of its own any more, and `at` holds when it is let go
        return record.but(scheduled_for=at, available_at=record.enqueued_at)
    if block and at <= max(block.until, now):  # it keeps its place
        booked = block.kind == rate_limit.KIND
        return rate_limit.Booking.of(record).but(not_before=at).on(record) if booked else record
    if not record.started_at:
        record = record.but(scheduled_for=at)
    if at > now and line.InLine.of(record).group:  # it joins the line anew when it is due
        record = line.InLine().on(record)
    state = State.RETRYING if record.state is State.RETRYING else None
    return transitions.postponed(record, max(at, now), now, state)


def _pass_on_its_turn(record: Record) -> None:
    """It may have been woken for a free concurrency slot, of which nobody else was told."""
    if group := line.InLine.of(record).group:
        waiters = line.rows(group, record.queue, _NEXT_IN_LINE)
        jobs = (ledger.record(waiter.job_id) for waiter in waiters)
        if following := next((job for job in jobs if job and _waits_for_a_slot(job)), None):
            blocking.unblock([following])


def _waits_for_a_slot(record: Record) -> bool:
    return record.waits_for is not None and record.waits_for.kind == line.KIND
