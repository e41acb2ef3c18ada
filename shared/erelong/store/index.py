"""Paging through the ledger's lanes in time order, across their shards."""

import heapq
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from erelong.model import bounds
from erelong.model.document import SHARDS, Entry, Lane, position
from erelong.store import backend
from erelong.util import threads

FOREVER = 10**17 - 2

_NEVER_SWEPT = (Lane.SUCCEEDED, Lane.DISCARDED, Lane.CANCELLED, Lane.DEAD, Lane.BLOCKED)


class Page(NamedTuple):
    entries: list[Entry]
    cursor: str  # empty on the last page


def page(
    lanes: Sequence[Lane],
    size: int,
    *,
    since: int = 0,
    until: int = FOREVER,
    cursor: str = "",
    reverse: bool = False,
    swept_until: int = 0,
) -> Page:
    """About `size` entries or more, with none missing between the first and the last.

    A search gives `swept_until`, to find the jobs that are listed later than they are due: those
    that the sweeper woke, up to that time, and those whose wait has no end.
    """
    table = backend.current().table
    limit = 2 * size // SHARDS + 5

    def spans(lane: Lane) -> Iterator[tuple[int, int]]:
        last = until if lane in _NEVER_SWEPT else max(until, swept_until)
        yield since, last
        if swept_until and lane is Lane.SUSPENDED and last < FOREVER:
            yield max(since + bounds.MAX_WAIT, last + 1), min(until + bounds.MAX_WAIT, FOREVER)

    def read(part: tuple[Lane, int, tuple[int, int]]) -> list[Entry]:
        lane, number, (earliest, latest) = part
        low, high = position(min(earliest, FOREVER)), position(latest + 1)
        if cursor:
            low, high = (low, min(high, cursor)) if reverse else (max(low, cursor), high)
        return table.shard(lane.shard(number), low, high, limit, reverse) if low <= high else []

    parts = [(lane, n, span) for lane in lanes for span in spans(lane) for n in range(SHARDS)]
    found = threads.each(read, parts, 32)
    # Past the end of a shard that has more, the merged order would have gaps.
    ends = [entries[-1].position for entries in found if len(entries) == limit]
    end = (max if reverse else min)(ends, default="")
    entries = []
    for entry in heapq.merge(*found, key=lambda entry: entry.position, reverse=reverse):
        if entry.position != cursor:
            entries.append(entry)
        if entry.position == end:
            break
    return Page(entries, end)


def first(
    lanes: Sequence[Lane], most: int, *, since: int = 0, until: int = FOREVER, reverse: bool = True
) -> tuple[list[Entry], bool]:
    """Up to `most` entries, by default the latest, and whether there are more."""
    entries: list[Entry] = []
    cursor = ""
    while True:
        size = (most + 1 - len(entries)) * 6 // 10  # a large page is nearly twice its size
        found, cursor = page(lanes, size, since=since, until=until, cursor=cursor, reverse=reverse)
        entries += found
        if not cursor or len(entries) > most:
            return entries[:most], len(entries) > most
