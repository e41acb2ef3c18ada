"""Jobs that end because another does, as the rest of a chain does when a link is cancelled."""

from collections.abc import Iterator, Sequence

import msgspec

from erelong.engine import extensions
from erelong.model import transitions
from erelong.model.record import Extension, Record
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks

_AT_ONCE = 256


class EndedWith(Extension, frozen=True):
    """Why a job was ended along with another, in words that can follow its state."""

    ended_because: str = msgspec.field(default="", name="_because")

    @classmethod
    def from_end_of(cls, record: Record, relation: str) -> "EndedWith":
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
    return (
        EndedWith.of(record).ended_because if never_ran or record.state is State.CANCELLED else ""
    )


def walk(records: Sequence[Record], seen: set[str]) -> Iterator[tuple[str, Record]]:
    """The jobs that would end with these, however far removed. They are added to `seen`.

    Each comes after the id of the one of `records` that it would end with.
    """
    generation = [(record.id, record) for record in records]
    while generation:
        named = threads.each(_direct, [record for _, record in generation], 32)
        ends_with: dict[str, str] = {}
        for (chosen, _), job_ids in zip(generation, named, strict=True):
            ends_with.update((job_id, chosen) for job_id in job_ids if job_id not in seen)
            seen.update(job_ids)
        generation = []
        for chunk in chunks(list(ends_with), _AT_ONCE):
            unended = (one for one in ledger.records(chunk) if not one.finished_at)
            found = [(ends_with[one.id], one) for one in unended]
            generation += found
            yield from found


def _direct(record: Record) -> list[str]:
    return [job_id for feature in extensions.features for job_id in feature.dependents(record)]
