"""One action on many jobs."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from erelong.admin import fallout, queries
from erelong.admin.delays import Delays
from erelong.admin.queries import Filter
from erelong.engine import actions, dependents
from erelong.engine.actions import Action
from erelong.engine.recovery import draining
from erelong.features.steps.children import Family
from erelong.features.workflows import batches
from erelong.model.errors import ErelongError, InvalidJob, ServiceError
from erelong.model.record import UNREADABLE, Record
from erelong.model.states import State
from erelong.store import backend
from erelong.util import clock, threads
from erelong.util.chunks import chunks

_STEP = 100  # jobs between two looks at the clock

# What a filter that names no state reaches. To delete a job that may yet run, name its state.
STATES = {
    Action.CANCEL: (State.SCHEDULED, State.RETRYING, State.QUEUED, State.RUNNING),
    Action.RUN_NOW: (State.SCHEDULED, State.RETRYING),
    Action.REDRIVE: (State.DEAD,),
    Action.DELETE: (State.DEAD,),
}


def apply(
    action: Action,
    job_ids: Sequence[str] = (),
    wanted: Filter | None = None,
    *,
    dry_run: bool = False,
    seconds: float | None = None,
) -> dict[str, Any]:
    """Act on the jobs with these ids or, with none, on all that `wanted` matches.

    Returns the ids in `done`, and `failed` and `skipped` with a reason for each id, and
    `warnings`. After `seconds` it stops with `more` set: call it again.
    """
    stop_at = None if seconds is None else clock.now() + clock.span(seconds)
    run = Run(action, dry_run=dry_run, stop_at=stop_at)
    try:
        run.over(job_ids, wanted)
    except ServiceError:
        if stop_at is None or dry_run or not run.done:
            raise
        run.more = True  # an error would hide what has been done
    return run.report()


@dataclass
class Run:
    action: Action
    dry_run: bool = False
    rate: float | None = None  # jobs a second
    stop_at: int | None = None
    most: int | None = None  # it stops once it has done so many
    progress: Callable[[int], object] | None = None  # told how many more have been dealt with
    saw: Callable[[Record], object] | None = None  # told of each job that it is about to change
    counted: Mapping[str, Record] = field(default_factory=dict)  # as an earlier run saw them

    done: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # with the reasons
    skipped: dict[str, str] = field(default_factory=dict)  # matched a filter, and were left alone
    stopping: list[str] = field(default_factory=list)  # too late to cancel, but not to be retried
    more: bool = False  # it stopped before the end
    _delays: Delays = field(default_factory=Delays)
    _parents: list[str] = field(default_factory=list)  # that died of a child
    _seen: set[str] = field(default_factory=set)
    _next_at: int = 0

    def over(self, job_ids: Sequence[str], wanted: Filter | None) -> None:
        """The jobs with these ids that `wanted` matches or, with no ids, all that it matches."""
        if not job_ids and wanted is None:
            raise InvalidJob(f"Say which jobs to {self.action}: give ids or a filter.")
        backend.current()  # a stack that cannot be reached is one error, not one for each job
        wanted = wanted or Filter()
        named = list(dict.fromkeys(job_id.strip() for job_id in job_ids))
        if named:
            self._take(named, wanted)
        else:
            for records in self._matching(wanted):
                if self._late():
                    return
                self._take([record for record in records if self._picks(record)], wanted)
        if self.action is not Action.REDRIVE or self.more:
            return
        if not named:
            self._drain_dead_letters(None, wanted)
        elif missed := self.failed.keys() & named:
            with contextlib.suppress(ServiceError):  # they stay failed, and the rest is reported
                self._drain_dead_letters(missed, wanted)

    def report(self) -> dict[str, Any]:
        outcomes = {"done": self.done, "failed": self.failed, "skipped": self.skipped}
        warnings = self._delays.sentences()
        if self._parents:
            parents = fallout.counted(len(self._parents), "parent job")
            warnings.append(f"The dead children of {parents} are redriven too.")
        return {**outcomes, "more": self.more, "warnings": warnings}

    def _matching(self, wanted: Filter) -> Iterator[list[Record]]:
        if self.action is Action.REDRIVE:  # one that dies again meanwhile is left dead
            wanted = wanted._replace(until=min(wanted.until, clock.now()))
        for state in [wanted.state] if wanted.state else STATES[self.action]:
            yield from queries.pages(wanted._replace(state=state))

    def _picks(self, record: Record) -> bool:
        if record.id in self._seen:  # it has moved on to a state that is read later
            return False
        self._seen.add(record.id)
        if batches.is_start(record):  # a batch is listed, and so counted, once
            return False
        reason = self.action.refusal(record)
        if self.action is Action.REDRIVE and record.outcome_unknown and record.job != UNREADABLE:
            reason = (
                "Its outcome is unknown. Check whether its work was done, then redrive it by id."
            )
        if reason:
            self.skipped[record.id] = reason
        return not reason

    def _take(self, jobs: Sequence[Record | str], wanted: Filter) -> None:
        for step in chunks(jobs, min(max(int((self.rate or 1e9) / 10), 1), _STEP)):
            if self._late():
                return
            self._pace(len(step))
            reasons = threads.each(lambda job: self._one(job, wanted), step)
            for job, reason in zip(step, reasons, strict=True):
                job_id = job if isinstance(job, str) else job.id
                if reason:
                    self.failed[job_id] = reason
                else:
                    self.done.append(job_id)
            if self.progress:
                self.progress(len(step))

    def _one(self, job: Record | str, wanted: Filter) -> str:
        try:
            record = queries.find(job) if isinstance(job, str) else job
            stopped = record.state is State.CANCELLED or dependents.cause(record)
            if self.action is Action.CANCEL and stopped:
                return ""
            if reason := self.action.refusal(record) or self._mismatch(record, wanted):
                return reason
            if self.saw:
                self.saw(record)
            after = record if self.dry_run else self.action.perform(record, self._delays.unsent)
        except ErelongError as error:
            return str(error)
        if self.action in (Action.RUN_NOW, Action.REDRIVE):
            self._delays.due(after)
            if self.action is Action.REDRIVE and Family.of(record).died_of:
                self._parents.append(record.id)
        elif self.action is Action.CANCEL and not (self.dry_run or after.state is State.CANCELLED):
            self.stopping += [after.id] * after.cancelling
            return actions.too_late(after)
        return ""

    def _mismatch(self, record: Record, wanted: Filter) -> str:
        counted = self.counted.get(record.id, record)
        if counted.redriven_at != record.redriven_at and record.state is State.DEAD:
            return "It has been redriven since it was counted, and has died again."
        # Deleting one link of a chain has cancelled the others that were counted with it.
        ended_here = record.id in self.counted and dependents.cause(record)
        return "" if ended_here or wanted.matches(record) else "It does not match the filter."

    def _drain_dead_letters(self, job_ids: set[str] | None, wanted: Filter) -> None:
        def wakes(record: Record) -> bool:
            named = record.id not in self._seen if job_ids is None else record.id in job_ids
            return named and wanted._replace(state=None).matches(record)

        for job_id in draining.wake(wakes, self._late, self._pace, dry_run=self.dry_run):
            self.failed.pop(job_id, None)
            self.done.append(job_id)

    def _pace(self, jobs: int) -> None:
        if self.rate and not self.dry_run:
            clock.sleep(max(self._next_at - clock.now(), 0) / clock.SECOND)
            self._next_at = clock.now() + clock.span(jobs / self.rate)

    def _late(self) -> bool:
        full = self.most is not None and len(self.done) >= self.most
        self.more = full or (self.stop_at is not None and clock.now() >= self.stop_at)
        return self.more
