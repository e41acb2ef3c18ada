"""Arguments in S3. The job's clean-up removes them, or the sweeper if no job came of them."""

from collections.abc import Sequence
from typing import Self

from erelong.engine import attachments
from erelong.engine.enqueue.drafts import Draft
from erelong.model.document import Key
from erelong.model.record import Record
from erelong.store import backend, ledger
from erelong.util import clock, threads


class LargeArguments(attachments.Attachment, frozen=True, kw_only=True):
    prefix = "arguments"

    blob: str
    checked_at: int = 0

    def key(self) -> Key:
        return Key(f"arguments:{self.blob}")

    def expires_at(self) -> int:
        return self.checked_at

    def is_part_of(self, record: Record) -> bool:
        return record.blob == self.blob

    def lasting_until(self, moment: int) -> Self:
        """The job has them, so this row is needed no longer."""
        return self.but(check_at=0, checked_at=clock.now())

    def discard(self) -> None:
        backend.current().blobs.delete(self.blob)
        super().discard()


def upload(drafts: Sequence[Draft]) -> None:
    large = [draft for draft in drafts if draft.blob]
    if large:
        check_at = clock.now() + attachments.FIRST_CHECK
        records = (draft.record for draft in large)
        ledger.overwrite(
            [LargeArguments(job_id=r.id, blob=r.blob, check_at=check_at) for r in records]
        )
        blobs = backend.current().blobs
        threads.each(lambda draft: blobs.put(draft.record.blob, draft.blob), large)
