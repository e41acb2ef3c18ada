"""Which job an enqueue of a debounced key goes to."""

from dataclasses import dataclass
from typing import Any

from erelong.engine.enqueue.drafts import Draft, SharedKey
from erelong.features.order import places
from erelong.model.document import Document, Key
from erelong.model.record import Record
from erelong.model.states import WAITING, State
from erelong.store import ledger
from erelong.util import clock, ids


class Latest(Document, frozen=True, kw_only=True):
    """The newest job of a key. If this has expired, an enqueue only makes one run more."""

    name: str
    job_id: str
    since: int
    until: int

    def key(self) -> Key:
        return Key(f"debounce:{self.name}")

    def expires_at(self) -> int:
        return self.until

    def stored(self) -> dict[str, Any]:
        return {**super().stored(), "v": 2}


@dataclass(frozen=True)
class DebouncedKey(SharedKey):
    wait: int
    max_wait: int

    replaces = True

    def holder(self, draft: Draft) -> tuple[str, Record | None]:
        found: Record | None = None

        def take(latest: Latest | None) -> Latest:
            nonlocal found
            now = clock.now()
            if latest:
                found = ledger.record(latest.job_id)
                # With no record, its enqueue is under way or died. One id can make only one job.
                if _is_open(found) if found else now - latest.since < clock.DAY:
                    return latest
            found = None
            used = draft.known_id or (latest and latest.job_id == draft.record.id)
            job_id = ids.random() if used else draft.record.id
            until = now + self.max_wait + clock.DAY
            return Latest(name=self.name, job_id=job_id, since=now, until=until)

        key = Latest(name=self.name, job_id="", since=0, until=0).key()
        latest = ledger.change(ledger.get(Latest, key), take)
        return (latest.job_id if latest else draft.record.id), found

    def due_at(self, earlier: Record, new: Record) -> int:
        return min(new.available_at, earlier.enqueued_at + self.max_wait)


def _is_open(record: Record) -> bool:
    """Whether it can take other arguments: its next run is yet to start, and starts afresh."""
    if record.state not in WAITING:
        return False
    saved = record.progress or places.placed(record, None).extra  # its cursors, steps or children
    return not record.started_at or (record.state is State.RETRYING and not saved)
