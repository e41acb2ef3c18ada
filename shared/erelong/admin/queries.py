"""Finding jobs. The library, the CLI, the dashboard and the HTTP API all ask here."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from erelong.admin import tagged
from erelong.execution import registry, tenants
from erelong.model.document import Key, Lane
from erelong.model.errors import JobNotFound, quoted
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import index, ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks

_LANES = {state: [Lane(state)] for state in State}
_LANES[State.SCHEDULED].extend((Lane.BLOCKED, Lane.BLOCKED_UNTIL, Lane.SUSPENDED))
_LANES[State.QUEUED].append(Lane.BLOCKED_DUE)
_LANES[State.DEAD].append(Lane.UNREPORTED)
_SOONEST_FIRST = (State.SCHEDULED, State.QUEUED, State.RETRYING)
_SWEPT_AHEAD = clock.DAY  # the sweeper's longest pause
_ROUNDS = 5  # pages of the index, or parts of a tag, that one call reads at most
_FEW = 5000  # records that one call reads at most, in search of a tag's jobs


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
        tenant = summary.get("tenant")
        if self.tenant and tenant not in tenants.stored_forms(self.tenant, summary["job"]):
            return False
        wanted = {"queue": self.queue, "error": self.error}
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
    """Waiting jobs come soonest first, a tag's newest first, and others latest first."""
    if wanted.tag is not None:
        return _tagged_page(wanted.tag, wanted, size, cursor)
    narrow = wanted.job or wanted.queue or wanted.error or wanted.tenant
    job_ids = []
    for _ in range(_ROUNDS):
        entries, cursor = index.page(
            _searched(wanted.state),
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
    if wanted.tag is not None:
        for part, _ in tagged.parts(wanted.tag, wanted.state):
            yield from (_load([one.job_id for one in some], wanted) for some in chunks(part, 500))
        return
    cursor = ""
    while True:
        records, cursor = page(wanted, 500, cursor)
        yield records
        if not cursor:
            return


def _searched(state: State | None) -> list[Lane]:
    # A cancelled job's clean-up waits for a consumer, which a paused queue does not have.
    return lanes(state) + ([Lane.CLEANUP] if state in (None, State.CANCELLED) else [])


def _tagged_page(tag: str, wanted: Filter, size: int, cursor: str) -> Page:
    unread = ""  # the cursor of the first part that has not been read

    def within_reach() -> Iterator[tagged.TagPosition]:
        nonlocal unread
        for part in islice(tagged.parts(tag, wanted.state, cursor), _ROUNDS):
            unread = part.cursor
            yield from part.places

    places = within_reach()
    found: list[tuple[Record, tagged.TagPosition]] = []
    narrowed = False
    read, step = 0, size + 1  # one more than the page, to learn whether it is the last
    while some := {place.job_id: place for place in islice(places, step)}:
        found += [(record, some[record.id]) for record in _load(list(some), wanted)]
        read, step = read + len(some), max(step, min(2 * step, 500))
        if len(found) > size:
            return Page([record for record, _ in found[:size]], str(found[size - 1][1]))
        if read >= _FEW:
            return Page([record for record, _ in found], str(list(some.values())[-1]))
        if read >= _FEW // 5 and not narrowed:  # matches are rare, so the index may be quicker
            places, narrowed = _listed(places, wanted), True
    return Page([record for record, _ in found], unread)


def _listed(places: Iterator[tagged.TagPosition], wanted: Filter) -> Iterator[tagged.TagPosition]:
    """Those that the index says match, unless it has too many jobs in that state to read."""
    searched = [*lanes(wanted.state), Lane.CLEANUP]
    entries, more = index.first(searched, 2 * _FEW, since=wanted.since)
    job_ids = {entry.key.partition for entry in entries if wanted.admits(entry.summary)}
    return places if more else (place for place in places if place.job_id in job_ids)


def _load(job_ids: Sequence[str], wanted: Filter) -> list[Record]:
    """The index may lag, so the records have the last word."""
    keys = map(Key, dict.fromkeys(job_ids))
    records = threads.each(lambda key: ledger.get_if_readable(Record, key), keys, 32)
    return [record for record in records if record and wanted.matches(record)]
