"""Jobs that end because another does, as the rest of a chain does when a link is cancelled."""

from collections.abc import Iterator

import msgspec

from erelong.engine import extensions
from erelong.model import transitions
from erelong.model.record import Extension, Record
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks

_AT_ONCE = 256


class Cause(Extension, frozen=True):
    """Why a job was ended along with another, in words that can follow its state."""

    ended_because: str = msgspec.field(default="", name="_because")

    @classmethod
    def from_end_of(cls, record: Record, relation: str) -> "Cause":
        """`relation` is what `record` is to the other job. The first cause is passed on."""
        own = cls.of(record)
        how = "deleted" if record.deleted else "cancelled" if record.cancelling else record.state
        return own if own.ended_because else cls(ended_because=f"{relation} {record.id} was {how}")

    def given_to(self, before: Record, after: Record) -> Record:
        """`after`, with this cause if the job has just been ended or told not to retry."""
        ended = (after.state, after.cancelling) != (before.state, before.cancelling)
        return self.on(after) if ended and self.ended_because else after

    def cancelled(self, record: Record) -> Record:
        return self.given_to(record, transitions.cancelled(record, clock.now()))


def cause(record: Record) -> str:
    """Empty unless the job was ended along with another."""
    never_ran = record.state is State.DISCARDED and record.blocked
    return Cause.of(record).ended_because if never_ran or record.state is State.CANCELLED else ""


def walk(record: Record, seen: set[str]) -> Iterator[Record]:
    """The jobs that would end with this one, however far removed. They are added to `seen`."""
    generation = [record]
    while generation:
        named = threads.each(_direct, generation, 32)
        job_ids = [
            one for one in dict.fromkeys(one for ids in named for one in ids) if one not in seen
        ]
        seen.update(job_ids)
        generation = []
        for chunk in chunks(job_ids, _AT_ONCE):
            records = threads.each(ledger.record, chunk, 32)
            unended = [one for one in records if one and not one.finished_at]
            generation += unended
            yield from unended


def _direct(record: Record) -> list[str]:
    return [job_id for feature in extensions.features for job_id in feature.dependents(record)]
