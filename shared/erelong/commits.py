"""Jobs that wait for a database commit: checked when they are given, and enqueued afterwards."""

from collections.abc import Iterable, Sequence

from erelong import enqueueing
from erelong.engine.enqueue import drafts
from erelong.engine.enqueue.drafts import Draft
from erelong.handle import Handle
from erelong.job import Job


def prepare(jobs: Iterable[Job]) -> list[Draft]:
    """Raises whatever `enqueue` would before it writes, while the caller can still roll back."""
    prepared = [drafts.draft(job) for job in jobs]
    drafts.check_queues(prepared)
    for draft in prepared:
        draft.handle = Handle(draft.record.id)
    return prepared


def handles(prepared: Sequence[Draft]) -> list[Handle]:
    return [draft.handle for draft in prepared]


def send(prepared: Sequence[Draft]) -> None:
    """A delay counts from now, as it would had `enqueue` been called after the commit."""
    for draft in prepared:
        now = drafts.compose(draft.record.job, b"", dict(draft.job._options)).record
        draft.record = draft.record.but(
            state=now.state,
            enqueued_at=now.enqueued_at,
            scheduled_for=now.scheduled_for,
            available_at=now.available_at,
        )
    try:
        enqueueing.enqueue_drafts(prepared)
    finally:
        for draft in prepared:  # a unique job may have matched an earlier one
            draft.handle.id = draft.record.id
            draft.handle.created = draft.written and draft.created and not draft.error
