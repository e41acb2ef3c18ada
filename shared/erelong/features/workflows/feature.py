"""What chains and batches do as their jobs end."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from erelong.engine import blocking
from erelong.engine.dependents import EndedWith
from erelong.engine.extensions import Feature
from erelong.engine.run.admission import Admission
from erelong.engine.run.attempt import Claim
from erelong.features.workflows import batches, fates, successors
from erelong.features.workflows.handover import Handover, is_free
from erelong.features.workflows.links import GATE, HELD, Links
from erelong.model import bounds, transitions
from erelong.model.errors import NewerFormat
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, threads

_LONGEST_ENQUEUE = clock.DAY


class Workflows(Feature):
    blocks = (HELD.kind,)

    def admit(self, record: Record, admission: Admission) -> Record:
        is_link = record.extra and Links.of(record).next_job
        if is_link and not admission.permits and is_free(admission.spec):
            admission.permits[HELD.kind] = Handover(admission, self)
        return record

    def around_perform(self, claim: Claim, perform: Callable[[], Any]) -> Any:
        handover = claim.admission.permits.get(HELD.kind)
        if not isinstance(handover, Handover):
            return perform()
        handover.claimed()
        returned = perform()
        handover.look_ahead(claim.record)
        return returned

    def recheck(self, records: Sequence[Record]) -> None:
        """Withdraw the records of a flow whose enqueue died before it had started the flow."""
        flows: dict[str, list[Record]] = defaultdict(list)
        for record in records:
            if clock.now() - record.enqueued_at > _LONGEST_ENQUEUE:
                flows[record.id.partition("-")[0]].append(record)

        def one(flow_id: str) -> None:
            with contextlib.suppress(NewerFormat):
                if _abandon(flow_id):
                    blocking.unblock(flows[flow_id], _withdrawn)

        threads.each(one, flows)

    def explain(self, record: Record) -> str:
        return "waits for its jobs" if record.job == GATE else "waits for another job"

    def dependents(self, record: Record) -> Sequence[str]:
        return fates.ending_with(record)

    def on_cancel(self, record: Record, stop_at: int | None) -> None:
        if record.job == GATE and record.needs_cleanup:
            batches.stop(record, stop_at)

    def on_death(self, record: Record) -> None:
        if Links.of(record).member:
            batches.count(record)

    def clean_up(self, record: Record) -> Record | None:
        links = Links.of(record)
        gate = record.job == GATE and links.batch
        if gate and not batches.pass_gate(record):
            return None
        if links.next_job:
            cause = EndedWith.from_end_of(record, "the earlier link")
            release = record.state is State.SUCCEEDED
            successors.resolve([links.next_job], release=release, cause=cause)
        if links.member:
            batches.count(record)
        read_by_callbacks = gate or (links.member and links.member.awaited)
        return record.but(kept_for=bounds.LONG_RETENTION) if read_by_callbacks else record


def _withdrawn(record: Record, now: int) -> Record:
    """Unlike `transitions.withdrawn` it cleans up the tags, since no second try uses this id."""
    return transitions.deleted(record.but(job="", extra={}), now)


def _abandon(flow_id: str) -> bool:
    """Withdraws the flow's first record if it is still held. That one write decides the matter."""
    link = f"{flow_id}-0"
    candidates = map(ledger.record, (batches.start_id(flow_id), batches.start_id(link), link))
    first = next(filter(None, candidates), None)
    # It was written before the others, so if it is gone then it has finished and expired.
    if first is None or (first.id == link and Links.of(first).batch_id):
        return False
    if first.waits_for == HELD:
        blocking.unblock([first], _withdrawn)
        first = ledger.record(first.id) or first
    return first.withdrawn
