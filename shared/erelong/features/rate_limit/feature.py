"""A job starts, or is blocked until the time that it has booked."""

from collections import defaultdict
from collections.abc import Sequence

from erelong.engine import blocking
from erelong.engine.extensions import Feature
from erelong.engine.recovery import asking
from erelong.engine.run.admission import Admission
from erelong.engine.run.host import SKEW
from erelong.execution import awaiting, registry
from erelong.execution.spec import Spec
from erelong.features.rate_limit import turns
from erelong.model import transitions
from erelong.model.record import Extension, Record
from erelong.model.states import Block
from erelong.util import clock, ids, threads

KIND = "rate_limit"


class Booking(Extension, frozen=True):
    booked: str = ""  # the window that has set the job's `available_at` aside
    not_before: int = 0  # a time that it was rescheduled to, which holds if a deploy frees it


class RateLimit(Feature):
    blocks = (KIND,)

    def gates(self, spec: Spec) -> bool:
        return spec.rate_limit is not None

    def admit(self, record: Record, admission: Admission) -> Record | None:
        spec = admission.spec
        if rate := spec.rate_limit:
            count = admission.count_of(rate)
            at, booked = turns.take(
                count,
                clock.span(rate.per),
                admission.name_of(rate),
                booked=Booking.of(record).booked,
                booking=ids.derived(record.id, str(record.available_at), length=12),
                deadline=spec.deadline_of(record),
                host=admission.host.log,
            )
            if at:
                rule = f"{_rule(spec)}:{count}" if callable(rate.count) else _rule(spec)
                blocking.block(Booking(booked).on(record), Block(KIND, booked, at, rule))
                return None
        return Booking().on(record) if record.extra else record

    def recheck(self, records: Sequence[Record]) -> None:
        """Jobs ask for a turn again if a deploy has changed their rate, or its count has grown."""
        alike = defaultdict(list)
        for record in records:
            if block := record.blocked:
                alike[record.job, block.key or record.id, block.rule].append(record)
        outdated = threads.each(lambda some: some if _is_outdated(some[0]) else [], alike.values())
        blocking.unblock([record for some in outdated for record in some], _freed)

    def explain(self, record: Record) -> str:
        return "waits for its turn under a rate limit"

    def clean_up(self, record: Record) -> Record:
        if (booked := Booking.of(record).booked) and record.available_at > record.finished_at:
            turns.give_back(booked)
        return record


def _rule(spec: Spec) -> str:
    return spec.rate_limit.rule(spec.name) if spec.rate_limit else "none"


def _is_outdated(record: Record) -> bool:
    """A class that the scheduler lacks may be one that only workers have."""
    if not (record.blocked and (spec := registry.find(record.job))):
        return False
    rule, _, booked_at_count = record.blocked.rule.partition(":")
    if rule != _rule(spec):
        return True
    if not (booked_at_count and (rate := spec.rate_limit) and callable(count := rate.count)):
        return False
    latest = asking.ask(record, spec, lambda job: rate.checked(awaiting.call(count, job)))
    return (latest or 0) > int(booked_at_count)


def _freed(record: Record, now: int) -> Record:
    """It was due by the clock of whoever blocked it, which may be ahead of ours."""
    at = min(max(now + SKEW, Booking.of(record).not_before), record.available_at)
    return transitions.unblocked(Booking().on(record), now, at)
