"""Enqueues that may match an earlier job: by idempotency key, by uniqueness or as a second try."""

from collections.abc import Callable, Sequence

from erelong.engine import wakeups
from erelong.engine.enqueue.drafts import Draft
from erelong.model import bounds
from erelong.model.document import Document, Key
from erelong.model.record import Record
from erelong.store import backend, ledger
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


def split_repeats(drafts: Sequence[Draft]) -> tuple[list[Draft], list[tuple[Draft, Draft]]]:
    """The drafts to store, and each repeat of one of them with the draft that it repeats."""
    firsts: dict[str, Draft] = {}
    repeats = []
    for draft in drafts:
        same = draft.record.id if draft.known_id else draft.unique or draft.record.id
        first = firsts.setdefault(same, draft)
        if first is not draft:
            repeats.append((draft, first))
    return list(firsts.values()), repeats


def in_turns(drafts: Sequence[Draft]) -> tuple[list[Draft], list[Draft]]:
    """Of jobs that have one unique key but their own ids, the earliest is stored first."""
    earliest = {draft.unique: draft for draft in reversed(drafts)}
    turns: tuple[list[Draft], list[Draft]] = [], []
    for draft in drafts:
        turns[bool(draft.unique) and earliest[draft.unique] is not draft].append(draft)
    return turns


def store(draft: Draft, attach: Callable[[], None]) -> None:
    """Create the draft's record, or else make the draft stand for the one that is there."""
    current = _unique(draft) if draft.unique else None
    if not draft.unique and (draft.blob or draft.record.tags):
        current = ledger.record(draft.record.id)
    own_blob = draft.record.blob
    while True:
        if (current := adopt(current)) and not current.deleted:
            draft.record, draft.created = current, False
            break
        if not draft.written:
            attach()
        # Named before the write, so that a write whose answer is lost can be withdrawn.
        draft.record, write = ledger.prepared(current, draft.record)
        try:
            return write()
        except ledger.Changed as changed:
            current = changed.current
    if draft.written and own_blob and own_blob != draft.record.blob:
        backend.current().blobs.delete(own_blob)


def adopt(current: Record | None) -> Record | None:
    """Keep a job from being withdrawn. Returns its record, which may be a tombstone by now."""
    while current and not current.deleted:
        try:
            return _adopt(current)
        except ledger.Changed as changed:
            current = changed.current
    return current


def _adopt(record: Record) -> Record:
    """Its first enqueue may yet fail and withdraw it. Wake it and change it, so that it stays."""
    if record.adopted or record.attempts or record.errors or record.snoozes:
        return record
    if record.finished_at and not record.loose_ends:
        return record
    if not record.held:
        wakeups.send([record])
    return ledger.swap(record, record.but(adopted=True))


def _unique(draft: Draft) -> Record | None:
    """A known id comes first, and goes on standing for whichever job uniqueness gives it."""
    if not draft.known_id:
        return _lock(draft)
    own_id = draft.record.id
    alias = Lock(name=f"id:{own_id}", job_id=own_id, until=0)
    found = ledger.record((ledger.get(Lock, alias.key()) or alias).job_id)
    if found and not found.deleted:
        return found
    holder = _lock(draft)
    if draft.record.id != own_id:
        until = (holder or draft.record).available_at + bounds.LONG_RETENTION
        ledger.overwrite([alias.but(job_id=draft.record.id, until=until)])
    return holder


def _lock(draft: Draft) -> Record | None:
    """Give the draft the id that holds its lock. Returns that id's record, if there is one yet."""
    own = Lock(
        name=draft.unique,
        job_id=draft.record.id,
        until=draft.record.available_at + draft.unique_for,
        since=clock.now(),
    )
    holder: Record | None = None

    def take(lock: Lock | None) -> Lock | None:
        nonlocal holder
        holder = None
        if lock is None or lock.until <= clock.now():
            return own
        found = ledger.record(lock.job_id)
        if found is None and clock.now() - lock.since > clock.DAY:  # its record has expired
            return own
        if found is None or found.withdrawn:
            # Its enqueue failed or is under way. Under the same id, only one record can come of it.
            holder = found
            return own.but(job_id=lock.job_id)
        if found.finished_at:
            return own
        holder = found
        return lock

    lock = ledger.change(ledger.get(Lock, own.key()), take)
    draft.record = draft.record.but(id=(lock or own).job_id)
    return holder
