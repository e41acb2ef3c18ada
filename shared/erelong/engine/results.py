"""What a job returned. A large result goes to S3, and is removed with the job's record."""

from typing import Any

import msgspec

from erelong.engine import attachments
from erelong.execution.fields.codec import Mismatch, Unsupported
from erelong.execution.spec import Spec
from erelong.model import bounds
from erelong.model.document import Key
from erelong.model.errors import JobNotFound, ResultNotKept, ServiceError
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
    return Done(NO_RESULT, blob, pair=outcome.pair)


def read(record: Record, *, typed: bool = False) -> bytes:
    """The result as plain JSON or, if `typed`, as the JSON that its type is loaded from."""
    data = _stored(record)
    if record.result_pair and not record.deleted:
        return bytes(msgspec.json.decode(data, type=list[msgspec.Raw])[typed])
    return data


def _stored(record: Record) -> bytes:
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


def typed(record: Record, spec: Spec | None) -> Any:
    """A succeeded job's result, of the type that its class declares. With no class, plain JSON."""
    if record.result_error:
        raise ResultNotKept(f"The job {record.id} has no result. {record.result_error}")
    if spec is None:
        return load(record)
    try:
        return spec.returns.load(read(record, typed=True))
    except (Mismatch, Unsupported) as error:
        problem = f"result{error.path}: {error.problem}" if isinstance(error, Mismatch) else error
        raise ResultNotKept(
            f"The job {record.id} succeeded, but its result cannot be loaded by the return "
            f"annotation of {spec.cls.__name__} ({problem}). status().result has it as plain JSON."
        ) from None
