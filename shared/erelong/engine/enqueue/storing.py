"""Writing new records, after what they point to: their arguments in S3, and the features' rows."""

from collections.abc import Sequence

from erelong.engine import extensions
from erelong.engine.enqueue import idempotency, large_arguments
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.model.document import next_version
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.store import backend
from erelong.util import threads


def store(todo: Sequence[Receipt]) -> None:
    """Fills in each receipt. No message is sent."""
    threads.each(_store_keyed, [receipt for receipt in todo if receipt.draft.may_match])
    fresh = [receipt for receipt in todo if not receipt.draft.may_match]
    rows = []
    for receipt in fresh:
        large_arguments.place(receipt)
        receipt.record, row = next_version(None, receipt.record)
        rows.append(row)
    try:
        _attach(fresh)
        # No condition is needed: the ids are new, and no message is sent until this has returned.
        backend.current().table.put_many(rows)
    except ServiceError as error:
        for receipt in fresh:
            receipt.error = error


def store_one(draft: Draft) -> Record:
    """For a caller that wakes the job itself."""
    store([receipt := Receipt(draft, draft.record)])
    if receipt.error:
        raise receipt.error
    return receipt.record


def _store_keyed(receipt: Receipt) -> None:
    def attach() -> None:
        large_arguments.place(receipt)
        _attach([receipt])

    try:
        idempotency.store(receipt, attach)
    except ServiceError as error:
        receipt.error = error


def _attach(todo: Sequence[Receipt]) -> None:
    for receipt in todo:
        receipt.written = True
    large_arguments.upload(todo)
    records = [receipt.record for receipt in todo]
    for feature in extensions.features:
        feature.before_storing(records)
