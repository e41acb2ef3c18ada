"""Listing and counting jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from erelong.admin import queries, reasons
from erelong.admin.queries import Filter
from erelong.admin.views import Summary, as_json
from erelong.execution import tenants
from erelong.features import tags
from erelong.features.workflows import batches
from erelong.features.workflows.links import Links
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.model.states import State
from erelong.store import index
from erelong.util import clock

Json = dict[str, Any]

_COUNTED = 1000
CURSOR = r"[A-Za-z0-9_.-]{0,280}"  # dots replace the index's #, which a URL would have to escape


def timestamp(moment: int) -> str | None:
    return clock.to_datetime(moment).isoformat().replace("+00:00", "Z") if moment else None


@dataclass(frozen=True, slots=True)
class Page:
    """A page that has a `cursor` may be short, or empty: there is more to look through."""

    jobs: list[Summary]
    cursor: str | None
    hint: str | None = None  # if nothing matches: a similar name that would


def listing(wanted: Filter, size: int = 50, cursor: str = "") -> Json:
    """One `Page` of the jobs that match."""
    if not re.fullmatch(CURSOR, cursor):
        raise InvalidJob(f"cursor must be the one that the last page gave, not {quoted(cursor)}.")
    records, following = queries.page(wanted, size, cursor.replace(".", "#"))
    # A batch is listed once, by the gate that has its id.
    listed = [record for record in records if record.id != batches.start_id(Links.of(record).batch)]
    summaries = [Summary(**fields) for fields in reasons.explained(listed)]
    near = "" if records or cursor else hint(wanted, [wanted.state])
    return as_json(Page(summaries, following.replace("#", ".") or None, near.strip() or None))


def hint(wanted: Filter, states: Sequence[State | None]) -> str:
    """When a filter matches nothing, suggest a similar name from among the latest jobs."""
    if wanted.tag and not tags.in_use(wanted.tag):
        spellings = {wanted.tag.strip(), wanted.tag.strip().lower()} - {wanted.tag, ""}
        if near := suggest(wanted.tag, filter(tags.in_use, spellings)):
            return near
    given = {name: getattr(wanted, name) for name in ("job", "queue", "error", "tenant")}
    if not any(given.values()):
        return ""
    searched = [lane for state in states for lane in queries.lanes(state)]
    entries = index.first(searched, _COUNTED)[0] or index.first(queries.lanes(None), _COUNTED)[0]
    for name, value in given.items():
        alone = Filter()._replace(**{name: value})
        if value and not any(alone.admits(entry.summary) for entry in entries):
            seen = {entry.summary.get(name, "") for entry in entries}
            if near := suggest(value, map(tenants.decoded, seen) if name == "tenant" else seen):
                return near
    return ""


def count(state: State, most: int = _COUNTED) -> Json:
    """Count the jobs in a state, up to `most`. `capped` is true if there are more."""
    entries, capped = index.first(queries.lanes(state), most)
    return {"count": len(entries), "capped": capped}
