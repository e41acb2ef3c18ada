"""Listing and counting jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from erelong.admin import queries
from erelong.admin.queries import Filter
from erelong.admin.views import Summary, as_json, masked_fields
from erelong.features.workflows import batches
from erelong.features.workflows.links import Links
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.model.states import State
from erelong.store import index
from erelong.util import clock

Json = dict[str, Any]

_COUNTED = 1000
CURSOR = r"[A-Za-z0-9_.-]{0,120}"  # dots replace the index's #, which a URL would have to escape


def timestamp(moment: int) -> str | None:
    return clock.to_datetime(moment).isoformat().replace("+00:00", "Z") if moment else None


@dataclass(frozen=True, slots=True)
class Page:
    """A page that has a `cursor` may be short, or empty: there is more to look through."""

    jobs: list[Summary]
    cursor: str | None


def listing(wanted: Filter, size: int = 50, cursor: str = "") -> Json:
    """One `Page` of the jobs that match."""
    if not re.fullmatch(CURSOR, cursor):
        raise InvalidJob(f"cursor must be the one that the last page gave, not {quoted(cursor)}.")
    records, following = queries.page(wanted, size, cursor.replace(".", "#"))
    # A batch is listed once, by the gate that has its id.
    listed = [record for record in records if record.id != batches.start_id(Links.of(record).batch)]
    summaries = [Summary(**masked_fields(record)) for record in listed]
    return as_json(Page(summaries, following.replace("#", ".") or None))


def hint(wanted: Filter, states: Sequence[State | None]) -> str:
    """When a filter matches nothing, suggest a similar name from among the latest jobs."""
    names = [name for name in ("job", "queue", "error", "tenant") if getattr(wanted, name)]
    if not names:
        return ""
    entries = index.first([lane for one in states for lane in queries.lanes(one)], _COUNTED)[0]
    for name in names:
        given, seen = getattr(wanted, name), {entry.summary.get(name, "") for entry in entries}
        if given not in seen and (near := suggest(given, seen)):
            return near
    return ""


def count(state: State, most: int = _COUNTED) -> Json:
    """Count the jobs in a state, up to `most`. `capped` is true if there are more."""
    entries, capped = index.first(queries.lanes(state), most)
    return {"count": len(entries), "capped": capped}
