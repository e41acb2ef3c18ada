"""Erasing all that has a tag."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from erelong.admin import tagged
from erelong.engine import erasure, extensions
from erelong.model import bounds, checks
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import backend, ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks

OUT_OF_REACH = (
    "Messages that are in a queue. A job's first one holds its arguments until it is received, "
    "or for 14 days at most. It will not run.",
    "The table's point-in-time backups, for 35 days, and any backup or export of your own.",
    "Logs, and alerts that have been sent.",
    "Jobs that lack the tag, even if they read an erased job's result, and jobs enqueued later.",
    "A schedule's key, for a day, and a tenant's name in the sweeper's notes, for 15 days.",
    "An S3 object whose writer crashed before it could record it, for about a day.",
)


@dataclass
class Erased:
    jobs: list[str] = field(default_factory=list)  # their ids
    running: list[str] = field(default_factory=list)  # those whose own code may not have ended
    schedules: list[str] = field(default_factory=list)  # their keys
    out_of_reach: tuple[str, ...] = OUT_OF_REACH  # where the data may still be


def erase(
    tag: str, *, dry_run: bool = False, progress: Callable[[int], object] = lambda count: None
) -> Erased:
    """If it raises, it can be called again."""
    tag, report = checks.text("A tag", tag, bounds.MAX_TAG_LENGTH), Erased()
    for feature in extensions.features:  # first, so that they make no more jobs
        report.schedules += feature.erase_schedules(tag, dry_run=dry_run)
    seen: set[str] = set()
    # A running job may have started others before it was stopped, so look a second time.
    for _ in range(1 if dry_run else 2):
        for records in _unseen(tag, seen):
            after = records if dry_run else _erased(records, tag)
            report.jobs += [record.id for record in after]
            report.running += [record.id for record in after if _may_be_running(record)]
            progress(len(records))
    backend.current().after_sending()
    return report


def _erased(records: list[Record], tag: str) -> list[Record]:
    after = threads.each(lambda record: erasure.erase(record, tag), records, 32)
    return [record for record in after if record.erased]


def _unseen(tag: str, seen: set[str]) -> Iterator[list[Record]]:
    """With the tombstones of deleted jobs, which still have their tags and tenant."""
    for part in tagged.parts(tag):
        job_ids = [place.job_id for place in reversed(part) if place.job_id not in seen]
        for some in chunks(job_ids, 500):
            records = filter(None, threads.each(ledger.record, some, 32))
            found = [record for record in records if tag in record.tags]
            seen.update(record.id for record in found)
            # A job that waits for others goes first, or their end would let it run.
            yield [record for record in found if record.waits_for]
            yield [record for record in found if not record.waits_for]


def _may_be_running(record: Record) -> bool:
    return record.state is State.RUNNING or record.lease_until > clock.now()
