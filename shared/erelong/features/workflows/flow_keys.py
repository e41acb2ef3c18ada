"""Which chain or batch an idempotency key stands for.

The key holds for each job class in the flow. A later flow with the key is a repeat if an earlier
one has all its classes, is new if no earlier one has any of them, and is otherwise refused.

Each enqueue writes its records under new ids, and only then claims its key. So two enqueues never
mix their members, and one that stopped half-way is not in the next one's way.
"""

from collections.abc import Collection, Iterator

import msgspec

from erelong.engine.enqueue import idempotency
from erelong.features.workflows import batches, successors
from erelong.model.document import Document, Key
from erelong.model.errors import KeyReused
from erelong.store import ledger
from erelong.util import ids, threads

LONE_BATCH = "B"


class Flow(msgspec.Struct, frozen=True):
    flow_id: str
    shape: str  # `LONE_BATCH`, or a letter for each link of a chain: j for a job and b for a batch
    classes: tuple[str, ...]
    until: int  # when its key is forgotten at the latest

    def link_ids(self) -> list[str]:
        if self.shape == LONE_BATCH:
            return [self.flow_id]
        return [f"{self.flow_id}-{number}" for number in range(len(self.shape))]

    def entrances(self) -> list[str]:
        """For each link, the record whose release starts it."""
        links = zip(self.link_ids(), self.shape, strict=True)
        return [link if kind == "j" else batches.start_id(link) for link, kind in links]


class FlowKey(Document, frozen=True, kw_only=True):
    name: str  # a digest of the key
    flows: tuple[Flow, ...] = ()

    def key(self) -> Key:
        return Key(f"flows:{self.name}")

    def expires_at(self) -> int:
        return max(flow.until for flow in self.flows)


class OldFlowKey(Document, frozen=True, kw_only=True):
    """A key as format 1 stored it. It is read, and never written."""

    name: str
    flow_id: str
    shape: str
    members: tuple[str, ...] = ()
    until: int = 0

    def key(self) -> Key:
        return Key(f"flow:{self.name}")

    def expires_at(self) -> int:
        return self.until


def earlier(key: str, own: Flow, links: Collection[str], members: Collection[str]) -> Flow | None:
    """The flow that `own` repeats. `links` and `members` are the classes of each, sorted."""
    stored = ledger.get(FlowKey, FlowKey(name=key).key())
    return _repeated(own, [*(stored.flows if stored else ()), *_format_1(key, links, members)])


def claim(key: str, own: Flow) -> Flow | None:
    """Give the key to `own`, or return the flow that got it first."""
    repeated = None

    def add(stored: FlowKey | None) -> FlowKey | None:
        nonlocal repeated
        flows = stored.flows if stored else ()
        if own in flows or (repeated := _repeated(own, flows)):
            return stored
        others = [flow for flow in flows if not _overlap(own, flow)]
        return FlowKey(name=key, flows=(*others, own))

    ledger.change(None, add)
    return repeated


def _repeated(own: Flow, flows: Collection[Flow]) -> Flow | None:
    for flow in flows:
        if _overlap(own, flow) and _stands(flow):
            if new := sorted({*own.classes} - {*flow.classes}):
                shared = min({*own.classes} & {*flow.classes})
                raise KeyReused(
                    f"This idempotency_key was given to another flow that also had {shared}, but "
                    f"not {new[0]}. This one is neither a repeat nor unrelated. Give it a new key."
                )
            return flow
    return None


def _overlap(own: Flow, other: Flow) -> bool:
    return own.classes == other.classes or not {*own.classes}.isdisjoint(other.classes)


def _stands(flow: Flow) -> bool:
    """Starts it, in case its enqueue died after the claim, and keeps it from being withdrawn."""
    first_id = flow.entrances()[0]
    successors.resolve([first_id], release=True)
    if first := idempotency.adopt(ledger.record(first_id)):
        return not first.withdrawn
    # The first record has expired. The key holds while any other is left.
    return any(link and not link.withdrawn for link in threads.each(ledger.record, flow.link_ids()))


def _format_1(key: str, links: Collection[str], members: Collection[str]) -> Iterator[Flow]:
    """Its name held the links' classes. Batches of other members had names that led on from it."""
    name = ids.derived(key, *links)
    while old := ledger.get(OldFlowKey, Key(f"flow:{name}")):
        yield Flow(old.flow_id, old.shape, tuple(sorted({*links, *old.members})), old.until)
        name = ids.derived(name, min(members, default=""))
