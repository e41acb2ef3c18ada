"""What a job's record says of the line that it is in."""

from typing import Any

import msgspec

from erelong.execution.ordering import InOrder
from erelong.execution.rules import key_of
from erelong.execution.spec import Spec
from erelong.model.record import Extension, Record
from erelong.model.states import FINISHED, State
from erelong.util import clock, ids

KIND = "order"


class KeyPlace(msgspec.Struct, frozen=True, array_like=True):
    line: str  # a digest of the class or group, and of the key
    rule: str  # a digest of the class's option, which shows when a deploy has changed it
    skip: bool  # it leaves the line if it dies
    token: str = ""  # empty until it joins. An id can be used again, and a token cannot
    since: int = 0

    def with_token(self, position: int = 0) -> "KeyPlace":
        """`position` is the job's among those that join together."""
        return msgspec.structs.replace(self, token=ids.random(8), since=clock.now() + position)


class _Fields(Extension, frozen=True):
    order: KeyPlace | None = None
    # The id of the job of its key that its enqueue listed just before it.
    after: str = msgspec.field(default="", name="_after")


def place_of(record: Record) -> KeyPlace | None:
    return _Fields.of(record).order if KIND in record.extra else None


def placed(record: Record, place: KeyPlace | None) -> Record:
    return _Fields(order=place, after=id_before(record) if place else "").on(record)


def listed_after(record: Record, job_id: str) -> Record:
    return _Fields.of(record).but(after=job_id).on(record)


def id_before(record: Record) -> str:
    return _Fields.of(record).after


def ticket_of(record: Record) -> str:
    """How its line lists it. Empty if it is in no line."""
    place = place_of(record)
    return f"{record.id}:{place.token}" if place and place.token else ""


def joined_at(record: Record) -> int:
    place = place_of(record)
    return place.since if place else 0


def job_id(ticket: str) -> str:
    return ticket.partition(":")[0]


def holds(record: Record | None, ticket: str) -> bool:
    """Whether those behind the ticket must wait. Once this is false, it stays false."""
    return record is not None and record.state not in FINISHED and ticket_of(record) == ticket


def lingers(record: Record | None) -> bool:
    """Its attempt timed out and could not be stopped, so it may still be running."""
    return bool(record and record.state is not State.RUNNING and record.lease_until > clock.now())


def waits_its_turn(record: Record) -> bool:
    block = record.waits_for
    return block is not None and block.kind == KIND


def order_of(spec: Spec) -> InOrder | None:
    """A debounced class has lines too, so that the runs of one key never overlap."""
    if spec.debounce:
        return InOrder(spec.debounce.key or spec.arguments.values, on_dead="skip")
    return spec.order


def rule_of(spec: Spec) -> str:
    """Empty if the class has no order. A function is known by the names that its code uses."""
    if not (order := order_of(spec)):
        return ""
    key = getattr(spec.cls, order.key, None) if isinstance(order.key, str) else order.key
    code = getattr(getattr(key, "fget", key), "__code__", None)
    used = (*code.co_names, *(c for c in code.co_consts if isinstance(c, str))) if code else ()
    name = order.key if isinstance(order.key, str) else ""
    return ids.derived(order.group or spec.name, order.on_dead, name, *used, length=8)


def place_for(spec: Spec, job: Any) -> KeyPlace | None:
    """This calls the user's key function."""
    if not (order := order_of(spec)):
        return None
    key = key_of(job, order.key) if order.key else None
    if order.group and isinstance(key, int):  # another of its classes may have the id as text
        key = f"{key:d}"
    return KeyPlace(spec.digest(key, order.group), rule_of(spec), order.on_dead == "skip")
