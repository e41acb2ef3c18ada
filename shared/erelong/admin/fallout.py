"""What else ends when jobs are cancelled or deleted: it is counted, and put into words."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import msgspec

from erelong.engine import actions, dependents
from erelong.features.steps.children import Family
from erelong.features.workflows.links import GATE
from erelong.model.record import NO_DATA, NO_RESULT, Record
from erelong.model.states import FINISHED, State
from erelong.store import ledger

_NAMED = 5  # classes in one sentence


@dataclass(frozen=True, slots=True)
class AlsoCancelled:
    """The other jobs of a chain, a batch or a parent."""

    count: int
    by_class: dict[str, int]
    running: Annotated[int, msgspec.Meta(description="Of the count. They are not retried")]
    if_it_fails: Annotated[int, msgspec.Meta(description="More, that wait for a running job")]
    failing_parents: Annotated[int, msgspec.Meta(description="That lose a child, and may die")]
    released_keys: Annotated[int, msgspec.Meta(description="Ordered keys that then go on")]
    capped: Annotated[bool, msgspec.Meta(description="There are more than were counted")]

    def sentences(self, *, past: bool) -> list[str]:
        least, said = "at least " * self.capped, []
        if self.count:
            others = f"{least}{counted(self.count, 'other job')}: {classes(self.by_class)}."
            said.append(f"This also {'cancelled' if past else 'cancels'} {others}")
        if self.running:
            said.append(f"Of those, {still_running(self.running)}")
        if self.if_it_fails:
            others = f"{least}{counted(self.if_it_fails, 'other job')}"
            said.append(f"A running job that does not succeed takes up to {others} with it.")
        if self.failing_parents:
            parents = counted(self.failing_parents, "parent job")
            said.append(f"{parents} will get JobFailed for a child, and die unless it is caught.")
        if self.released_keys:
            keys = counted(self.released_keys, "ordered key")
            said.append(f"The later jobs of {keys} will run without waiting any longer.")
        return said


class _Other(NamedTuple):
    job: str
    running: bool
    certain: bool


class Fallout:
    """Reads the jobs that depend on each chosen one, up to `most` in all."""

    def __init__(self, chosen: Sequence[Record], most: int = 20_000) -> None:
        self._by_chosen: dict[str, list[_Other]] = {}
        self._seen, self._left = set[str](), most
        # What is sure to end is counted as such, though it may wait for a running job too.
        unended = [record for record in chosen if record.state not in FINISHED]
        self._seen.update(record.id for record in unended)
        self._parents = {one.id: Family.of(one).parent for one in unended if not one.finished_at}
        self._parents |= _awaited_results(chosen)
        self._holding = {record.id for record in unended if actions.holds_up_others(record)}
        self._add(unended, certain=True)
        running = [record for record in unended if record.state is State.RUNNING]
        self._add([record.but(state=State.RETRYING) for record in running], certain=False)

    def of(self, job_ids: Sequence[str]) -> AlsoCancelled:
        """What goes with these of the chosen jobs."""
        others = [one for job_id in job_ids for one in self._by_chosen.get(job_id, ())]
        parents = {self._parents.get(job_id) for job_id in job_ids} - {None, ""}
        certain = [one for one in others if one.certain]
        return AlsoCancelled(
            count=len(certain),
            by_class=dict(Counter(one.job for one in certain).most_common()),
            running=sum(one.running for one in certain),
            if_it_fails=len(others) - len(certain),
            failing_parents=len(parents - self._seen),
            released_keys=len(self._holding.intersection(job_ids)),
            capped=self._left < 0,
        )

    def _add(self, records: Sequence[Record], *, certain: bool) -> None:
        for chosen, other in dependents.walk(records, self._seen) if self._left >= 0 else ():
            if other.job == GATE:  # it only stands for a batch
                continue
            self._left -= 1
            if self._left < 0:
                return
            entry = _Other(other.job, other.state is State.RUNNING, certain)
            self._by_chosen.setdefault(chosen, []).append(entry)


def _awaited_results(records: Sequence[Record]) -> dict[str, str]:
    """The parent of each child that has succeeded, if it has yet to take the result."""
    parents = {one.id: Family.of(one).parent for one in records if one.state is State.SUCCEEDED}
    awaited = {
        child_id
        for parent in ledger.records(sorted(set(parents.values()) - {""}))
        for group in Family.of(parent).groups.values()
        for child_id in group.ids()
        if parent.state not in FINISHED
    }
    return {child_id: parents[child_id] for child_id in awaited & parents.keys()}


def without_data(record: Record) -> Record:
    """All that `Fallout` needs of a record, so that a great many fit in memory."""
    return record.but(data=NO_DATA, result=NO_RESULT, errors=(), context={})


def counted(count: int, noun: str = "job") -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def classes(counts: dict[str, int]) -> str:
    """Such as `3 Render, 1 Publish`."""
    common = Counter(counts).most_common()
    named = [f"{count:,} {name}" for name, count in common[:_NAMED]]
    rest = sum(count for _, count in common[_NAMED:])
    return ", ".join(named) + (f" and {rest:,} of other classes" if rest else "")


def still_running(count: int) -> str:
    verb = "is" if count == 1 else "are"
    return f"{count:,} {verb} running, and may finish but will not be retried."
