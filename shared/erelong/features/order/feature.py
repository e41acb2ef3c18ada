"""An enqueue puts a job in its key's line, and the job runs when it is the first there."""

from collections import defaultdict
from collections.abc import Sequence

from erelong.engine import blocking
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.engine.extensions import Feature
from erelong.engine.run.admission import Admission
from erelong.execution.spec import Spec, spec_of
from erelong.features.order import front, joining, places, repair
from erelong.features.order.places import KIND, KeyPlace
from erelong.features.order.turn import Turn
from erelong.model import transitions
from erelong.model.errors import ServiceError
from erelong.model.record import Record
from erelong.model.states import WAITING, Block, State
from erelong.store import backend, ledger
from erelong.util import clock, threads


class Order(Feature):
    blocks = (KIND,)

    def on_enqueue(self, draft: Draft) -> Draft:
        spec = spec_of(draft.job)
        if not (spec.order and (place := places.place_for(spec, draft.job))):
            return draft
        return draft.but(record=places.placed(draft.record, place), sequence=place.line)

    def on_submit(self, receipts: Sequence[Receipt]) -> None:
        """Only a key's first job needs a message. One that is held joins when it is let go."""
        last: dict[str, str] = {}
        for position, receipt in enumerate(receipts):
            record = receipt.record
            if (place := places.place_of(record)) and not record.blocked:
                record = places.placed(record, place.with_token(position))
                if place.line in last:
                    record = places.listed_after(record, last[place.line])
                    if record.state is State.QUEUED:
                        record = transitions.blocked(record, Block(KIND, place.line), clock.now())
                receipt.record = record
                last[place.line] = record.id

    def before_sending(self, receipts: Sequence[Receipt]) -> None:
        by_line = defaultdict(list)
        for receipt in receipts:
            record, place = receipt.record, places.place_of(receipt.record)
            if place and not place.token and receipt.created and not record.blocked:
                receipt.record = ledger.update(record, _with_ticket)  # a chain's first link
            for name in joining.by_line([receipt.record]):
                by_line[name].append(receipt)
        threads.each(lambda name: _join(name, by_line[name]), by_line)

    def on_withdrawn(self, records: Sequence[Record]) -> None:
        threads.each(front.advance, joining.by_line(records))

    def gates(self, spec: Spec) -> bool:
        return places.order_of(spec) is not None

    def admit(self, record: Record, admission: Admission) -> Record | None:
        spec, place = admission.spec, places.place_of(record)
        ordered = places.order_of(spec)
        if (place.rule if place else "") != places.rule_of(spec):
            # Jobs leave their old line from its front, so that they keep their order.
            if ordered and place and place.token and not _take_turn(record, place, admission):
                return None
            place = admission.ask(lambda job: places.place_for(spec, job)) if ordered else None
            record = joining.move(record, place)
        elif place and not place.token:
            record = joining.move(record, place)
        return _take_turn(record, place, admission)

    def recheck(self, records: Sequence[Record]) -> None:
        by_line = joining.by_line(records)
        threads.each(lambda name: repair.recheck(name, by_line[name]), by_line)
        joining.free([record for record in records if not places.ticket_of(record)])

    def explain(self, record: Record) -> str:
        return "waits for an earlier job with the same key"

    def holds_up_others(self, record: Record) -> bool:
        place = places.place_of(record)
        return bool(place and place.token and not place.skip)

    def on_death(self, record: Record) -> None:
        if (place := places.place_of(record)) and place.token:
            if place.skip:
                joining.skip(record)
            else:
                front.advance(place.line)

    def describe_death(self, record: Record) -> str:
        place = places.place_of(record)
        found = front.read(place.line) if place and self.holds_up_others(record) else None
        if not (found and found.jobs and found.jobs[0].record.id == record.id):
            return ""
        behind, exact = front.count_behind(found)
        count = f"{'' if exact else 'up to '}{behind:,}"
        waiting = f"{count} job waits" if behind == 1 else f"{count} jobs wait"
        command = f"erelong skip --stack {backend.current().stack} {record.id}"
        return f"It holds up its key, and {waiting} behind it. To go on without it: {command}"

    def clean_up(self, record: Record) -> Record:
        for name in joining.by_line([record]):
            front.advance(name)
        return record


def _with_ticket(record: Record) -> Record:
    wanted = record.state in WAITING and not places.ticket_of(record)
    return joining.moved(record, places.place_of(record)) if wanted else record


def _join(name: str, receipts: Sequence[Receipt]) -> None:
    """A job that was matched may be one whose first enqueue died before it joined the line."""
    records = [one.record for one in receipts if one.record.state in WAITING]
    matched = not all(one.created for one in receipts)
    try:
        if records:
            joining.join(name, records, again=matched)
        # A new job's message looks at the line. A matched job may have ended since it was read.
        if any(map(places.waits_its_turn, records if matched else records[:1])):
            front.advance(name)
    except ServiceError as error:
        for receipt in receipts:
            receipt.error = error


def _take_turn(record: Record, place: KeyPlace | None, admission: Admission) -> Record | None:
    """If the job is blocked, its `Turn` looks at the line again, so no wake-up is missed."""
    if isinstance(held := admission.permits.get(KIND), Turn):
        if held.offered(record):
            return record
        admission.permits.pop(KIND).release()
    if place is None:
        return record
    name = place.line
    found = front.read(name, known=record)
    if not found.jobs:  # its enqueue died, or is still under way
        joining.join_late(name, [record])
        found = front.read(name, known=record)
    turn = admission.permits[KIND] = Turn(admission, name, record.queue)
    is_first = bool(found.jobs) and found.jobs[0].record is record
    if is_first and not found.busy_until:
        turn.current = found.jobs[0]
        return record
    blocking.block(record, Block(KIND, name, found.busy_until if is_first else 0))
    return None
