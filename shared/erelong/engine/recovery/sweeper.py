"""Finding work whose wake-up is gone: a purged queue, a stopped timer, a producer that died."""

from collections.abc import Sequence

from erelong.engine import (
    attachments,
    blocking,
    extensions,
    next_step,
    releasing,
    telemetry,
    wakeups,
)
from erelong.engine.extensions import Duty
from erelong.engine.recovery import alerts, markers
from erelong.engine.recovery.causes import Cause
from erelong.engine.recovery.markers import GRACE
from erelong.execution import registry
from erelong.model import transitions
from erelong.model.decide import Decision, decide
from erelong.model.document import Document, Entry, Key, Lane
from erelong.model.record import Record
from erelong.store import index, ledger
from erelong.store.coalescing import Coalescer
from erelong.util import clock, threads

# The lanes of jobs that have a message or a timer on its way, and of those that are due.
WOKEN = (Lane.SCHEDULED, Lane.QUEUED, Lane.RETRYING, Lane.BLOCKED_UNTIL, Lane.SUSPENDED)
LAGGING = (*WOKEN, Lane.BLOCKED_DUE)

_PAGE = 2000  # entries for each duty and tick, which bounds a tick's time and cost
_RECHECK_EVERY = 15 * clock.MINUTE


class Bookmark(Document, frozen=True, kw_only=True):
    """Where the next tick goes on, so that one queue's backlog cannot hide another's lost job."""

    duty: str
    cursor: str
    began_at: int = 0  # when the latest pass over the lanes began

    def key(self) -> Key:
        return Key("sweeper", self.duty)

    def expires_at(self) -> int:
        return self.began_at and self.began_at + 30 * clock.DAY


def duties() -> list[Duty]:
    """The last two import the user's code, which may crash."""
    return [
        Duty("windows", (Lane.WINDOWS,), releasing.sweep, releasing.GRACE),
        Duty("digests", (Lane.CAUSES,), _send_digests),
        Duty("waiting", WOKEN, _wake_lost, GRACE),
        Duty("crashed", (Lane.RUNNING,), _nudge),
        Duty("unfinished", (Lane.UNREPORTED, Lane.CLEANUP), _nudge, GRACE),
        Duty("attachments", (Lane.ATTACHMENTS,), attachments.sweep),
        *(duty for feature in extensions.features for duty in feature.duties),
        # Apart, so that a million held members of a batch do not delay a changed limit's jobs.
        Duty("blocked", (Lane.BLOCKED_DUE, Lane.BLOCKED_UNTIL), _recheck, every=_RECHECK_EVERY),
        Duty("held", (Lane.BLOCKED,), _recheck, every=_RECHECK_EVERY),
    ]


def sweep(duty: Duty) -> None:
    now, empty = clock.now(), Bookmark(duty=duty.name, cursor="")
    bookmark = ledger.get(Bookmark, empty.key()) or empty
    if duty.every and not bookmark.cursor and now < bookmark.began_at + duty.every:
        return
    until = index.FOREVER if duty.every else now - duty.grace
    size = _PAGE if duty.every else _PAGE // len(duty.lanes)
    entries, cursor = index.page(duty.lanes, size, until=until, cursor=bookmark.cursor)
    if cursor != bookmark.cursor or (duty.every and entries):
        began_at = bookmark.began_at if bookmark.cursor else now
        ledger.overwrite([bookmark.but(cursor=cursor, began_at=began_at)])
    if duty.lanes == WOKEN:
        _measure_lag(entries if not bookmark.cursor else None)
    if entries:
        duty.act(entries)


def _measure_lag(woken: Sequence[Entry] | None) -> None:
    """`woken` is the first page of those lanes, if this tick has read it."""
    lanes = LAGGING if woken is None else (Lane.BLOCKED_DUE,)
    oldest = [*index.page(lanes, 1, until=clock.now() - GRACE).entries[:1], *(woken or ())[:1]]
    telemetry.oldest_due(max((clock.now() - entry.at for entry in oldest), default=0))


def _wake_lost(entries: Sequence[Entry]) -> None:
    _nudge(markers.overtaken(entries))


def _nudge(entries: Sequence[Entry]) -> None:
    def one(entry: Entry) -> None:
        record = ledger.get_if_readable(Record, entry.key)
        listing = record and record.listing()
        decision = decide(record, clock.now())
        left_alone = decision in (Decision.DROP, Decision.RECHECK)
        if not (record and listing) or listing[1] != entry.at or left_alone:
            return  # the index is behind
        if decision is Decision.RECOVER:
            wakeups.send([record])
        else:
            next_step.take(record)
        ledger.update(record, lambda latest: _swept(latest, record))

    threads.each(one, entries)


def _swept(latest: Record, seen: Record) -> Record:
    return transitions.swept(latest, clock.now()) if latest.etag == seen.etag else latest


def _recheck(entries: Sequence[Entry]) -> None:
    """A deploy may have changed the rule that a job waits on, so this needs the job classes."""
    registry.load()
    records = threads.each(lambda entry: ledger.get_if_readable(Record, entry.key), entries, 32)
    with Coalescer().active():
        blocking.recheck(list(filter(None, records)))


def _send_digests(entries: Sequence[Entry]) -> None:
    def one(entry: Entry) -> None:
        if cause := ledger.get_if_readable(Cause, entry.key):
            alerts.flush(cause)

    threads.each(one, entries, 4)
