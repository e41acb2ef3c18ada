"""A record that is kept long for its result loses its arguments at the usual time."""

from erelong.engine import attachments
from erelong.execution import stored_secrets
from erelong.model import bounds
from erelong.model.document import Key
from erelong.model.record import NO_DATA, Record
from erelong.store import backend, ledger
from erelong.util import clock


class Trim(attachments.Attachment, frozen=True, kw_only=True):
    prefix = "trim"

    def key(self) -> Key:
        return Key(f"trim:{self.job_id}")

    def check(self) -> None:
        if record := ledger.record(self.job_id):
            _trim(record)
        self.discard()


def plan(record: Record) -> None:
    """Call it in the job's clean-up, once the record says how long it lasts."""
    if _needs_it(record):
        ledger.overwrite([Trim(job_id=record.id, check_at=_usual_end(record))])


def trim_if_due(record: Record) -> int:
    """For a feature that has one row for many records. Returns when to call again, or zero."""
    if record.needs_cleanup:  # which has yet to say how long it lasts
        return max(_usual_end(record), clock.now() + attachments.FIRST_CHECK)
    if _needs_it(record):
        if clock.now() < _usual_end(record):
            return _usual_end(record)
        _trim(record)
    return 0


def is_done(record: Record) -> bool:
    return _is_kept_long(record) and not _needs_it(record) and _usual_end(record) <= clock.now()


def _is_kept_long(record: Record) -> bool:
    return record.kept_for >= bounds.LONG_RETENTION and record.kept_for > _usual_time()


def _needs_it(record: Record) -> bool:
    held = record.data != NO_DATA or record.keeps_blob or bool(record.context)
    return held and _is_kept_long(record)


def _usual_time() -> int:
    return backend.current().retention


def _usual_end(record: Record) -> int:
    return record.finished_at + _usual_time()


def _trim(record: Record) -> None:
    # The object goes first, since a second try finds it only through the record.
    if record.keeps_blob and _is_kept_long(record):
        backend.current().blobs.delete(record.blob)
    ledger.update(record, _trimmed)


def _trimmed(record: Record) -> Record:
    if not _needs_it(record):
        return record
    # Its secrets can no longer be looked for in its result, so all of that is masked.
    secret = (stored_secrets.READ_SECRETS,) if stored_secrets.names(record) != () else ()
    return record.but(data=NO_DATA, blob="", context={}, sensitive=(*record.sensitive, *secret))
