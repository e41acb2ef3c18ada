"""Writing new records, after what they point to: their blobs and their tags."""

from collections.abc import Sequence

from erelong.engine.enqueue import idempotency
from erelong.engine.enqueue.drafts import Draft
from erelong.features import tags
from erelong.model.document import next_version
from erelong.model.errors import ServiceError
from erelong.store import backend
from erelong.util import threads


def store(drafts: Sequence[Draft]) -> None:
    threads.each(_store_keyed, [draft for draft in drafts if draft.known_id or draft.unique])
    fresh = [draft for draft in drafts if not (draft.known_id or draft.unique)]
    rows = []
    for draft in fresh:
        draft.record, row = next_version(None, draft.record)
        rows.append(row)
    try:
        _attach(fresh)
        # No condition is needed: the ids are new, and no message is sent until this has returned.
        backend.current().table.put_many(rows)
    except ServiceError as error:
        for draft in fresh:
            draft.error = error


def _store_keyed(draft: Draft) -> None:
    try:
        idempotency.store(draft, lambda: _attach([draft]))
    except ServiceError as error:
        draft.error = error


def _attach(drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        draft.written = True
    blobs = backend.current().blobs
    large = [draft for draft in drafts if draft.blob]
    threads.each(lambda draft: blobs.put(draft.record.blob, draft.blob), large)
    tags.write([draft.record for draft in drafts])
