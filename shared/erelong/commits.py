"""Jobs that wait for a database commit: checked when they are given, and enqueued afterwards."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from erelong import enqueueing
from erelong.engine.enqueue import drafts
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.handle import Handle
from erelong.job import Job


class Pending(NamedTuple):
    draft: Draft
    handle: Handle  # given out at once, and brought up to date by `send`


def prepare(jobs: Iterable[Job]) -> list[Pending]:
    """Raises whatever `enqueue` would before it writes, while the caller can still roll back."""
    checked = [drafts.draft(job) for job in jobs]
    drafts.check_queues(checked)
    return [Pending(draft, Handle(draft.record.id)) for draft in checked]


def handles(prepared: Sequence[Pending]) -> list[Handle]:
    return [pending.handle for pending in prepared]


def send(prepared: Sequence[Pending]) -> None:
    """A delay counts from now, as it would had `enqueue` been called after the commit."""
    receipts: list[Receipt] = []
    try:
        enqueueing.enqueue_drafts([_from_now(one.draft) for one in prepared], receipts=receipts)
    finally:
        for handle, receipt in zip(handles(prepared), receipts, strict=False):
            # A unique job may have matched an earlier one.
            handle.id, handle.created = receipt.record.id, receipt.created and not receipt.error


def _from_now(draft: Draft) -> Draft:
    fresh = drafts.compose(draft.record.job, b"", dict(draft.job._options)).record
    return draft.with_record(
        state=fresh.state,
        enqueued_at=fresh.enqueued_at,
        scheduled_for=fresh.scheduled_for,
        available_at=fresh.available_at,
    )
