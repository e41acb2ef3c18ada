"""A batch at work: its gates, and counting its members.

The batch `B` is these records, all held at first: the members `B-0`, `B-1` and so on; the callbacks
`B-success` and `B-complete`; the gate `B-start`, whose success releases the members; and the gate
`B`, which succeeds when they all have, and releases a chain's next link.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from erelong.engine import wakeups
from erelong.engine.dependents import EndedWith
from erelong.features.workflows import successors, tallies
from erelong.features.workflows.links import Links, is_held
from erelong.features.workflows.tallies import Place, Standing, Tally
from erelong.features.workflows.tallies import member_id as member_id
from erelong.model.record import Record
from erelong.model.states import FINISHED, State
from erelong.store import backend, coalescing, ledger
from erelong.util import clock, threads

_PAGE = 500  # members for each message, so that no invocation runs out of time


class Progress(NamedTuple):
    total: int
    succeeded: int
    dead: int  # died, and has not succeeded since
    stopped: int  # cancelled, discarded or deleted
    pending: int


def start_id(batch: str) -> str:
    return f"{batch}-start"


def success_id(batch: str) -> str:
    return f"{batch}-success"


def complete_id(batch: str) -> str:
    return f"{batch}-complete"


def is_start(record: Record) -> bool:
    return record.id == start_id(Links.of(record).batch)


def needing_success(gate: Record) -> list[str]:
    return list(filter(None, [success_id(gate.id), Links.of(gate).next_job]))


def pass_gate(gate: Record) -> bool:
    """Release or cancel the next page of members. Returns whether that was the last."""
    links = Links.of(gate)
    batch, opens = links.batch, gate.id == start_id(links.batch)
    release = opens and gate.state is State.SUCCEEDED
    if not release and gate.state is not State.CANCELLED:
        return True
    end = min(links.fan_out_cursor + _PAGE, links.size)
    if release:
        # Once the gate is changed, an enqueue that fails can no longer withdraw the batch.
        if not gate.adopted and ledger.update(gate, _adopted).deleted:
            return False
        page = tallies.by_node(range(links.fan_out_cursor, end), links.size)
        successors.resolve([member_id(batch, n) for n in page], release=True)
    else:
        _cancel_page(gate, links.fan_out_cursor)
    if end < links.size:
        wakeups.send([ledger.update(gate, lambda latest: _fanned_out(latest, end))])
        return False
    if opens and not links.size:
        standing = Standing(succeeded=release, stopped=not release, final=True)
        _conclude(batch, 0, standing, begun=release)
    elif release and _state(batch) is State.DISCARDED:  # its members were all stopped beforehand
        successors.resolve([complete_id(batch)], release=True)
    return True


def stop(gate: Record, stop_at: int | None) -> None:
    """Cancel the members at once, since the gate's own message queues behind theirs."""
    for first in range(0, Links.of(gate).size or 1, _PAGE):
        if stop_at is None or clock.now() < stop_at:
            _cancel_page(gate, first)


def count(member: Record) -> None:
    """Count a member that has finished or died."""
    position = Links.of(member).member
    assert position
    batch, size = position.batch, position.size
    finished, succeeded = member.state in FINISHED, member.state is State.SUCCEEDED
    standing: Standing | None = Standing(succeeded, finished and not succeeded, finished)
    place = Place(0, position.index, size)
    trim_at = (
        member.finished_at + backend.current().retention if finished and position.awaited else 0
    )
    while standing and (place.level == 0 or place.width > 1):
        node = _tally(batch, place, standing, trim_at)
        if place.level == 0 and node.stopped & ~node.succeeded == place.bit:  # the node's first
            _give_up(batch)
        standing, place, trim_at = node.standing(place.all_bits), place.parent, 0
    if standing:
        _conclude(batch, size, standing, begun=not is_held(member))


def lowest_nodes(batch: str, size: int) -> list[Tally]:
    """The tallies that count the members themselves."""
    keys = next(tallies.levels(batch, size), [])
    return list(filter(None, threads.each(lambda key: ledger.get(Tally, key), keys, 32)))


