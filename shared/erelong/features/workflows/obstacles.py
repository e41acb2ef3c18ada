"""What keeps a held job of a chain or a batch from running."""

from bisect import bisect_left

from erelong.features.workflows import batches
from erelong.features.workflows.links import GATE, HELD, Links
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger


def awaited_link(record: Record) -> str | None:
    """The earliest link of a held job's chain that has not succeeded."""
    link = Links.of(record).batch_id or record.id
    chain, _, number = link.rpartition("-")
    if not (record.waits_for == HELD and chain):
        return None

    def unfinished(index: int) -> bool:
        earlier = ledger.record(f"{chain}-{index}")
        return earlier is not None and earlier.state is not State.SUCCEEDED

    first = bisect_left(range(int(number)), True, key=unfinished)
    return f"{chain}-{first}" if first < int(number) else None


def dead_obstacle(record: Record) -> Record | None:
    """An earlier link, or a batch's member, that must be redriven before this job can go on."""
    if record.waits_for != HELD:
        return None
    batch = Links.of(record).batch
    needs_members = record.id in (batch, batches.success_id(batch))
    awaited = ledger.record(awaited_link(record) or (batch if needs_members else ""))
    if awaited and awaited.job == GATE:
        size = Links.of(awaited).size
        dead = batches.dead_members(batches.lowest_nodes(awaited.id, size), size)
        # A member that has been redriven is counted as dead until it ends again.
        return next(filter(_is_dead, map(ledger.record, dead)), None)
    return awaited if _is_dead(awaited) else None


def _is_dead(record: Record | None) -> bool:
    return record is not None and record.state is State.DEAD
