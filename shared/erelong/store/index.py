"""Paging through the ledger's lanes in time order, across their shards."""

import heapq
import itertools
from collections.abc import Sequence
from typing import NamedTuple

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

    A job that the sweeper woke is listed under a later time, so its lanes go on to `swept_until`.
    """
    table = backend.current().table
    limit = 2 * size // SHARDS + 5

    def read(shard: tuple[Lane, int]) -> list[Entry]:
        lane, number = shard
        last = until if lane in _NEVER_SWEPT else max(until, swept_until)
        low, high = position(since), position(last + 1)
        if cursor:
            low, high = (low, min(high, cursor)) if reverse else (max(low, cursor), high)
        return table.shard(lane.shard(number), low, high, limit, reverse) if low <= high else []

    found = threads.each(read, itertools.product(lanes, range(SHARDS)), 32)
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
