"""Enqueueing chains and batches: every record is written held, and then the first is let go."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from erelong.engine.enqueue import drafts, submit
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.features.workflows import batches, flow_keys, successors
from erelong.features.workflows.flow_keys import Flow
from erelong.features.workflows.links import GATE, HELD, Links, Member
from erelong.model import bounds, transitions
from erelong.model.errors import InvalidJob, ServiceError
from erelong.store import ledger
from erelong.util import clock, ids
from erelong.util.chunks import chunks


class BatchPlan(NamedTuple):
    jobs: Sequence[Any]
    on_success: Any
    on_complete: Any


def enqueue(
    links: Sequence[Any], shape: str, key: str, *, new_key: bool, tries: list[str]
) -> tuple[Flow, bool]:
    """All or nothing. Returns the flow that the key stands for, and whether it is this one.

    `tries` has the ids of this flow's refused enqueues, one of which may have survived.
    """
    plans = [link for link in links if isinstance(link, BatchPlan)]
    callbacks = [job for plan in plans for job in (plan.on_success, plan.on_complete)]
    named, members = _names([*links, *callbacks]), _names(j for plan in plans for j in plan.jobs)
    own = Flow(ids.random(), shape, tuple(sorted({*named, *members})), 0)
    planned = _plan(links, own)
    own = Flow(own.flow_id, shape, own.classes, _latest_end(planned) + bounds.LONG_RETENTION)
    drafts.check_queues(planned)
    tries.append(own.flow_id)
    earlier = None if new_key else flow_keys.earlier(key, own, named, members)
    flow = earlier or _store_and_start(planned, key, own)
    if flow.flow_id in tries:
        submit.announce(draft.job for draft in planned)
    tries.clear()
    return flow, flow is own


def _store_and_start(planned: Sequence[Draft], key: str, own: Flow) -> Flow:
    receipts: list[Receipt] = []
    started = False
    try:
        # The first record goes first, since the sweeper judges an abandoned flow by it.
        for window in (planned[:1], *chunks(planned[1:], submit.WINDOW)):
            receipts += (stored := submit.submit(window))
            for error in filter(None, (receipt.error for receipt in stored)):
                raise error
        if earlier := flow_keys.claim(key, own):
            return earlier
        _start(receipts[0])
        started = True
    finally:
        if not started and receipts:
            submit.withdraw(receipts[:1])
            if receipts[0].withdrawn:  # or else it may yet run, and then needs the others
                submit.withdraw([receipt for receipt in receipts[1:] if not receipt.error])
    return own


def _start(first: Receipt) -> None:
    held = first.record
    first.record, write = ledger.prepared(held, successors.released(held, clock.now()))
    try:
        write()
    except ledger.Changed as changed:  # by a repeat of this enqueue, which has started it
        if changed.current is None or changed.current.withdrawn:
            raise ServiceError("The enqueue took so long that it was withdrawn.") from None
        return
    except ServiceError:  # either version may be the one that is stored
        submit.withdraw([first])
        first.record = held
        raise
    submit.send_in_sequence([first])
    if first.error:
        raise first.error


def _names(jobs: Iterable[Any]) -> list[str]:
    return sorted({job._spec.name for job in jobs if hasattr(job, "_spec")})


def _latest_end(planned: Sequence[Draft]) -> int:
    """When the flow would end if its delays all came one after another, up to the longest wait."""
    now = clock.now()
    delays = sum(max(draft.record.scheduled_for - now, 0) for draft in planned)
    return now + min(delays, bounds.MAX_WAIT)


def _plan(links: Sequence[Any], flow: Flow) -> list[Draft]:
    """The first of the drafts starts it all."""
    planned: list[Draft] = []
    following = [*flow.entrances()[1:], ""]
    for link, link_id, next_job in zip(links, flow.link_ids(), following, strict=True):
        if isinstance(link, BatchPlan):
            planned += _batch(link_id, link, next_job)
        else:
            planned.append(_held(link, link_id, Links(next_job=next_job)))
    return planned


def _batch(batch: str, link: BatchPlan, next_job: str) -> list[Draft]:
    size, awaited = len(link.jobs), bool(link.on_success or link.on_complete)
    members = [
        _held(job, batches.member_id(batch, n), Links(member=Member(batch, n, size, awaited)))
        for n, job in enumerate(link.jobs)
    ]
    named = {
        batches.success_id(batch): link.on_success,
        batches.complete_id(batch): link.on_complete,
    }
    callbacks = [_held(job, id_, Links(batch=batch)) for id_, job in named.items() if job]
    queue = next((draft.record.queue for draft in members + callbacks), "default")
    gates = [
        _hold(
            drafts.compose(GATE, b"{}", {"queue": queue}),
            gate_id,
            Links(next_job=then, batch=batch, size=size),
        )
        for gate_id, then in ((batches.start_id(batch), ""), (batch, next_job))
    ]
    return [*gates, *callbacks, *members]


def _held(job: Any, job_id: str, links: Links) -> Draft:
    draft = drafts.draft(job)
    if draft.known_id:
        raise InvalidJob(
            f"{draft.record.job} has an idempotency_key. Give the key to the chain or the batch."
        )
    if draft.key and draft.key.replaces:
        raise InvalidJob(
            f"{draft.record.job} has debounce, so it cannot be in a chain or a batch, which needs "
            "each of its jobs to run. Enqueue it from one of their jobs."
        )
    if draft.sequence and links.member:
        raise InvalidJob(
            f"{draft.record.job} has an order, so it cannot be a member of a batch, whose jobs "
            "start in no order. Use enqueue_all or a chain."
        )
    if "at" in job._options:  # `successors.released` reads a later `available_at` as a delay
        draft = draft.with_record(available_at=draft.record.enqueued_at)
    return _hold(draft, job_id, links)


def _hold(draft: Draft, job_id: str, links: Links) -> Draft:
    record = transitions.blocked(links.on(draft.record.but(id=job_id)), HELD, clock.now())
    return draft.but(record=record, key=None)
