"""How jobs join a line, and how they leave it before they have finished."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import msgspec

from erelong.engine import blocking
from erelong.features.order import front, lines, places
from erelong.features.order.places import KeyPlace
from erelong.model.record import Record
from erelong.store import ledger

_MOST_TRACED = 500  # records read, one by one, in search of the jobs listed before a late one


def by_line(records: Iterable[Record]) -> dict[str, list[Record]]:
    """Those that have a ticket, in the order given."""
    found = defaultdict(list)
    for record in records:
        if (place := places.place_of(record)) and place.token:
            found[place.line].append(record)
    return found


def join(name: str, records: Sequence[Record], *, again: bool = False) -> None:
    """Append stored jobs. `again` says that some may be in the line already."""
    line = lines.get(name)
    listed = {ticket for _, ticket in lines.tickets(line, line.head)} if line and again else set()
    if new := [ticket for ticket in map(places.ticket_of, records) if ticket not in listed]:
        lines.append(line, name, new)


def join_late(name: str, records: Sequence[Record]) -> None:
    """Append jobs that their enqueue left out of the line, each after those listed before it."""
    line = lines.get(name)
    listed = {ticket for _, ticket in lines.tickets(line, line.head)} if line else set()
    at_hand, reads = {record.id: record for record in records}, 0
    seen: set[str] = set()
    new: list[str] = []
    record: Record | None
    for record in records:
        traced = []
        while record and record.id not in seen and places.ticket_of(record) not in listed:
            seen.add(record.id)
            if name in by_line([record]) and places.holds(record, places.ticket_of(record)):
                traced.append(places.ticket_of(record))
            before = places.id_before(record)
            record = at_hand.get(before)
            if before and not record and reads < _MOST_TRACED:
                record, reads = ledger.record(before), reads + 1
        new += reversed(traced)
    if new:
        lines.append(line, name, new)


def moved(record: Record, place: KeyPlace | None, position: int = 0) -> Record:
    """The record with `place`. It keeps its ticket if its line is the same."""
    old = places.place_of(record)
    if place and old and old.token and old.line == place.line:
        return places.placed(
            record, msgspec.structs.replace(place, token=old.token, since=old.since)
        )
    return places.placed(record, place and place.with_token(position))


def move(record: Record, place: KeyPlace | None) -> Record:
    """Store the job's new place, and join that line. Raises `ledger.Changed` if it is stale."""
    after = ledger.swap(record, moved(record, place))
    if places.ticket_of(after) != places.ticket_of(record):
        for name in by_line([after]):
            join(name, [after])
        for name in by_line([record]):
            front.advance(name)
    return after


def skip(dead: Record) -> Record:
    """Take a dead job out of its line, unless it has been redriven. It stays dead."""

    def out(latest: Record) -> Record:
        same = (latest.state, latest.redriven_at) == (dead.state, dead.redriven_at)
        return places.placed(latest, None) if same and places.place_of(latest) else latest

    for name in by_line([dead]):
        lines.watch(name)  # in case this process dies before it has moved the line on
    after = ledger.update(dead, out)
    for name in by_line([dead]):
        front.advance(name)
    return after


def free(records: Sequence[Record]) -> None:
    """Wake jobs that wait their turn, so that the consumer decides anew where they belong."""
    blocking.unblock([one for one in records if places.waits_its_turn(one)], front.unblocked)