def progress(nodes: Sequence[Tally], size: int) -> Progress:
    ended = sum(node.ended.bit_count() for node in nodes)
    succeeded = sum(node.succeeded.bit_count() for node in nodes)
    stopped = sum(node.stopped.bit_count() for node in nodes)
    return Progress(size, succeeded, ended - succeeded - stopped, stopped, size - ended)


def dead_members(nodes: Sequence[Tally], size: int) -> Iterator[str]:
    for node in nodes:
        dead, width = node.ended & ~node.final, Place(0, 0, size).parent.width
        bits = (bit for bit in range(dead.bit_length()) if dead >> bit & 1)
        yield from (member_id(node.batch, bit * width + node.number) for bit in bits)


def _tally(batch: str, place: Place, standing: Standing, trim_at: int) -> Tally:
    """The node just after this count. Of members that share a write, only the last completes it."""
    counted = empty = Tally(batch=batch, level=place.parent.level, number=place.parent.number)

    def edit(node: Tally | None) -> Tally:
        nonlocal counted
        counted = (node or empty).counting(place.bit, standing)
        if trim_at and counted is not node:
            counted = counted.trimming_by(trim_at, place.parent.width)
        return counted

    coalescing.change(Tally, empty.key(), edit, only_grows=True)
    return counted


def _give_up(batch: str) -> None:
    """Cancel what needs the batch to succeed now, since its other members may take days."""
    if (gate := ledger.record(batch)) and not gate.finished_at:
        successors.resolve(needing_success(gate), release=False, cause=_stopped_member(batch))


def _stopped_member(batch: str) -> EndedWith:
    return EndedWith(ended_because=f"a job of the batch {batch} was cancelled or discarded")


def _conclude(batch: str, size: int, standing: Standing, *, begun: bool) -> None:
    """Releasing a job that is no longer held does nothing, so each callback runs once."""
    if standing.succeeded or standing.stopped:
        # The gate's one write decides between success and a cancel.
        cause, done = _stopped_member(batch), standing.succeeded
        successors.resolve([batch], release=done, cause=cause, otherwise=State.DISCARDED)
        succeeded = _state(batch) is State.SUCCEEDED
        successors.resolve([success_id(batch)], release=succeeded, cause=cause)
    if begun or _state(start_id(batch)) is State.SUCCEEDED:  # or else `pass_gate` will, in its turn
        successors.resolve([complete_id(batch)], release=True)
    if standing.final:
        keys = [key for level in tallies.levels(batch, size) for key in level]
        threads.each(lambda key: ledger.change(ledger.get(Tally, key), _closed), keys, 32)


def _closed(node: Tally | None) -> Tally | None:
    return node.but(closed_at=clock.now()) if node and not node.closed_at else node


def _fanned_out(gate: Record, end: int) -> Record:
    links = Links.of(gate)
    return replace(links, fan_out_cursor=max(links.fan_out_cursor, end)).on(gate)


def _adopted(gate: Record) -> Record:
    return gate if gate.deleted else gate.but(adopted=True)


def _state(job_id: str) -> State | None:
    record = ledger.record(job_id)
    return record.state if record else None


def _cancel_page(gate: Record, first: int) -> None:
    batch, size = Links.of(gate).batch, Links.of(gate).size
    cause = EndedWith.from_end_of(gate, "the batch")
    if not first:  # before any member is counted
        successors.resolve([start_id(batch), success_id(batch)], release=False, cause=cause)
        if _state(start_id(batch)) is State.CANCELLED:  # it never began, so it never completes
            successors.resolve([complete_id(batch)], release=False, cause=cause)
    page = [member_id(batch, index) for index in range(first, min(first + _PAGE, size))]
    stopped = filter(None, threads.each(lambda job_id: _cancel(job_id, cause), page, 32))
    wakeups.send([record for record in stopped if record.needs_cleanup])


def _cancel(job_id: str, cause: EndedWith) -> Record | None:
    record = ledger.record(job_id)
    return record and ledger.update(record, cause.cancelled)
