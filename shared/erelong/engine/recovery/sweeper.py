"""Finding work whose wake-up is gone: a purged queue, a stopped timer, a producer that died."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from erelong.engine import next_step, telemetry, wakeups
from erelong.engine.recovery import alerts, markers
from erelong.engine.recovery.causes import Cause
from erelong.features.concurrency import slots
from erelong.model import transitions
from erelong.model.decide import Decision, decide
from erelong.model.document import Document, Entry, Key, Lane
from erelong.model.record import Record
from erelong.store import index, ledger
from erelong.util import clock, threads

GRACE = 5 * clock.MINUTE  # SQS keeps order only roughly, and the index lags
_PAGE = 2000  # entries for each duty and tick, which bounds a tick's time and cost


class Bookmark(Document, frozen=True, kw_only=True):
    """Where the next tick goes on, so that one queue's backlog cannot hide another's lost job."""

    duty: str
    cursor: str

    def key(self) -> Key:
        return Key("sweeper", self.duty)


def _wake_lost(entries: Sequence[Entry]) -> None:
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.summary["queue"], entry.summary.get("tenant", "")].append(entry)

    def overtaken(group: tuple[str, str]) -> list[Entry]:
        reached = markers.consumed_until(*group, wanted=groups[group][-1].at + GRACE)
        return [entry for entry in groups[group] if entry.at + GRACE <= reached]

    _nudge([entry for lost in threads.each(overtaken, groups) for entry in lost])


def _nudge(entries: Sequence[Entry]) -> None:
    def one(entry: Entry) -> None:
        record = ledger.get(Record, entry.key)
        listing = record and record.listing()
        step = decide(record, clock.now())
        if (
            not (record and listing)
            or listing[1] != entry.at
            or record.parked
            or step is Decision.DROP
        ):
            return  # the index is behind
        if step is Decision.RECOVER:
            wakeups.send([record])
        else:
            next_step.take(record)
        ledger.update(record, lambda now: _swept(now, record))

    threads.each(one, entries)


def _swept(latest: Record, seen: Record) -> Record:
    return transitions.swept(latest, clock.now()) if latest.etag == seen.etag else latest


def _free_slots(entries: Sequence[Entry]) -> None:
    def one(entry: Entry) -> None:
        if limit := ledger.get(slots.Slots, entry.key):
            slots.promote(limit.name, limit.count)

    threads.each(one, entries)


def _send_digests(entries: Sequence[Entry]) -> None:
    def one(entry: Entry) -> None:
        if cause := ledger.get(Cause, entry.key):
            alerts.flush(cause)

    threads.each(one, entries, 4)


# For each duty: its lanes, how overdue an entry must be, and what is done about it.
DUTIES: dict[str, tuple[tuple[Lane, ...], int, Callable[[Sequence[Entry]], None]]] = {
    "digests": ((Lane.CAUSES,), 0, _send_digests),
    "waiting": ((Lane.SCHEDULED, Lane.QUEUED, Lane.RETRYING), GRACE, _wake_lost),
    "crashed": ((Lane.RUNNING,), 0, _nudge),
    "unfinished": ((Lane.UNREPORTED, Lane.CLOSING), GRACE, _nudge),
    "slots": ((Lane.SLOTS,), 0, _free_slots),
}


def sweep(duty: str) -> None:
    lanes, grace, act = DUTIES[duty]
    bookmark = ledger.get(Bookmark, Bookmark(duty=duty, cursor="").key())
    cursor = bookmark.cursor if bookmark else ""
    entries, following = index.page(
        lanes, _PAGE // len(lanes), until=clock.now() - grace, cursor=cursor
    )
    if following != cursor:
        ledger.overwrite([Bookmark(duty=duty, cursor=following)])
    if duty == "waiting":
        head = index.page(lanes, 1, until=clock.now() - grace).entries if cursor else entries
        telemetry.oldest_due(clock.now() - head[0].at if head else 0)
    act(entries)
