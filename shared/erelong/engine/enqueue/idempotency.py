"""Enqueues that may match an earlier job: by a key, or as a second try."""

from collections.abc import Callable, Sequence

from erelong.engine import wakeups
from erelong.engine.enqueue import large_arguments, replacing
from erelong.engine.enqueue.drafts import Receipt
from erelong.model.record import Record
from erelong.store import backend, ledger


def split_repeats(todo: Sequence[Receipt]) -> tuple[list[Receipt], list[tuple[Receipt, Receipt]]]:
    """Those to store, and each repeat of one of them with the one that it repeats."""
    stored: dict[str, Receipt] = {}
    names = []
    for receipt in todo:
        key = receipt.draft.key
        replaces = key and key.replaces
        names.append(
            key.name if key and (replaces or not receipt.draft.known_id) else receipt.record.id
        )
        if replaces or names[-1] not in stored:
            stored[names[-1]] = receipt
    pairs = ((receipt, stored[name]) for receipt, name in zip(todo, names, strict=True))
    return list(stored.values()), [pair for pair in pairs if pair[0] is not pair[1]]


def in_turns(todo: Sequence[Receipt]) -> tuple[list[Receipt], list[Receipt]]:
    """Of jobs that have one shared key but their own ids, the earliest is stored first."""
    earliest: dict[str, Receipt] = {}
    turns: tuple[list[Receipt], list[Receipt]] = [], []
    for receipt in todo:
        key = receipt.draft.key
        turns[bool(key and earliest.setdefault(key.name, receipt) is not receipt)].append(receipt)
    return turns


def store(receipt: Receipt, attach: Callable[[], None]) -> None:
    """Create the record, or else make the receipt stand for the one that is there."""
    draft, current, uploaded = receipt.draft, None, ""
    if draft.key and draft.key.replaces:
        return replacing.store(receipt, draft.key, attach)
    if draft.key:
        job_id, current = draft.key.holder(draft)
        receipt.record = receipt.record.but(id=job_id)
    elif large_arguments.go_to_s3(draft) or draft.record.tags:
        current = ledger.record(draft.record.id)
    while True:
        if (current := adopt(current)) and not current.deleted:
            receipt.record, receipt.created = current, False
            break
        if not receipt.written:
            attach()
            uploaded = receipt.record.blob
        # Named before the write, so that a write whose answer is lost can be withdrawn.
        receipt.record, write = ledger.prepared(current, receipt.record)
        try:
            return write()
        except ledger.Changed as changed:
            current = changed.current
    if uploaded and uploaded != receipt.record.blob:
        backend.current().blobs.delete(uploaded)
    return None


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
    if record.finished_at and not record.needs_cleanup:
        return record
    if not record.waits_for:
        wakeups.send([record])
    return ledger.swap(record, record.but(adopted=True))
