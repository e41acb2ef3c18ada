"""One action on many jobs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from erelong.admin import queries
from erelong.admin.queries import Filter
from erelong.engine.actions import Action
from erelong.engine.recovery import draining
from erelong.model.errors import ErelongError, InvalidJob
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
    rate: float | None = None,
    seconds: float | None = None,
    progress: Callable[[int], object] | None = None,
) -> dict[str, Any]:
    """Act on the jobs with these ids or, with none, on all that `wanted` matches.

    Returns the ids in `done`, and `failed` and `skipped` with a reason for each id. At most `rate`
    jobs are changed a second. After `seconds` it stops with `more` set: call it again.
    """
    stop_at = None if seconds is None else clock.now() + clock.span(seconds)
    run = _Run(action, dry_run=dry_run, rate=rate, stop_at=stop_at, progress=progress)
    run.over([job_id.strip() for job_id in job_ids], wanted)
    return {"done": run.done, "failed": run.failed, "skipped": run.skipped, "more": run.more}


@dataclass
class _Run:
    action: Action
    dry_run: bool = False
    rate: float | None = None  # jobs a second
    stop_at: int | None = None
    progress: Callable[[int], object] | None = None  # told how many more have been dealt with

    done: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # with the reasons
    skipped: dict[str, str] = field(default_factory=dict)  # matched a filter, and were left alone
    more: bool = False  # time ran out
    _seen: set[str] = field(default_factory=set)
    _next_at: int = 0

    def over(self, job_ids: Sequence[str], wanted: Filter | None) -> None:
        """The jobs with these ids that `wanted` matches or, with no ids, all that it matches."""
        if not job_ids and wanted is None:
            raise InvalidJob(f"Say which jobs to {self.action}: give ids or a filter.")
        backend.current()  # a stack that cannot be reached is one error, not one for each job
        wanted = wanted or Filter()
        if job_ids:
            self._take(list(dict.fromkeys(job_ids)), wanted)
        else:
            for records in self._matching(wanted):
                if self._late():
                    return
                self._take([record for record in records if self._picks(record)], wanted)
        if self.action is Action.REDRIVE and not self.more and (self.failed or not job_ids):
            self._drain_dead_letters(set(self.failed) if job_ids else None, wanted)

    def _matching(self, wanted: Filter) -> Iterator[list[Record]]:
        if self.action is Action.REDRIVE:  # one that dies again meanwhile is left dead
            wanted = wanted._replace(until=min(wanted.until, clock.now()))
        for state in [wanted.state] if wanted.state else STATES[self.action]:
            yield from queries.pages(wanted._replace(state=state))

    def _picks(self, record: Record) -> bool:
        if record.id in self._seen:  # it has moved on to a state that is read later
            return False
        self._seen.add(record.id)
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
            if self.action is Action.CANCEL and record.state is State.CANCELLED:
                return ""
            reason = self.action.refusal(record)
            if not reason and not wanted.matches(record):
                reason = "It does not match the filter."
            return reason if reason or self.dry_run else self.action.perform(record)
        except ErelongError as error:
            return str(error)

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
        self.more = self.stop_at is not None and clock.now() >= self.stop_at
        return self.more
