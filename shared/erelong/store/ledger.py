"""Reading and writing the ledger. A write names the version that it replaces."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from erelong.model import bounds, transitions
from erelong.model.document import D, Key, from_row, next_version
from erelong.model.errors import NewerFormat, ServiceError
from erelong.model.ports import Conflict
from erelong.model.record import Record
from erelong.store import backend
from erelong.util import clock, ids, threads

T = TypeVar("T")

PATIENT = 2000.0  # seconds: longer than any invocation


class Changed(Exception):
    """Someone else wrote first. Look again, at `current`."""

    def __init__(self, current: Any) -> None:
        self.current = current


def get(kind: type[D], key: Key) -> D | None:
    row = backend.current().table.get(key)
    return from_row(kind, row) if row else None


def get_if_readable(kind: type[D], key: Key) -> D | None:
    """For work on many documents, which passes over those that a later release wrote."""
    try:
        return get(kind, key)
    except NewerFormat:
        return None


def record(job_id: str) -> Record | None:
    """A job's record, tombstones included."""
    return get(Record, Key(job_id)) if ids.is_valid(job_id) else None


def records(job_ids: Sequence[str]) -> list[Record]:
    """Those of the jobs' records that exist, in the order of the ids."""
    stack = backend.current()
    if len(job_ids) < 2 or stack.template < 2:  # whose policies allow no batch of reads
        return list(filter(None, threads.each(record, job_ids, 32)))
    rows = stack.table.get_many([Key(job_id) for job_id in job_ids if ids.is_valid(job_id)])
    found = {row.key.partition: from_row(Record, row) for row in rows}
    return [found[job_id] for job_id in job_ids if job_id in found]


def partition(kind: type[D], name: str, limit: int, after: str = "") -> list[D]:
    return [from_row(kind, row) for row in backend.current().table.partition(name, after, limit)]


def swap(old: D | None, new: D, *, patience: float = 0) -> D:
    """Replace `old` (None: nothing) with `new`, or raise `Changed`.

    It outlasts an outage of `patience` seconds. Losing a claim or an outcome would cost a run.
    """
    new, write = prepared(old, new, patience=patience)
    write()
    return new


def prepared(old: D | None, new: D, *, patience: float = 0) -> tuple[D, Callable[[], None]]:
    """`swap` in two halves: the document as it will be stored, and the call that stores it."""
    stack = backend.current()
    if isinstance(new, Record) and new.erased:
        new = cast(D, transitions.erased(new, clock.now()))
    if stack.retention != bounds.RETENTION and isinstance(new, Record):
        new = cast(D, new.retained_for(stack.retention))
    new, row = next_version(old, new)
    table = stack.table

    def write() -> None:
        try:
            patiently(lambda: table.put(row, old.etag if old else None), patience)
        except Conflict as conflict:
            if conflict.current is None:
                raise Changed(None) from None
            if conflict.current.etag != row.etag:  # else: our own write, whose answer was lost
                raise Changed(from_row(type(new), conflict.current)) from None

    return new, write


def change(
    current: D | None, edit: Callable[[D | None], D | None], *, patience: float = 0
) -> D | None:
    """Apply `edit` to `current`, or to whatever has replaced it. To write nothing, return it.

    An edit may meet its own result, if an answer was lost, and must then do no harm.
    """
    while True:
        edited = edit(current)
        if edited is None or edited is current:
            return current
        try:
            return swap(current, edited, patience=patience)
        except Changed as changed:
            current = changed.current


def update(job: Record, edit: Callable[[Record], Record], *, patience: float = 0) -> Record:
    """`change` for a record. One that has expired meanwhile counts as a tombstone."""
    latest = change(job, lambda current: current and edit(current), patience=patience)
    return latest or job.but(deleted=True, needs_cleanup=False)


def overwrite(documents: Sequence[D]) -> None:
    """Write without conditions, in bulk."""
    backend.current().table.put_many([next_version(None, new)[1] for new in documents])


def remove(old: D) -> bool:
    """Delete `old`, unless it has changed."""
    try:
        backend.current().table.delete(old.key(), old.etag)
    except Conflict as conflict:
        return conflict.current is None
    return True


def patiently(write: Callable[[], T], patience: float) -> T:
    """Try `write` again and again, for as many seconds as `patience`."""
    give_up, pause = clock.now() + clock.span(patience), 0.02
    while True:
        try:
            return write()
        except ServiceError:
            patience -= pause  # counted as well as timed, since a test's clock may be stopped
            if patience <= 0 or clock.now() + clock.span(pause) >= give_up:
                raise
            clock.back_off(pause)
            pause = min(2 * pause, 5)
