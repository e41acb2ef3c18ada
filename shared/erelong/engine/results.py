"""What a job returned. A large result goes to S3, and is removed with the job's record."""

import contextlib
from typing import Any

import msgspec

from erelong.engine import extensions, objects
from erelong.execution import secrets, stored_secrets
from erelong.execution.current import running_job
from erelong.execution.fields.codec import Mismatch, Unsupported
from erelong.execution.masking import Mask
from erelong.execution.spec import Spec
from erelong.model import bounds
from erelong.model.errors import JobNotFound, ResultNotKept, ServiceError
from erelong.model.outcomes import Done, Outcome
from erelong.model.record import KEPT_OBJECTS, NO_RESULT, Record
from erelong.store import backend, ledger
from erelong.util import clock


def offloaded(job_id: str, outcome: Outcome) -> Outcome:
    """The outcome, with a large result moved to S3. The work is done, so it outlasts an outage."""
    # Under the first template an app could not read it back, so there it stays if it fits.
    readable = backend.current().template > 1
    most = bounds.CHEAP_RESULT_BYTES if readable else bounds.INLINE_RESULT_BYTES
    if not isinstance(outcome, Done) or len(outcome.result) <= most:
        return outcome
    with contextlib.suppress(ServiceError):  # then an erased job's clean-up removes the object
        if (record := ledger.record(job_id)) and record.erased:
            return Done(NO_RESULT)
    blob, data = objects.new_key(KEPT_OBJECTS, job_id), bytes(outcome.result)
    ledger.patiently(lambda: objects.put([(blob, data)]), ledger.PATIENT)
    return Done(NO_RESULT, blob, pair=outcome.pair)


def read(record: Record, *, typed: bool = False) -> bytes:
    """The result as plain JSON or, if `typed`, as the JSON that its type is loaded from."""
    data = _stored(record)
    forms = (
        msgspec.json.decode(data, type=list[msgspec.Raw]) if record.result_pair else [data, data]
    )
    _pass_on_secrets(record, bytes(forms[0]))
    return bytes(forms[typed])


def _pass_on_secrets(record: Record, result: bytes) -> None:
    """A job that reads another's result, as a batch's callback does, may raise it or return it."""
    reader = running_job.get()
    if reader is None or reader.id == record.id:
        return
    unknown = any(feature.has_secrets(record) for feature in extensions.features)
    whole = unknown or stored_secrets.has_secret_result(record)
    mask = Mask(None) if whole else stored_secrets.mask(record)
    if mask.secrets == () or mask.json(value := msgspec.json.decode(result)) == value:
        return
    secrets.remember([value] if mask.secrets is None else list(mask.secrets))

    def noted(latest: Record) -> Record:
        return stored_secrets.noting(latest, stored_secrets.READ_SECRETS)

    if reader.record:
        reader.record = ledger.update(reader.record, noted, patience=ledger.PATIENT)


def _stored(record: Record) -> bytes:
    if record.deleted or record.erased or not record.result_blob:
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
