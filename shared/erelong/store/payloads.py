"""A stored job's arguments."""

from typing import Any

from erelong.execution import secrets, stored_secrets
from erelong.execution.spec import Spec
from erelong.model.errors import InvalidJob, RecordNotFound, ServiceError
from erelong.model.record import Record
from erelong.store import backend


def read(record: Record) -> bytes:
    """As JSON, from the record or from S3."""
    return backend.current().blobs.get(record.blob) if record.blob else bytes(record.data)


def kept(record: Record) -> bytes:
    """Those that last with the record. Empty if they are too large for that, or are gone."""
    if record.blob and not record.keeps_blob:
        return b""
    try:
        return read(record)
    except ServiceError as error:
        # A consumer of format 1 removes them when the job ends. To one who may not list the
        # bucket, S3 calls a missing object forbidden.
        if record.finished_at and error.code in ("NoSuchKey", "AccessDenied"):
            return b""
        raise


def load(record: Record, spec: Spec, payload: bytes) -> Any:
    """The job object. This runs the user's locators and validators."""
    secrets.remember(stored_secrets.inherited(record))
    return spec.arguments.decode(payload, foreign=record.foreign)


def load_if_possible(record: Record, spec: Spec, payload: bytes | None = None) -> Any:
    """None if the arguments no longer fit the class, or name an object that is gone."""
    try:
        return load(record, spec, payload or read(record))
    except (InvalidJob, RecordNotFound):
        return None


def _for_masking(record: Record) -> bytes:
    try:
        return kept(record)
    except ServiceError:  # then everything is masked
        return b""


stored_secrets.fetch = _for_masking
