"""What a job returned. A large result goes to S3, and is removed with the job's record."""

from typing import Any

import msgspec

from erelong.engine import attachments
from erelong.model import bounds
from erelong.model.document import Key
from erelong.model.errors import JobNotFound, ServiceError
from erelong.model.outcomes import Done, Outcome
from erelong.model.record import NO_RESULT, Record
from erelong.store import backend, ledger
from erelong.util import clock, ids


class LargeResult(attachments.Attachment, frozen=True, kw_only=True):
    prefix = "result"

    blob: str

    def key(self) -> Key:
        return Key(f"result:{self.blob}")

    def is_part_of(self, record: Record) -> bool:
        return record.result_blob == self.blob

    def discard(self) -> None:
        backend.current().blobs.delete(self.blob)
        super().discard()


def offloaded(job_id: str, outcome: Outcome) -> Outcome:
    """The outcome, with a large result moved to S3. The work is done, so it outlasts an outage."""
    if not isinstance(outcome, Done) or len(outcome.result) <= bounds.INLINE_RESULT_BYTES:
        return outcome
    blob, data = f"arguments/results/{ids.random()}", bytes(outcome.result)
    note = LargeResult(job_id=job_id, blob=blob, check_at=clock.now() + attachments.FIRST_CHECK)
    ledger.patiently(lambda: ledger.overwrite([note]), ledger.PATIENT)
    ledger.patiently(lambda: backend.current().blobs.put(blob, data), ledger.PATIENT)
    return Done(NO_RESULT, blob)


def read(record: Record) -> bytes:
    """The result as JSON, from the record or from S3."""
    if record.deleted or not record.result_blob:
        return bytes(record.result)
    try:
        return backend.current().blobs.get(record.result_blob)
    except ServiceError as error:
        if record.expires_at() and record.expires_at() <= clock.now():  # DynamoDB deletes late
            raise JobNotFound(f"The job {record.id} has expired.") from error
        raise


def load(record: Record) -> Any:
    return msgspec.json.decode(read(record))
