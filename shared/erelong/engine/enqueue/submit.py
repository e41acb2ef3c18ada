"""Accepting jobs: the record is written, then the message is sent, or the record is withdrawn."""

import contextlib
from collections.abc import Sequence

from erelong.engine import next_step, wakeups
from erelong.engine.enqueue import idempotency, storing
from erelong.engine.enqueue.drafts import Draft
from erelong.execution import events, interrupts
from erelong.execution.once import Run
from erelong.execution.spec import spec_of
from erelong.model import bounds, transitions
from erelong.model.errors import ServiceError
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, threads
from erelong.util.chunks import chunks
from erelong.util.contexts import Intact

WINDOW = 2000  # the most drafts to submit at once
_CHUNK = 50  # two DynamoDB batches and five SQS batches
_CHUNKS_AT_ONCE = 6


def submit(drafts: Sequence[Draft]) -> None:
    """Enqueue, inside the jobs' hooks. A draft that AWS refused is left with its `error`."""
    hooked = [(draft, Run(draft.job)) for draft in drafts if draft.job is not None]
    entered: list[tuple[Draft, Run, contextlib.ExitStack]] = []
    unless_submitted = contextlib.ExitStack()
    with Intact(lambda: unless_submitted):
        for draft, run in hooked:
            if arounds := spec_of(draft.job).hooks.around_enqueue:
                entered.append((draft, run, unless_submitted.enter_context(contextlib.ExitStack())))
                with run:
                    run.enter(arounds, entered[-1][2])
        _submit(drafts)
        unless_submitted.pop_all()
    # Whatever a hook raises now, the caller must still learn which jobs were accepted.
    for draft, run, stack in reversed(entered):
        with run:
            events.quietly(_leave, draft.job, stack, draft.error)
    for draft, run in hooked:
        if draft.created and not draft.error:
            for hook in spec_of(draft.job).hooks.after_enqueue:
                with run:
                    events.quietly(run.bound(hook), draft.job)


def withdraw(drafts: Sequence[Draft]) -> None:
    """Take back what was written, where nothing has happened to it since and AWS allows."""
    failed: list[ServiceError] = []

    def one(draft: Draft) -> None:
        try:
            if not failed:  # an outage would refuse the others too, and slowly
                _withdraw(draft)
        except ServiceError as error:
            failed.append(error)

    threads.each(one, [draft for draft in drafts if draft.written and draft.created])


@interrupts.shielded()
def _submit(drafts: Sequence[Draft]) -> None:
    if len(drafts) == 1 and _can_overlap(drafts[0]):
        _overlap(drafts[0])
    else:
        firsts, repeats = idempotency.split_repeats(drafts)
        for turn in idempotency.in_turns(firsts):
            later = threads.each(_store_and_send, chunks(turn, _CHUNK), _CHUNKS_AT_ONCE)
            _send([draft for chunk in later for draft in chunk])
        for repeat, first in repeats:
            repeat.record, repeat.error, repeat.created = first.record, first.error, False
    withdraw([draft for draft in drafts if draft.error])


def _store_and_send(drafts: Sequence[Draft]) -> list[Draft]:
    """Returns the drafts with long waits, which are sent together so that they share timers."""
    storing.store(drafts)
    near = clock.now() + bounds.MAX_SQS_DELAY
    stored = [draft for draft in drafts if draft.created and not (draft.error or draft.record.held)]
    _send([draft for draft in stored if draft.record.available_at <= near])
    return [draft for draft in stored if draft.record.available_at > near]


def _send(drafts: Sequence[Draft]) -> None:
    errors = wakeups.send_first([draft.record for draft in drafts])
    for draft in drafts:
        draft.error = draft.error or errors.get(draft.record.id)


def _can_overlap(draft: Draft) -> bool:
    record = draft.record
    may_match = draft.known_id or draft.unique
    return record.state is State.QUEUED and record.fits_a_message and not may_match


def _overlap(draft: Draft) -> None:
    """Write and send at once. If the message wins, the consumer creates the record from it."""
    draft.record, write = ledger.prepared(None, draft.record.but(overlapped=True))
    draft.written = True
    writing = threads.spawn(write)
    _send([draft])
    try:
        with contextlib.suppress(ledger.Changed):
            writing.result()
    except ServiceError as error:
        draft.error = error


def _withdraw(draft: Draft) -> None:
    tombstone = transitions.withdrawn(draft.record, clock.now())
    for expected in (draft.record, None):
        try:
            stored = ledger.swap(expected, tombstone)
            draft.withdrawn = True
            next_step.take(stored)
            return
        except ledger.Changed as changed:
            if changed.current is not None:
                return


def _leave(job: object, arounds: contextlib.ExitStack, error: ServiceError | None) -> None:
    arounds.__exit__(type(error) if error else None, error, None)
