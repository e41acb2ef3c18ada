"""Enqueueing chains and batches: every record is written held, and then the first is let go."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from erelong.engine import wakeups
from erelong.engine.enqueue import drafts, submit
from erelong.engine.enqueue.drafts import Draft
from erelong.features.workflows import batches, flow_keys
from erelong.features.workflows.flow_keys import Flow
from erelong.model import bounds, transitions
from erelong.model.errors import InvalidJob, ServiceError
from erelong.model.record import GATE, Seat
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, ids
from erelong.util.chunks import chunks

_NAMED = 100  # the most classes of members that a key remembers


class BatchPlan(NamedTuple):
    jobs: Sequence[Any]
    on_success: Any
    on_complete: Any


def enqueue(links: Sequence[Any], shape: str, key: str, *, new_key: bool) -> tuple[Flow, bool]:
    """All or nothing. Returns the flow that the key stands for, and whether it is this one."""
    plans = [link for link in links if isinstance(link, BatchPlan)]
    callbacks = [job for plan in plans for job in (plan.on_success, plan.on_complete)]
    own = Flow(
        # A batch's members vary with the data, so the key holds for the other classes.
        name=ids.derived(key, *_names([*links, *callbacks])),
        flow_id=ids.random(),
        shape=shape,
        members=tuple(_names(job for plan in plans for job in plan.jobs)[:_NAMED]),
        until=clock.now() + bounds.LONG_RETENTION,
    )
    first, *rest = planned = _plan(links, own)
    drafts.check_queues(planned)
    if not new_key and (earlier := flow_keys.earlier(own, claim=False)):
        return earlier, False
    started = False
    try:
        for window in chunks(planned, submit.WINDOW):
            submit.submit(window)
            for error in filter(None, (draft.error for draft in window)):
                raise error
        if earlier := flow_keys.earlier(own, claim=True):
            return earlier, False
        _start(first)
        started = True
        return own, True
    finally:
        if not started:
            submit.withdraw([first])
            if first.withdrawn:  # or else it may yet run, and then needs the others
                submit.withdraw([draft for draft in rest if not draft.error])


def _start(first: Draft) -> None:
    held = first.record
    first.record, write = ledger.prepared(held, transitions.released(held, clock.now()))
    try:
        write()
    except ledger.Changed:  # a repeat of this enqueue has started it
        return
    except ServiceError:  # either version may be the one that is stored
        submit.withdraw([first])
        first.record = held
        raise
    for error in wakeups.send_first([first.record]).values():
        raise error


def _names(jobs: Iterable[Any]) -> list[str]:
    return sorted({job._spec.name for job in jobs if hasattr(job, "_spec")})


def _plan(links: Sequence[Any], flow: Flow) -> list[Draft]:
    """The first of the drafts starts it all."""
    planned: list[Draft] = []
    for link, link_id, then in zip(
        links, flow.link_ids(), [*flow.entrances()[1:], ""], strict=True
    ):
        if isinstance(link, BatchPlan):
            planned += _batch(link_id, link, then)
        else:
            planned.append(_held(link, link_id, then=then))
    return planned


def _batch(batch: str, link: BatchPlan, then: str) -> list[Draft]:
    size, awaited = len(link.jobs), bool(link.on_success or link.on_complete)
    members = [
        _held(job, batches.member_id(batch, index), seat=Seat(batch, index, size, awaited))
        for index, job in enumerate(link.jobs)
    ]
    named = {
        batches.success_id(batch): link.on_success,
        batches.complete_id(batch): link.on_complete,
    }
    callbacks = [_held(job, id_, batch=batch) for id_, job in named.items() if job is not None]
    queue = next((draft.record.queue for draft in members + callbacks), "default")
    gates = [
        _hold(
            drafts.compose(GATE, b"{}", {"queue": queue}), id_, batch=batch, size=size, then=next_
        )
        for id_, next_ in ((batches.start_id(batch), ""), (batch, then))
    ]
    return [*gates, *callbacks, *members]


def _held(job: Any, job_id: str, **fields: Any) -> Draft:
    draft = drafts.draft(job)
    if draft.known_id:
        raise InvalidJob(
            f"{draft.record.job} has an idempotency_key. Give the key to the chain or the batch."
        )
    draft.unique = ""
    if "at" in job._options:  # `transitions.released` reads a later `available_at` as a delay
        fields["available_at"] = draft.record.enqueued_at
    return _hold(draft, job_id, **fields)


def _hold(draft: Draft, job_id: str, **fields: Any) -> Draft:
    draft.record = draft.record.but(id=job_id, held=True, state=State.SCHEDULED, **fields)
    return draft
