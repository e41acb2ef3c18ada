"""An HTTP idempotency key belongs to the first request body that used it."""

from collections.abc import Sequence

from erelong.engine.enqueue.drafts import Draft
from erelong.model import bounds
from erelong.model.document import Document, Key
from erelong.model.errors import KeyReused
from erelong.store import ledger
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


def claim(key: str, fingerprint: str, drafts: Sequence[Draft]) -> None:
    """Before anything is enqueued. It covers bodies that name other jobs, or more of them."""
    due = max((draft.record.available_at for draft in drafts), default=clock.now())
    request = Request(name=ids.derived(key), fingerprint=fingerprint, until=due + bounds.RETENTION)
    first = ledger.change(ledger.get(Request, request.key()), lambda found: found or request)
    if first and first.fingerprint != fingerprint:
        raise KeyReused(_REUSED)
    for draft in drafts:
        draft.record = draft.record.but(fingerprint=fingerprint)


def check(fingerprint: str, drafts: Sequence[Draft]) -> None:
    """Afterwards, since a job that retried for long or died outlives its request's row."""
    if fingerprint and any(
        d.record.fingerprint not in ("", fingerprint) for d in drafts if d.known_id
    ):
        raise KeyReused(_REUSED)
