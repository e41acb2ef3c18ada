"""Finding jobs. The library, the CLI, the dashboard and the HTTP API all ask here."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from erelong.execution import registry
from erelong.features import tags
from erelong.model.document import Key, Lane
from erelong.model.errors import JobNotFound, quoted
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import index, ledger
from erelong.util import clock, threads

_LANES = {state: [Lane(state)] for state in State}
_LANES[State.SCHEDULED].extend((Lane.BLOCKED, Lane.BLOCKED_UNTIL))
_LANES[State.QUEUED].append(Lane.BLOCKED_DUE)
_LANES[State.DEAD].append(Lane.UNREPORTED)
_SOONEST_FIRST = (State.SCHEDULED, State.QUEUED, State.RETRYING)
_SWEPT_AHEAD = clock.DAY  # the sweeper's longest pause
_ROUNDS = 5  # index pages that one call reads at most


class Filter(NamedTuple):
    """`since` and `until` bound the time that a job ended or, if it has not, is next due."""

    state: State | None = None
    job: str | None = None
    queue: str | None = None
    error: str | None = None  # the type of the latest error
    tag: str | None = None
    since: int = 0
    until: int = index.FOREVER
    tenant: str | None = None

    def admits(self, summary: Mapping[str, str]) -> bool:
        spec = registry.find(self.job or "")
        if self.job and summary["job"] not in ((spec.name, *spec.aliases) if spec else (self.job,)):
            return False
        wanted = {"queue": self.queue, "error": self.error, "tenant": self.tenant}
        return all(value in (None, summary.get(name)) for name, value in wanted.items())

    def matches(self, record: Record) -> bool:
        return (
            not record.deleted
            and self.state in (None, record.state)
            and self.tag in (None, *record.tags)
            and self.admits(record.summary())
            and self.since <= (record.finished_at or record.due_at) <= self.until
        )


class Page(NamedTuple):
    records: list[Record]
    cursor: str  # empty on the last page. A page with a cursor may be short, or empty


def find(job_id: str) -> Record:
    record = ledger.record(job_id)
    if record is None or record.deleted:
        hint = "Give its whole id. Finished jobs are kept for 15 days by default."
        raise JobNotFound(f"There is no job {quoted(job_id)}. {hint}")
    return record


def lanes(state: State | None) -> list[Lane]:
    return _LANES[state] if state else [lane for lanes in _LANES.values() for lane in lanes]


def page(wanted: Filter, size: int = 50, cursor: str = "") -> Page:
    """Waiting jobs come soonest first, a tag's by id, and others latest first."""
    if wanted.tag is not None:
        job_ids, cursor = tags.page(wanted.tag, size, cursor)
        return Page(_load(job_ids, wanted), cursor)
    narrow = wanted.job or wanted.queue or wanted.error or wanted.tenant
    # A cancelled job's clean-up waits for a consumer, which a paused queue does not have.
    closing = [Lane.CLEANUP] if wanted.state in (None, State.CANCELLED) else []
    job_ids = []
    for _ in range(_ROUNDS):
        entries, cursor = index.page(
            lanes(wanted.state) + closing,
            max(size, 1000) if narrow else size,
            since=wanted.since,
            until=wanted.until,
            swept_until=clock.now() + _SWEPT_AHEAD,
            cursor=cursor,
            reverse=wanted.state not in _SOONEST_FIRST,
        )
        for entry in entries:
            if wanted.admits(entry.summary):
                job_ids.append(entry.key.partition)
                if len(job_ids) == size:
                    more = cursor or entry is not entries[-1]
                    return Page(_load(job_ids, wanted), entry.position if more else "")
        if not cursor:
            break
    return Page(_load(job_ids, wanted), cursor)


def pages(wanted: Filter) -> Iterator[list[Record]]:
    cursor = ""
    while True:
        records, cursor = page(wanted, 500, cursor)
        yield records
        if not cursor:
            return


def _load(job_ids: Sequence[str], wanted: Filter) -> list[Record]:
    """The index may lag, so the records have the last word."""
    keys = map(Key, dict.fromkeys(job_ids))
    records = threads.each(lambda key: ledger.get_if_readable(Record, key), keys, 32)
    return [record for record in records if record and wanted.matches(record)]
