"""An enqueue replaces and postpones its key's waiting job, or else makes a new one.

The order feature keeps a key's runs from overlapping.
"""

from collections.abc import Sequence

from erelong.engine import next_step
from erelong.engine.enqueue import drafts, submit
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.engine.extensions import Feature
from erelong.engine.run.admission import Admission
from erelong.execution.spec import Spec, spec_of
from erelong.features.debounce.key import DebouncedKey
from erelong.features.order import places
from erelong.features.order.places import KeyPlace
from erelong.model import bounds, transitions
from erelong.model.errors import InvalidJob
from erelong.model.failure import failure
from erelong.model.outcomes import Discarded
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger, payloads
from erelong.util import clock

_CARRIED = ("foreign", "max_attempts", "sensitive", "alert", "context")
_REFUSED = {
    "delay": "which sets the job's time itself",
    "at": "and nor can a schedule, since debounce sets the job's time itself. Enqueue or "
    "schedule another job that enqueues this one",
    "idempotency_key": "which makes one run of repeated enqueues itself",
}


class Debouncing(Feature):
    def on_enqueue(self, draft: Draft) -> Draft:
        spec = spec_of(draft.job)
        for option, reason in _REFUSED.items() if spec.debounce else ():
            if draft.job._options.get(option):
                raise InvalidJob(f"{spec.name}: {option} cannot be used with debounce, {reason}.")
        return _keyed(draft, spec, places.place_for(spec, draft.job)) if spec.debounce else draft

    def on_submit(self, receipts: Sequence[Receipt]) -> None:
        """The wait counts from here, which for a job that waited for a commit is after it."""
        for receipt in receipts:
            if isinstance(key := receipt.draft.key, DebouncedKey):
                now = clock.now()
                at = now + key.wait
                receipt.record = receipt.record.but(
                    state=State.SCHEDULED, enqueued_at=now, scheduled_for=at, available_at=at
                )
                if key.wait > bounds.MAX_SQS_DELAY:  # as with a delay, a routine and not a runaway
                    receipt.record = receipt.record.but(depth=0)

    def admit(self, record: Record, admission: Admission) -> Record | None:
        """A message from another program first meets its class here, and is enqueued anew."""
        spec = admission.spec
        if not (spec.debounce and record.foreign) or record.started_at or places.place_of(record):
            return record
        place = admission.ask(lambda job: places.place_for(spec, job))
        draft = drafts.compose(
            record.job,
            payloads.read(record),
            {"queue": record.queue, "tags": record.tags},
            **{name: getattr(record, name) for name in _CARRIED},
        )
        [receipt] = submit.submit(
            [_keyed(draft.with_record(deadline=record.deadline), spec, place)]
        )
        if receipt.error:
            raise receipt.error
        merged = Discarded(failure("Debounced", f"The job {receipt.record.id} runs in its place."))
        next_step.take(ledger.swap(record, transitions.settled(record, merged, clock.now())))
        return None


def _keyed(draft: Draft, spec: Spec, place: KeyPlace | None) -> Draft:
    if not (place and (rule := spec.debounce)):
        return draft
    key = DebouncedKey(place.line, clock.span(rule.wait), rule.longest)
    return draft.but(record=places.placed(draft.record, place), sequence=place.line, key=key)
