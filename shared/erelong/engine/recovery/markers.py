"""Markers sent through a queue, which tell a lost wake-up from one that waits its turn."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from erelong.engine import pauses
from erelong.model import messages
from erelong.model.document import Document, Entry, Key
from erelong.model.messages import Marker
from erelong.model.ports import Outgoing
from erelong.store import backend, ledger
from erelong.util import clock, threads

GRACE = 5 * clock.MINUTE  # SQS keeps order only roughly, and the index lags
_MOST_TENANTS = 200  # that are looked at in one tick
_PATIENCE = 15 * clock.MINUTE  # before another marker is sent. It doubles while none arrives
_MOST_PATIENCE = 6 * clock.HOUR


class QueueProgress(Document, frozen=True, kw_only=True):
    """How far a queue has been consumed. One tenant can overtake another, so each has its own."""

    queue: str
    tenant: str
    sent_at: int = 0
    unanswered: int = 0
    reached: int = 0  # when the latest marker to arrive was sent

    def key(self) -> Key:
        return Key(f"probe:{self.queue}", f"-{self.tenant}")

    def expires_at(self) -> int:
        return max(self.sent_at, self.reached) + 15 * clock.DAY


def overtaken(entries: Sequence[Entry]) -> list[Entry]:
    """The overdue jobs whose messages must be gone, since a later marker has come out.

    Tenants get markers only once their queue's own has passed their jobs. So a backlog gets one
    marker, however many tenants are in it.
    """
    lost = _overtaken(entries, lambda entry: "")
    tenanted = [entry for entry in lost if "tenant" in entry.summary]
    plain = [entry for entry in lost if "tenant" not in entry.summary]
    return plain + _overtaken(tenanted, lambda entry: entry.summary["tenant"])


def _overtaken(entries: Sequence[Entry], tenant: Callable[[Entry], str]) -> list[Entry]:
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.summary["queue"], tenant(entry)].append(entry)

    def passed(group: tuple[str, str]) -> list[Entry]:
        reached = consumed_until(*group, wanted=groups[group][-1].at + GRACE)
        return [entry for entry in groups[group] if entry.at + GRACE <= reached]

    return [
        entry for found in threads.each(passed, list(groups)[:_MOST_TENANTS]) for entry in found
    ]


def consumed_until(queue: str, tenant: str, wanted: int) -> int:
    """How far the queue is known to be consumed. Sends a marker if that is short of `wanted`."""
    empty = QueueProgress(queue=queue, tenant=tenant)
    stored = ledger.get(QueueProgress, empty.key())
    progress, now = stored or empty, clock.now()
    patience = min(_PATIENCE << min(progress.unanswered, 6) >> 1, _MOST_PATIENCE)
    if progress.reached < wanted and (
        not progress.unanswered or now - progress.sent_at >= patience
    ):
        try:
            ledger.swap(stored, progress.but(sent_at=now, unanswered=progress.unanswered + 1))
        except ledger.Changed:
            return progress.reached
        backend.current().queues.send(queue, [Outgoing(messages.marker(now, tenant), 0, tenant)])
    return progress.reached


def arrived(queue: str, marker: Marker) -> None:
    def reach(progress: QueueProgress | None) -> QueueProgress | None:
        if progress and progress.reached < marker.sent_at <= progress.sent_at:
            return progress.but(reached=marker.sent_at, unanswered=0)
        return progress

    ledger.change(
        ledger.get(QueueProgress, QueueProgress(queue=queue, tenant=marker.tenant).key()), reach
    )
    pauses.notice_consumption(queue, marker.sent_at)
