"""A stored job's arguments."""

from typing import Any

from erelong.execution import secrets, stored_secrets
from erelong.execution.spec import Spec
from erelong.model.errors import InvalidJob, RecordNotFound
from erelong.model.record import Record
from erelong.store import backend


def read(record: Record) -> bytes:
    """As JSON, from the record or from S3."""
    return backend.current().blobs.get(record.blob) if record.blob else bytes(record.data)


def load(record: Record, spec: Spec, payload: bytes) -> Any:
    """The job object. This runs the user's locators and validators."""
    secrets.remember(stored_secrets.inherited(record))
    job = spec.arguments.decode(payload, foreign=record.foreign)
    secrets.remember_job(job)  # with its dicts' keys, which in JSON look like fields' names
    return job


def load_if_possible(record: Record, spec: Spec, payload: bytes | None = None) -> Any:
    """None if the arguments no longer fit the class, or name an object that is gone."""
    try:
        return load(record, spec, payload or read(record))
    except (InvalidJob, RecordNotFound):
        return None
