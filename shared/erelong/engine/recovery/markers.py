"""Markers sent through a queue, which tell a lost wake-up from one that waits its turn."""

from erelong.engine import pauses
from erelong.model import messages
from erelong.model.document import Document, Key
from erelong.model.messages import Marker
from erelong.model.ports import Outgoing
from erelong.store import backend, ledger
from erelong.util import clock

_PATIENCE = 15 * clock.MINUTE  # before another marker is sent. It doubles while none arrives
_MOST_PATIENCE = 6 * clock.HOUR


class Probe(Document, frozen=True, kw_only=True):
    """Fair queues let one tenant overtake another, so each tenant has its own."""

    queue: str
    tenant: str
    sent_at: int = 0
    unanswered: int = 0
    reached: int = 0  # when the latest marker to arrive was sent

    def key(self) -> Key:
        return Key(f"probe:{self.queue}", f"-{self.tenant}")

    def expires_at(self) -> int:
        return max(self.sent_at, self.reached) + 15 * clock.DAY


def consumed_until(queue: str, tenant: str, wanted: int) -> int:
    """How far the queue is known to be consumed. Sends a marker if that is short of `wanted`."""
    empty = Probe(queue=queue, tenant=tenant)
    stored = ledger.get(Probe, empty.key())
    probe, now = stored or empty, clock.now()
    patience = min(_PATIENCE << min(probe.unanswered, 6) >> 1, _MOST_PATIENCE)
    if probe.reached < wanted and (not probe.unanswered or now - probe.sent_at >= patience):
        try:
            ledger.swap(stored, probe.but(sent_at=now, unanswered=probe.unanswered + 1))
        except ledger.Changed:
            return probe.reached
        backend.current().queues.send(queue, [Outgoing(messages.marker(now, tenant), 0, tenant)])
    return probe.reached


def arrived(queue: str, marker: Marker) -> None:
    def reach(probe: Probe | None) -> Probe | None:
        if probe and probe.reached < marker.sent_at <= probe.sent_at:
            return probe.but(reached=marker.sent_at, unanswered=0)
        return probe

    ledger.change(ledger.get(Probe, Probe(queue=queue, tenant=marker.tenant).key()), reach)
    pauses.notice_consumption(queue, marker.sent_at)
