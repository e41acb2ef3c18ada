"""Ordered keys that a dead job holds up."""

from dataclasses import dataclass

from erelong.admin import queries
from erelong.admin.jobs import Json
from erelong.admin.views import Summary, as_json, masked_fields
from erelong.engine.actions import WrongState
from erelong.features.order import front, joining, places
from erelong.model.document import Entry, Lane
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import backend, index
from erelong.util import threads


@dataclass(frozen=True, slots=True)
class HeldKey:
    """A key is known by its dead job, since its value is an argument and may be sensitive."""

    job: Summary
    behind: int
    exact: bool  # if not, `behind` is the most that there can be


def keys(most: int = 100) -> Json:
    """Up to `most` of them in `keys`, longest line first. `more` says that there are others."""
    entries, more = index.first([Lane.HELD_KEYS], most, reverse=False)
    found = sorted(filter(None, threads.each(_held, entries, 4)), key=lambda key: -key.behind)
    return {"keys": [as_json(key) for key in found], "more": more}


def skip(job_id: str) -> None:
    """Let the jobs behind a dead one go on. It stays dead, and a redrive puts it at the back."""
    record = queries.find(job_id.strip())
    if record.state is State.DEAD and not places.ticket_of(record):
        raise WrongState("It holds up no other job.")
    if record.state is State.DEAD:
        record = joining.skip(record)
        backend.current().after_sending()
    if record.state is not State.DEAD:
        raise WrongState(f"It is {record.state}, and only a dead job can be skipped.")


def first_ahead(record: Record) -> str | None:
    """The id of the job at the front of the line that this one waits in."""
    for name in joining.by_line([record] if places.waits_its_turn(record) else []):
        for _, first in front.read(name).jobs[:1]:
            return None if first.id == record.id else first.id
    return None


def _held(entry: Entry) -> HeldKey | None:
    found = front.read(entry.key.partition.removeprefix("order:"))
    if not found.jobs or found.jobs[0].record.state is not State.DEAD:
        return None
    return HeldKey(Summary(**masked_fields(found.jobs[0].record)), *front.count_behind(found))
