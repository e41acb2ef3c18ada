"""Erasing all that has a tag."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from erelong.admin import fallout, tagged
from erelong.admin.fallout import AlsoCancelled, Fallout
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
    "A schedule's key, in the erelong.FireSchedules jobs that enqueued its ticks: for the "
    "retention period or, if such a job is dead, until you delete it.",
    "A tenant's name in the sweeper's notes, for 15 days.",
    "A tenant's name in a long wait that release 0.1.0 began, until 90 days after it ends.",
    "An S3 object whose writer crashed before it could record it, for about a day.",
    "A debounced job's replaced arguments, if S3 refused to delete them, for about the retention "
    "period.",
)


@dataclass
class Erased:
    also_cancelled: AlsoCancelled  # the jobs without the tag that end too, counted beforehand
    jobs: list[str] = field(default_factory=list)  # their ids
    running: list[str] = field(default_factory=list)  # those whose own code may not have ended
    schedules: list[str] = field(default_factory=list)  # their keys
    out_of_reach: tuple[str, ...] = OUT_OF_REACH  # where the data may still be


def erase(
    tag: str,
    progress: Callable[[int], object] = lambda count: None,
    previewed: Erased | None = None,
) -> Erased:
    """If it raises, it can be called again."""
    tag, seen = _checked(tag), set[str]()
    also = (previewed or _count(tag, lambda count: None)).also_cancelled
    # The schedules go first, so that they make no more jobs.
    report = Erased(also, schedules=_schedules(tag, dry_run=False))
    # A running job may have started others before it was stopped, so look a second time.
    for _ in range(2):
        for records in _unseen(tag, seen):
            after = threads.each(lambda record: erasure.erase(record, tag), records, 32)
            _add(report, [record for record in after if record.erased])
            progress(len(records))
    backend.current().after_sending()
    return report


def preview(tag: str, progress: Callable[[int], object]) -> Erased:
    """What `erase` would report."""
    report = _count(tag := _checked(tag), progress)
    report.schedules = _schedules(tag, dry_run=True)
    return report


def _count(tag: str, progress: Callable[[int], object]) -> Erased:
    chosen = list[Record]()
    for records in _unseen(tag, set()):
        chosen += map(fallout.without_data, records)
        progress(len(records))
    report = Erased(Fallout(chosen).of([record.id for record in chosen]))
    _add(report, chosen)
    return report


def _checked(tag: str) -> str:
    return checks.text("A tag", tag, bounds.MAX_TAG_LENGTH)


def _schedules(tag: str, *, dry_run: bool) -> list[str]:
    return [key for one in extensions.features for key in one.erase_schedules(tag, dry_run=dry_run)]


def _add(report: Erased, records: list[Record]) -> None:
    report.jobs += [record.id for record in records]
    report.running += [record.id for record in records if _may_be_running(record)]


def _unseen(tag: str, seen: set[str]) -> Iterator[list[Record]]:
    """With the tombstones of deleted jobs, which have their tags until their clean-up."""
    for part, _ in tagged.parts(tag):
        job_ids = [place.job_id for place in reversed(part) if place.job_id not in seen]
        for some in chunks(job_ids, 500):
            found = [record for record in ledger.records(some) if tag in record.tags]
            seen.update(record.id for record in found)
            # A job that waits for others goes first, or their end would let it run.
            yield [record for record in found if record.waits_for]
            yield [record for record in found if not record.waits_for]


def _may_be_running(record: Record) -> bool:
    return record.state is State.RUNNING or record.lease_until > clock.now()
