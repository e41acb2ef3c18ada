"""How features plug into the engine, which imports none of them. `erelong.wiring` lists them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from erelong.model.document import Entry, Lane
from erelong.model.record import Record

if TYPE_CHECKING:
    from erelong.engine.enqueue.drafts import Draft, Receipt
    from erelong.engine.run.admission import Admission
    from erelong.engine.run.attempt import Claim
    from erelong.execution.spec import Spec


class Duty(NamedTuple):
    """Work that the sweeper does on a page of the index at each tick."""

    name: str
    lanes: tuple[Lane, ...]
    act: Callable[[Sequence[Entry]], None]
    grace: int = 0  # how overdue an entry must be
    every: int = 0  # if set, every entry is visited this often, whether or not it is overdue


class Feature:
    """A feature overrides the few methods that it needs. Any of them may be called twice."""

    blocks: tuple[str, ...] = ()  # the kinds of `Block` that it sets
    duties: tuple[Duty, ...] = ()

    def on_enqueue(self, draft: "Draft") -> "Draft":
        """Add to a new job's draft. Nothing may be written yet."""
        return draft

    def before_storing(self, records: Sequence[Record]) -> None:
        """Write what must exist by the time that these new records do."""

    def on_submit(self, receipts: Sequence["Receipt"]) -> None:
        """Change the records of jobs that have a `sequence`, which are now about to be stored."""

    def before_sending(self, receipts: Sequence["Receipt"]) -> None:
        """These jobs have a `sequence` and are stored. To refuse one, set its `error`."""

    def on_withdrawn(self, records: Sequence[Record]) -> None:
        """The enqueue of these records failed, and they are now tombstones."""

    def gates(self, spec: "Spec") -> bool:
        """Whether `admit` writes anything for this class, and so needs the true record."""
        return False

    def admit(self, record: Record, admission: "Admission") -> Record | None:
        """The record to claim, or None if this has blocked the job."""
        return record

    def around_perform(self, claim: "Claim", perform: Callable[[], Any]) -> Any:
        """Call `perform`, which runs the job and its hooks. This is on the job's own thread."""
        return perform()

    def on_suspend(self, record: Record) -> Record:
        """An attempt is ending with one of its `blocks`. Returns the record to store."""
        return record

    def recheck(self, records: Sequence[Record]) -> None:
        """These jobs have one of its `blocks`. Unblock those that need wait no longer."""

    def explain(self, record: Record) -> str:
        """Why a job that has one of its `blocks` waits, to follow the word "It"."""
        raise NotImplementedError

    def dependents(self, record: Record) -> Sequence[str]:
        """The ids of the jobs that it would end if this job, as it is, were cancelled or deleted.

        It gives them a `dependents.EndedWith` when it does.
        """
        return ()

    def has_secrets(self, record: Record) -> bool:
        """Whether it has given the job sensitive values, which the job's result may then show."""
        return False

    def on_cancel(self, record: Record, stop_at: int | None) -> None:
        """Do what cannot wait for the clean-up, in the process that cancelled the job."""

    def on_erase(self, record: Record) -> None:
        """Remove the job's data from the feature's own rows and objects, at once.

        The caller may not delete rows. In the record, fields that are only data have gone already.
        """

    def erase_schedules(self, tag: str, *, dry_run: bool) -> list[str]:
        """Remove what would make more jobs with this tag. Returns their keys."""
        return []

    def on_death(self, record: Record) -> None:
        """The job is dead, and its alert is about to be sent."""

    def holds_up_others(self, record: Record) -> bool:
        """Whether later jobs wait for this dead one, which can then be cancelled."""
        return False

    def describe_death(self, record: Record) -> str:
        """A line for a dead job's alert, or nothing."""
        return ""

    def clean_up(self, record: Record) -> Record | None:
        """The job has finished. Returns None if there is more to do and a message is on its way.

        Otherwise returns the record, in which it may have set `kept_for`.
        """
        return record

    def on_tick(self) -> None:
        """Called each minute in the scheduler, after the sweeper."""


features: list[Feature] = []


def blocker(kind: str) -> Feature:
    return next(feature for feature in features if kind in feature.blocks)
