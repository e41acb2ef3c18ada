"""Jobs in brief: one, a page of them, and how many there are."""

import re
from collections.abc import Sequence
from typing import Any

from erelong.admin import queries
from erelong.admin.queries import Filter
from erelong.engine import actions
from erelong.features.workflows import batches
from erelong.model.errors import InvalidJob, quoted, suggest
from erelong.model.record import GATE, Record
from erelong.model.states import WAITING, State
from erelong.store import index
from erelong.util import clock
from erelong.util.text import clip

Json = dict[str, Any]

_COUNTED = 1000
CURSOR = r"[A-Za-z0-9_.-]{0,120}"  # with dots for the index's #, so that a URL can hold it as it is


def timestamp(moment: int) -> str | None:
    return clock.to_datetime(moment).isoformat().replace("+00:00", "Z") if moment else None


def summary(record: Record) -> Json:
    last = record.errors[-1] if record.errors else None
    return {
        "id": record.id,
        "job": record.job,
        "queue": record.queue,
        "state": record.state.value,
        "attempts": record.attempts,
        "max_attempts": record.max_attempts,
        "enqueued_at": timestamp(record.enqueued_at),
        "available_at": timestamp(
            record.due_at if record.state in WAITING else record.available_at
        ),
        "started_at": timestamp(record.started_at),
        "finished_at": timestamp(record.finished_at),
        "error": last and {"type": last.type, "message": clip(last.message, 200)},
        "note": _note(record),
        "tags": list(record.tags),
        "tenant": record.tenant or None,
        "actions": [action.value for action in actions.Action if not action.refusal(record)],
    }


def listing(wanted: Filter, size: int = 50, cursor: str = "") -> Json:
    """A page that has a `cursor` may be short, or empty: there is more to look through."""
    if not re.fullmatch(CURSOR, cursor):
        raise InvalidJob(f"cursor must be the one that the last page gave, not {quoted(cursor)}.")
    records, following = queries.page(wanted, size, cursor.replace(".", "#"))
    # A batch is listed once, by the gate that has its id.
    listed = [summary(record) for record in records if record.id != batches.start_id(record.batch)]
    return {"jobs": listed, "cursor": following.replace("#", ".") or None}


def hint(wanted: Filter, states: Sequence[State | None]) -> str:
    """For a filter that matched nothing: a name like one of its own, among the latest jobs."""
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
    """`capped` says that there are more than `count`."""
    entries, capped = index.first(queries.lanes(state), most)
    return {"count": len(entries), "capped": capped}


def _note(record: Record) -> str | None:
    """What the state alone does not say."""
    waiting = record.state in WAITING
    notes = {
        "outcome unknown": record.state is State.DEAD and record.outcome_unknown,
        "will not be retried": record.state is State.RUNNING and record.cancelling,
        "waits for its jobs": waiting and record.job == GATE,
        "waits for another job": waiting and record.held,
        "waits for a concurrency slot": waiting and record.parked,
        "booked under a rate limit": waiting and record.booked,
        "waits for its class to be deployed": waiting and record.unknown_since,
    }
    return next((note for note, applies in notes.items() if applies), None)
