"""What a tick's job knows of its schedule, so that an edit or a removal can call it off."""

import msgspec

from erelong.engine import next_step
from erelong.engine.enqueue.drafts import Draft
from erelong.features.schedules import stored
from erelong.model import transitions
from erelong.model.record import Extension, Record
from erelong.model.states import WAITING
from erelong.store import ledger
from erelong.util import clock


class Origin(Extension, frozen=True):
    """Which schedule made a job. It is only data, so the job needs no clean-up for it."""

    schedule: str = msgspec.field(default="", name="_schedule")
    revision: str = msgspec.field(default="", name="_schedule_revision")
    # It has a unique key, so other enqueues may have matched the job and count on it.
    shared: bool = msgspec.field(default=False, name="_schedule_shared")


def call_off_if_outdated(record: Record) -> bool:
    """Returns whether it did. Raises `ledger.Changed` if `record` is not the latest.

    A job that has begun goes on, and so does one that an operator has redriven.
    """
    if not record.extra or record.state not in WAITING or record.started_at or record.redriven_at:
        return False
    origin = Origin.of(record)
    if not origin.schedule or (origin.shared and record.adopted):
        return False
    schedule = stored.get(origin.schedule)
    if schedule and schedule.revision == origin.revision:
        return False
    next_step.take(ledger.swap(record, transitions.cancelled(record, clock.now())))
    return True


def is_redundant(tick: Draft) -> bool:
    """Whether an earlier tick of the same schedule holds this one's unique key.

    If the enqueue matched that job, it would seem that others count on it, and it would stay.
    """
    _, holder = tick.key.holder(tick.but(known_id=False)) if tick.key else ("", None)
    if holder is None or holder.id == tick.record.id:
        return False
    if Origin.of(holder).schedule != Origin.of(tick.record).schedule:
        return False
    try:
        return not call_off_if_outdated(holder)
    except ledger.Changed:
        return is_redundant(tick)
