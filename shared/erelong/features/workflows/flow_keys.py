"""Which chain or batch an idempotency key stands for.

Each enqueue writes its records under new ids, and only then claims its key. So two enqueues never
mix their members, however they differ, and one that stopped half-way is not in the next one's way.
"""

from erelong.engine.enqueue import idempotency
from erelong.features.workflows import batches, successors
from erelong.model.document import Document, Key
from erelong.model.record import Record
from erelong.store import ledger
from erelong.util import ids, threads

LONE_BATCH = "B"


class Flow(Document, frozen=True, kw_only=True):
    name: str  # a digest of the key
    flow_id: str
    shape: str  # `LONE_BATCH`, or a letter for each link of a chain: j for a job and b for a batch
    members: tuple[str, ...] = ()  # the classes in its batches
    until: int = 0

    def key(self) -> Key:
        return Key(f"flow:{self.name}")

    def expires_at(self) -> int:
        return self.until

    def link_ids(self) -> list[str]:
        if self.shape == LONE_BATCH:
            return [self.flow_id]
        return [f"{self.flow_id}-{number}" for number in range(len(self.shape))]

    def entrances(self) -> list[str]:
        """For each link, the record whose release starts it."""
        links = zip(self.link_ids(), self.shape, strict=True)
        return [link if kind == "j" else batches.start_id(link) for link, kind in links]


def earlier(own: Flow, *, claim: bool) -> Flow | None:
    """The flow that has `own`'s key. If there is none, `claim` gives the key to `own`."""
    found = None if claim else ledger.get(Flow, own.key())
    while True:
        if found and found.members and own.members and set(own.members).isdisjoint(found.members):
            # As a job's key holds for its class, a batch of other classes has a key of its own.
            return earlier(own.but(name=ids.derived(own.name, own.members[0])), claim=claim)
        if found and _stands(found):
            return found
        if not claim:
            return None
        try:
            ledger.swap(found, own)
            return None
        except ledger.Changed as changed:
            found = changed.current


def _stands(flow: Flow) -> bool:
    """Starts it, in case its enqueue died after the claim, and keeps it from being withdrawn."""
    first_id = flow.entrances()[0]
    successors.resolve([first_id], release=True)
    if first := idempotency.adopt(ledger.record(first_id)):
        return not first.withdrawn
    # The first record has expired. The key holds while a later link is under way, or remembered.
    return any(map(_was_reached, threads.each(ledger.record, flow.link_ids())))


def _was_reached(link: Record | None) -> bool:
    return link is not None and not link.withdrawn and (not link.held or link.finished_at > 0)
