"""`unique_for=`: while a job holds its key, a second enqueue returns that job."""

from dataclasses import dataclass

from erelong.engine.enqueue.drafts import Draft, SharedKey
from erelong.engine.extensions import Feature
from erelong.execution.current import running_job
from erelong.execution.spec import spec_of
from erelong.model import bounds
from erelong.model.document import Document, Key
from erelong.model.record import Record
from erelong.store import ledger
from erelong.util import clock


class Lock(Document, frozen=True, kw_only=True):
    """Holds until its time is up or its job has ended, so no job ever has to free one."""

    name: str
    job_id: str
    until: int
    since: int = 0

    def key(self) -> Key:
        return Key(f"unique:{self.name}")

    def expires_at(self) -> int:
        return self.until + clock.DAY


class Unique(Feature):
    def on_enqueue(self, draft: Draft) -> Draft:
        spec = spec_of(draft.job)
        if not spec.unique_for:
            return draft
        name = spec.key(draft.job, spec.unique_key or spec.arguments.values)
        parent = running_job.get()
        return draft.but(key=_UniqueKey(name, spec.unique_for, parent.id if parent else ""))


@dataclass(frozen=True)
class _UniqueKey(SharedKey):
    period: int
    enqueued_by: str  # a job's id. A job that enqueues its own next run must not match itself

    def holder(self, draft: Draft) -> tuple[str, Record | None]:
        """A known id comes first, and goes on standing for whichever job uniqueness gives it."""
        own = draft.record
        if not draft.known_id:
            return self._lock(own)
        alias = Lock(name=f"id:{own.id}", job_id=own.id, until=0)
        found = ledger.record((ledger.get(Lock, alias.key()) or alias).job_id)
        if found and not found.deleted:
            return found.id, found
        job_id, holder = self._lock(own)
        if job_id != own.id:
            until = (holder or own).available_at + bounds.LONG_RETENTION
            ledger.overwrite([alias.but(job_id=job_id, until=until)])
        return job_id, holder

    def _lock(self, new: Record) -> tuple[str, Record | None]:
        own = Lock(
            name=self.name, job_id=new.id, until=new.available_at + self.period, since=clock.now()
        )
        holder: Record | None = None

        def take(lock: Lock | None) -> Lock | None:
            nonlocal holder
            holder = None
            if lock is None or lock.until <= clock.now() or lock.job_id == self.enqueued_by:
                return own
            found = ledger.record(lock.job_id)
            if found is None and clock.now() - lock.since > clock.DAY:  # its record has expired
                return own
            if found is None or found.withdrawn:
                # Its enqueue failed or is under way. Under one id, only one record can come of it.
                holder = found
                return own.but(job_id=lock.job_id)
            if found.finished_at or found.cancelling:
                return own
            holder = found
            return lock

        lock = ledger.change(ledger.get(Lock, own.key()), take)
        return (lock or own).job_id, holder
