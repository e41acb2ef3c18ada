"""Whose turn it is. A job may run when every job before it in its line has ended."""

from itertools import islice
from typing import NamedTuple

from erelong.engine import blocking
from erelong.features.order import lines, places
from erelong.features.order.lines import Line
from erelong.model import transitions
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import threads

_MOST_READ = 32  # records at once
_MOST_COUNTED = 500


class Standing(NamedTuple):
    """A job in a line."""

    position: int
    record: Record


class Front(NamedTuple):
    line: Line | None
    jobs: list[Standing]  # the first few. Empty only if the line is
    busy_until: int = 0  # a job before them has ended, but timed out and may run until then


def read(name: str, size: int = 1, *, start: int = 0, known: Record | None = None) -> Front:
    """Look at `size` tickets or more, and move the line's head past the jobs that have ended.

    The caller may know that all before `start` have ended, or have the `known` record at hand.
    """
    if (line := lines.get(name)) is None:
        return Front(None, [])

    def record_of(pair: tuple[int, str]) -> Record | None:
        at_hand = known and places.ticket_of(known) == pair[1]
        return known if at_hand else ledger.record(places.job_id(pair[1]))

    head, busy_until = max(line.head, start), 0
    tickets = lines.tickets(line, head)
    jobs: list[Standing] = []
    while not jobs and (window := list(islice(tickets, size))):
        for (at, ticket), record in zip(window, threads.each(record_of, window, 32), strict=True):
            if record and places.holds(record, ticket):
                jobs.append(Standing(at, record))
            elif record and places.lingers(record):
                busy_until = max(busy_until, record.lease_until)
            elif not (jobs or busy_until):
                head = at + 1
        size = min(4 * size, _MOST_READ)
    dead = jobs[0].record.id if jobs and jobs[0].record.state is State.DEAD else ""
    lines.move_head(line, head, dead)
    return Front(line, jobs, busy_until)


def advance(name: str) -> Front:
    """Wake the first job, if it waits for nothing else."""
    found = read(name)
    wake(found.jobs)
    return found


def wake(jobs: list[Standing]) -> None:
    first = [record for _, record in jobs[:1] if places.waits_its_turn(record)]
    blocking.unblock([one for one in first if one.blocked and not one.blocked.until], unblocked)


def unblocked(record: Record, now: int) -> Record:
    """It keeps a time that it was given while it was blocked. Its wait so far is not lag."""
    return transitions.unblocked(record, now, at=max(record.available_at, now))


def count_behind(found: Front) -> tuple[int, bool]:
    """How many jobs wait behind the first, and whether that is exact or only the most it can be."""
    if not (found.line and found.jobs):
        return 0, True
    (at, first), line = found.jobs[0], found.line
    counted = [ticket for _, ticket in islice(lines.tickets(line, at + 1), _MOST_COUNTED)]
    others = set(counted) - {places.ticket_of(first)}
    held = threads.each(lambda one: places.holds(ledger.record(places.job_id(one)), one), others)
    rest = max(line.end - at - 1 - len(counted), 0)
    return sum(held) + rest, not rest
