"""Acting on many stored jobs at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from erelong.admin import bulk, erasing, queries
from erelong.admin.erasing import Erased
from erelong.admin.queries import Filter
from erelong.admin.views import Status
from erelong.engine import actions
from erelong.features.steps import mailbox
from erelong.handle import Handle
from erelong.job import Job
from erelong.model import bounds, checks
from erelong.model.errors import InvalidJob, MailboxFull, quoted
from erelong.model.record import Record
from erelong.model.states import FINISHED
from erelong.tasks import Task, class_of
from erelong.util import clock, threads


@dataclass
class Redriven:
    redriven: list[str]
    failed: list[str]
    skipped: list[str]  # matched a filter, but must be named by id
    reasons: dict[str, str]  # why each failed or was skipped


def redrive(
    *ids: str | Handle,
    job: str | type[Job] | Task[..., Any, Any] | None = None,
    error: str | type[BaseException] | None = None,
    since: datetime | timedelta | None = None,
    all: bool = False,  # noqa: A002
) -> Redriven:
    """Put dead jobs back with fresh attempts.

    `error` is the type of the last error, and `since` bounds when they died. A job whose outcome is
    unknown is taken only by id.
    """
    if not (ids or job or error or since is not None or all is True):
        raise InvalidJob("Say which jobs to redrive: give ids, job=, error=, since= or all=True.")
    job_ids = [one.id if isinstance(one, Handle) else one for one in ids]
    for job_id in job_ids:
        if not isinstance(job_id, str):
            raise InvalidJob(f"An id is a string, not {quoted(job_id)}. Unpack a list: *ids.")
    start = 0
    if isinstance(since, timedelta):
        start = clock.now() - checks.wait("since", since)
    elif since is not None:
        start = checks.moment("since", since)
    wanted = Filter(
        job=class_of(job)._spec.name if isinstance(job, type | Task) else job,
        error=error.__name__ if isinstance(error, type) else error,
        since=max(start, 0),
    )
    report = bulk.apply(actions.Action.REDRIVE, job_ids, wanted)
    failed, skipped = report["failed"], report["skipped"]
    return Redriven(report["done"], list(failed), list(skipped), failed | skipped)


def tagged(tag: str) -> Iterator[Status]:
    """The jobs that were enqueued with `tag`, in any state, newest first."""
    pages = queries.pages(Filter(tag=checks.text("A tag", tag, bounds.MAX_TAG_LENGTH)))
    return (status for records in pages for status in threads.each(Status.of, records))


def cancel_tagged(tag: str) -> list[str]:
    """Cancel the jobs with `tag`. Returns the ids of those that this stopped before they ran."""
    stopped = []
    for records in queries.pages(Filter(tag=checks.text("A tag", tag, bounds.MAX_TAG_LENGTH))):
        after = threads.each(actions.cancel, [r for r in records if r.state not in FINISHED])
        stopped += [record.id for record in after if record.stopped(clock.now())]
    return stopped


def erase(*, tag: str) -> Erased:
    """Erase the jobs and schedules with `tag`, in every state. If it raises, call it again.

    Those that wait never run, and nothing more is stored of those that are running.
    """
    return erasing.erase(tag)


def signal_tagged(
    tag: str, name: str, value: object = None, *, idempotency_key: str | None = None
) -> list[str]:
    """Signal the jobs with `tag` that have not ended. Returns their ids.

    If a job's mailbox is full, the others get the signal before `MailboxFull` is raised.
    """
    return send_to_tagged(tag, mailbox.Outgoing.of(name, value, idempotency_key))


def send_to_tagged(tag: str, signal: mailbox.Outgoing) -> list[str]:
    refusals: list[MailboxFull] = []

    def send(record: Record) -> str:
        try:
            return record.id if mailbox.send(record, signal) else ""
        except MailboxFull as refusal:
            refusals.append(refusal)
            return ""

    pages = queries.pages(Filter(tag=checks.text("A tag", tag, bounds.MAX_TAG_LENGTH)))
    sent = [job_id for records in pages for job_id in threads.each(send, records) if job_id]
    for refusal in refusals:
        raise refusal
    return sent
