"""An HTTP idempotency key belongs to the first request body that used it."""

from collections.abc import Sequence

from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.model.document import Document, Key
from erelong.model.errors import KeyReused
from erelong.store import backend, ledger
from erelong.util import clock, ids

_REUSED = "This Idempotency-Key was used with a different body. Use a new key for a new request."


class Request(Document, frozen=True, kw_only=True):
    name: str
    fingerprint: str
    until: int

    def key(self) -> Key:
        return Key(f"request:{self.name}")

    def expires_at(self) -> int:
        return self.until


def claim(key: str, fingerprint: str, drafts: Sequence[Draft]) -> list[Draft]:
    """Before anything is enqueued. It covers bodies that name other jobs, or more of them."""
    due = max((draft.record.available_at for draft in drafts), default=clock.now())
    until = due + backend.current().retention
    request = Request(name=ids.derived(key), fingerprint=fingerprint, until=until)
    first = ledger.change(ledger.get(Request, request.key()), lambda found: found or request)
    if first and first.fingerprint != fingerprint:
        raise KeyReused(_REUSED)
    return [draft.with_record(fingerprint=fingerprint) for draft in drafts]


def check(fingerprint: str, receipts: Sequence[Receipt]) -> None:
    """Afterwards, since a job that retried for long or died outlives its request's row."""
    keyed = (one.record for one in receipts if one.draft.known_id and not one.draft.key)
    if fingerprint and any(record.fingerprint not in ("", fingerprint) for record in keyed):
        raise KeyReused(_REUSED)
