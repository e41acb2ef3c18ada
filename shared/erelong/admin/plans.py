"""An action that is counted first, and then reaches only the jobs that were counted."""

from collections import Counter
from collections.abc import Callable, Sequence

from erelong.admin import bulk, fallout, queries
from erelong.admin.fallout import Fallout
from erelong.admin.jobs import Json
from erelong.admin.queries import Filter
from erelong.admin.views import as_json
from erelong.engine.actions import Action
from erelong.model.record import Record
from erelong.model.states import State
from erelong.util.text import either

STEP = 100  # jobs that one step changes


class Plan:
    """Making one changes nothing. If more jobs match than `most`, it sets `more`."""

    def __init__(
        self,
        action: Action,
        job_ids: Sequence[str] = (),
        wanted: Filter | None = None,
        *,
        most: int | None = None,
        rate: float | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self.action, self._wanted = action, wanted or Filter()
        self._records: dict[str, Record] = {}
        self._found = bulk.Run(action, dry_run=True, most=most, progress=progress, saw=self._keep)
        self._found.over(job_ids, wanted)
        self.ids, self.more = self._found.done, self._found.more
        ends = action in (Action.CANCEL, Action.DELETE)
        self._fallout = Fallout(self._chosen() if ends else ())

        self.reached = 0  # how many of `ids` the steps have dealt with
        self._run = bulk.Run(action, rate=rate, counted=self._records)
        self._still = self._wanted  # what a job must still match when its turn comes
        if action is Action.DELETE and not job_ids:
            self._still = self._wanted._replace(state=self._wanted.state or State.DEAD)

    def preview(self) -> Json:
        """The report that carrying it out should give."""
        found = self._report(self._found, self.ids, past=False)
        states = Counter(record.state for record in self._chosen())
        if self.action is Action.CANCEL and (running := states[State.RUNNING]):
            found["consequences"].insert(0, fallout.still_running(running))
        return found

    def classes(self) -> str:
        counts = Counter(record.job for record in self._chosen())
        return fallout.classes(counts)

    def step(self) -> int:
        """Change the next few jobs, if they still match. Returns how many it dealt with."""
        some = self.ids[self.reached : self.reached + STEP]
        if some and self.action is Action.REDRIVE and some[0] not in self._records:
            some = self.ids[self.reached :]  # all in the dead-letter queue, which is read whole
        if some:
            self._run.over(some, self._still)
        self.reached += len(some)
        return len(some)

    def report(self) -> Json:
        """What the steps have done so far."""
        done = self._report(self._run, [*self._run.done, *self._run.stopping], past=True)
        left = {"failed": self._found.failed | done["failed"], "skipped": self._found.skipped}
        return {**done, **left, "more": self.more or self.reached < len(self.ids)}

    def other_states(self) -> str:
        """If a filter found nothing only because it names no state, a sentence that says so."""
        if self.ids or self._found.skipped or self._wanted.state or self._wanted == Filter():
            return ""
        states = sorted({record.state for record in queries.page(self._wanted).records})
        usual = either(bulk.STATES[self.action])
        others = f"Jobs that match are {either(states)}."
        return f"No {usual} job matches. {others}" if states else ""

    def _keep(self, record: Record) -> None:
        self._records[record.id] = fallout.without_data(record)

    def _chosen(self) -> list[Record]:
        return [self._records[job_id] for job_id in self.ids if job_id in self._records]

    def _report(self, run: bulk.Run, ended: Sequence[str], *, past: bool) -> Json:
        also, report = self._fallout.of(ended), run.report()
        said = [*also.sentences(past=past), *report.pop("warnings")]
        return {**report, "also_cancelled": as_json(also), "consequences": said}
