"""Lines that will not move by themselves. The age alarm sees them, and a deadlock is broken."""

import contextlib
from collections.abc import Sequence

from erelong.engine import blocking, next_step
from erelong.features.order import front, joining, places
from erelong.features.steps import children
from erelong.model import transitions
from erelong.model.failure import failure
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.store import ledger
from erelong.util import clock, threads


def is_overdue(record: Record, first: Record) -> bool:
    """Whether its wait behind `first` counts as lag. Retries do not, since they come to an end."""
    if first.state is State.RETRYING or first.id == record.id:
        return False
    waited = clock.now() - max(places.joined_at(record), record.scheduled_for)
    return waited >= (clock.HOUR if first.state is State.DEAD else clock.DAY)


def count_as_lag(blocked: Sequence[Record], first: Record) -> None:
    """Store which of the jobs are overdue, and which no longer are."""

    def one(record: Record) -> None:
        due, block = is_overdue(record, first), record.waits_for
        if block and due != (record.state is State.QUEUED):
            with contextlib.suppress(ledger.Changed):  # then the next look decides
                blocking.block(record, block, due=due)

    threads.each(one, blocked, 32)


def break_deadlock(first: Record) -> None:
    """If jobs wait for each other in a circle, the child that joined its line last dies.

    Every look at the circle picks the same child, so only one dies.
    """
    circle = _circle_from(first) if children.awaited(first) else []
    if not (in_line := [record for record in circle if not children.awaited(record)]):
        return
    child = max(in_line, key=lambda record: (places.joined_at(record), record.id))
    at = circle.index(child)
    parent, ahead = circle[at - 1], circle[(at + 1) % len(circle)]
    error = failure(
        "Deadlock",
        f"Its parent {parent.id} waits for it, but its order puts it behind {ahead.id}, which "
        "cannot end before that parent does. Give it another key, or enqueue it and do not wait.",
    )
    with contextlib.suppress(ledger.Changed):
        dead = transitions.buried(places.placed(child, None), error, clock.now())
        next_step.take(ledger.swap(child, dead))


def _circle_from(record: Record | None) -> list[Record]:
    """Jobs of which each waits for the next, and the last for the first. Empty if there is none."""
    path: dict[str, Record] = {}
    while record and record.id not in path:
        path[record.id] = record
        record = _awaited_by(record)
    return list(path.values())[list(path).index(record.id) :] if record else []


def _awaited_by(record: Record) -> Record | None:
    if found := children.awaited(record):
        _, group = found
        return ledger.record(group.id_of(children.count_ended(group)))
    for name in joining.by_line([record] if record.state in WAITING else []):
        for _, first in front.read(name).jobs[:1]:
            return None if first.id == record.id else first
    return None
