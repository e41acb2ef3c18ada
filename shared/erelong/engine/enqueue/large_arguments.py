"""Arguments that go to S3, since every write of a record is billed for all that it holds."""

from collections.abc import Sequence

from erelong.engine import objects
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.model import bounds
from erelong.model.record import KEPT_OBJECTS, LARGE_OBJECTS, NO_DATA
from erelong.store import backend


def go_to_s3(draft: Draft) -> bool:
    """Under the first template an app could not read them back, so there they stay if they fit."""
    costly = len(draft.record.data) > bounds.CHEAP_ARGUMENT_BYTES
    return bool(draft.blob) or (costly and backend.current().template > 1)


def place(receipt: Receipt) -> None:
    """Name the object in the record, whose id must be final."""
    if go_to_s3(receipt.draft):
        key = objects.new_key(
            LARGE_OBJECTS if receipt.draft.blob else KEPT_OBJECTS, receipt.record.id
        )
        receipt.record = receipt.record.but(data=NO_DATA, blob=key)


def upload(placed: Sequence[Receipt]) -> None:
    objects.put(
        (one.record.blob, one.draft.blob or bytes(one.draft.record.data))
        for one in placed
        if one.record.blob
    )
