"""The one way that a job is blocked and unblocked, whatever it waits for."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from erelong.engine import extensions, wakeups
from erelong.model import transitions
from erelong.model.record import Record
from erelong.model.states import WAITING, Block
from erelong.store import ledger
from erelong.util import clock, threads


def block(record: Record, reason: Block, *, due: bool = False) -> Record:
    """Raises `ledger.Changed` if `record` is not the latest."""
    blocked = ledger.swap(record, transitions.blocked(record, reason, clock.now(), due=due))
    if reason.until or blocked.needs_cleanup:
        wakeups.send([blocked])
    return blocked


def _woken(record: Record, now: int) -> Record:
    # It keeps its own due time, which a clock that is behind would otherwise bring forward.
    at = None if record.blocked and record.blocked.until else record.available_at
    # Its message is new, however long it has been due, so the sweeper must not take it for lost.
    return transitions.unblocked(record, now, at).but(sweep_at=now)


def unblock(records: Sequence[Record], change: Callable[[Record, int], Record] = _woken) -> None:
    """Wake those of the jobs that still have the block that they were read with."""

    def one(record: Record) -> Record:
        def edit(latest: Record) -> Record:
            same = latest.waits_for and latest.waits_for == record.waits_for
            return change(latest, clock.now()) if same else latest

        return ledger.update(record, edit)

    after = zip(records, threads.each(one, records, 32), strict=True)
    changed = [new for old, new in after if new.etag != old.etag and not new.waits_for]
    wakeups.send([record for record in changed if record.state in WAITING or record.needs_cleanup])


def recheck(records: Sequence[Record]) -> None:
    """Have each blocked job's feature see whether the job still has a reason to wait."""
    by_kind: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        if record.waits_for:
            by_kind[record.waits_for.kind].append(record)
    threads.each(lambda kind: extensions.blocker(kind).recheck(by_kind[kind]), by_kind)


def reason(record: Record) -> str:
    """Why the job is blocked, to follow the word "It". Empty if it is not."""
    return extensions.blocker(record.waits_for.kind).explain(record) if record.waits_for else ""
