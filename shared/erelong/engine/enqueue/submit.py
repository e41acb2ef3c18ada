"""Accepting jobs: the record is written, then the message is sent, or the record is withdrawn."""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from erelong.engine import extensions, next_step, wakeups
from erelong.engine.enqueue import idempotency, large_arguments, storing
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.execution import events, interrupts
from erelong.execution.once import Run
from erelong.execution.spec import spec_of
from erelong.model import bounds, transitions
from erelong.model.errors import ServiceError
from erelong.store import ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks
from erelong.util.contexts import Intact

WINDOW = 2000  # the most drafts to submit at once
_CHUNK = 50  # two DynamoDB batches and five SQS batches
_CHUNKS_AT_ONCE = 6


def submit(drafts: Sequence[Draft]) -> list[Receipt]:
    """Enqueue, inside the jobs' `around` hooks. A draft that AWS refused has an `error`."""
    receipts = [Receipt(draft, draft.record) for draft in drafts]
    entered: list[tuple[Receipt, Run, contextlib.ExitStack]] = []
    unless_submitted = contextlib.ExitStack()
    with Intact(lambda: unless_submitted):
        for receipt in receipts:
            job = receipt.draft.job
            if job is not None and (arounds := spec_of(job).hooks.around_enqueue):
                stack = unless_submitted.enter_context(contextlib.ExitStack())
                entered.append((receipt, run := Run(job), stack))
                with run:
                    run.enter(arounds, stack)
        _submit(receipts)
        unless_submitted.pop_all()
    # Whatever a hook raises now, the caller must still learn which jobs were accepted.
    for receipt, run, stack in reversed(entered):
        with run:
            events.quietly(_leave, receipt.draft.job, stack, receipt.error)
    return receipts


def announce(jobs: Iterable[object]) -> None:
    """Call the `after_enqueue` hooks of jobs that were accepted and are new."""
    for job in jobs:
        if job is not None and (hooks := spec_of(job).hooks.after_enqueue):
            with Run(job) as run:
                for hook in hooks:
                    events.quietly(run.bound(hook), job)


def withdraw(receipts: Sequence[Receipt]) -> None:
    """Take back what was written, where nothing has happened to it since and AWS allows."""
    failed: list[ServiceError] = []

    def last_first(sequence: list[Receipt]) -> None:
        """If a job stays, so do those before it, or a second try would put them after it."""
        try:
            for receipt in reversed(sequence):
                if receipt.created and not failed:  # an outage would slowly refuse the rest too
                    _withdraw(receipt)
                if not receipt.withdrawn:
                    break
        except ServiceError as error:
            failed.append(error)

    by_sequence = defaultdict(list)
    for receipt in receipts:
        if receipt.written if receipt.created else receipt.record.adopted:  # a matched job stays
            by_sequence[receipt.draft.sequence or receipt.record.id].append(receipt)
    threads.each(last_first, by_sequence.values())
    if withdrawn := [one.record for one in receipts if one.withdrawn and one.draft.sequence]:
        for feature in extensions.features:
            with contextlib.suppress(ServiceError):  # then the sweeper sees to it
                feature.on_withdrawn(withdrawn)


def send_in_sequence(todo: Sequence[Receipt]) -> None:
    """Wake stored jobs. No job is accepted after one of its `sequence` that was refused."""
    _refuse_followers(todo)
    for feature in extensions.features:
        feature.before_sending([one for one in todo if one.draft.sequence and not one.error])
    _send([one for one in todo if one.created and not (one.error or one.record.blocked)])
    _refuse_followers(todo)


def _refuse_followers(todo: Sequence[Receipt]) -> None:
    errors: dict[str, ServiceError | None] = {}
    for receipt in todo:
        sequence = receipt.draft.sequence
        errors[sequence] = receipt.error = receipt.error or errors.get(sequence)


@interrupts.shielded()
def _submit(todo: Sequence[Receipt]) -> None:
    if (
        len(todo) == 1
        and not todo[0].draft.may_match
        and todo[0].record.but(blob="").fits_a_message
    ):
        _overlap(todo[0])
    else:
        firsts, repeats = idempotency.split_repeats(todo)
        sequenced = [receipt for receipt in firsts if receipt.draft.sequence]
        for feature in extensions.features if sequenced else ():
            feature.on_submit(sequenced)
        for turn in idempotency.in_turns(firsts):
            later = threads.each(_store_and_send, chunks(turn, _CHUNK), _CHUNKS_AT_ONCE)
            _send([receipt for chunk in later for receipt in chunk])
        if sequenced:
            send_in_sequence(sequenced)
        for repeat, first in repeats:
            repeat.record, repeat.error, repeat.created = first.record, first.error, False
    withdraw([receipt for receipt in todo if receipt.error])


def _store_and_send(todo: Sequence[Receipt]) -> list[Receipt]:
    """Returns those with long waits, which are sent together so that they share rows."""
    storing.store(todo)
    near = clock.now() + bounds.MAX_SQS_DELAY
    stored = [one for one in todo if one.created and not (one.error or one.record.blocked)]
    stored = [one for one in stored if not one.draft.sequence]
    _send([receipt for receipt in stored if receipt.record.available_at <= near])
    return [receipt for receipt in stored if receipt.record.available_at > near]


def _send(todo: Sequence[Receipt]) -> None:
    errors = wakeups.send_first([receipt.record for receipt in todo])
    for receipt in todo:
        receipt.error = receipt.error or errors.get(receipt.record.id)


def _overlap(receipt: Receipt) -> None:
    """Write and send at once. If the message wins, the consumer creates the record from it."""
    large_arguments.place(receipt)
    try:
        large_arguments.upload([receipt])
    except ServiceError as error:
        receipt.error = error
        return
    receipt.record, write = ledger.prepared(None, receipt.record.but(overlapped=True))
    receipt.written = True
    writing = threads.spawn(write)
    _send([receipt])
    try:
        with contextlib.suppress(ledger.Changed):
            writing.result()
    except ServiceError as error:
        receipt.error = error


def _withdraw(receipt: Receipt) -> None:
    tombstone = transitions.withdrawn(receipt.record, clock.now())
    for expected in (receipt.record, None):
        try:
            stored = ledger.swap(expected, tombstone)
            receipt.withdrawn = True
            next_step.take(stored)
            return
        except ledger.Changed as changed:
            if changed.current is not None:
                return


def _leave(job: object, arounds: contextlib.ExitStack, error: ServiceError | None) -> None:
    arounds.__exit__(type(error) if error else None, error, None)
