"""A result keeps its type, and `status().result` stays plain JSON."""

import math
import pickle
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from typing import Any, Generic, TypeVar
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest

import erelong
from erelong import Job, JobFailed, ResultNotKept
from erelong.handle import result_of
from erelong.store import ledger

T = TypeVar("T")
PARIS = datetime(2030, 1, 31, 9, tzinfo=ZoneInfo("Europe/Paris"))

erelong.register_type(Fraction, dump=str, load=Fraction, stored_as=str)


class Score(pydantic.BaseModel):
    value: float


@dataclass
class Size:
    width: int
    price: Decimal


class Camel(msgspec.Struct, rename="camel"):
    user_id: int


class Aliased(pydantic.BaseModel):
    user_id: int = pydantic.Field(alias="userId")


def typed_result(handle):
    record = ledger.record(handle.id)
    return result_of(record, erelong.execution.registry.find(record.job))


def returning(jobs, annotation, value):
    class Returning(Job):
        def perform(self) -> annotation:
            return value

    handle = Returning().enqueue()
    jobs.perform_enqueued()
    assert handle.status().state == "succeeded"
    return handle


@pytest.mark.parametrize(
    ("annotation", "value", "plain"),
    [
        (Size, Size(1, Decimal("1.10")), {"width": 1, "price": "1.10"}),
        ("Size | None", None, None),
        (datetime, PARIS, "2030-01-31T09:00:00+01:00"),
        (datetime, datetime(2030, 1, 1, tzinfo=UTC), "2030-01-01T00:00:00Z"),
        (list[datetime], [PARIS] * 5000, ["2030-01-31T09:00:00+01:00"] * 5000),
        (Camel, Camel(7), {"userId": 7}),
        (Aliased, Aliased(userId=7), {"user_id": 7}),
        (dict[int, tuple[bytes, bool]], {1: (b"a", True)}, {"1": ["YQ==", True]}),
        (Fraction, Fraction(1, 3), "1/3"),
        (Sequence[Size], [Size(1, Decimal(2))], [{"width": 1, "price": "2"}]),
        (Mapping[int, int], {1: 2}, {"1": 2}),
        (Any, {"a": [1]}, {"a": [1]}),
    ],
    ids=range(12),
)
def test_a_result_has_its_type_and_its_plain_json(jobs, annotation, value, plain):
    handle = returning(jobs, annotation, value)
    assert handle.status().result == plain
    assert repr(typed_result(handle)) == repr(value)


@pytest.mark.parametrize(
    ("annotation", "value", "loaded"),
    [(dict[str, int], Counter("a"), {"a": 1}), (list[int], (1,), [1]), (int, None, None)],
)
def test_a_value_that_is_close_to_its_annotation_is_loaded_by_it(jobs, annotation, value, loaded):
    assert typed_result(returning(jobs, annotation, value)) == loaded


@pytest.mark.parametrize("annotation", [int, "NotImported", "not a type", Size | Camel, 5])
def test_an_annotation_that_is_wrong_costs_only_the_typed_result(jobs, annotation):
    handle = returning(jobs, annotation, {"width": 1})
    assert (handle.status().result, handle.status().result_error) == ({"width": 1}, None)
    with pytest.raises(ResultNotKept, match=r"annotation of Returning.*status\(\).result"):
        typed_result(handle)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Any, object()),
        (float | None, math.nan),
        (Any, {"mean": [None, -math.inf]}),
        (Any, Size(math.inf, Decimal(1))),
        (Any, Score(value=math.nan)),
    ],
)
def test_a_result_that_was_not_kept_is_not_taken_for_none(jobs, annotation, value):
    with pytest.raises(ResultNotKept, match="cannot be written as JSON"):
        typed_result(returning(jobs, annotation, value))


def test_plain_json_that_gives_the_value_back_is_all_that_is_stored(jobs):
    handle = returning(jobs, datetime, datetime(2030, 1, 1, tzinfo=UTC))
    assert ledger.record(handle.id).v == 1


def test_a_generic_base_gives_the_type_that_its_subclass_names(jobs):
    class Echo(Job, Generic[T]):
        value: T

        async def perform(self) -> T:
            return self.value

    class EchoPrice(Echo[Decimal]): ...

    handle = EchoPrice(value=Decimal("1.50")).enqueue()
    jobs.perform_enqueued()
    assert typed_result(handle) == Decimal("1.50")


def test_a_job_that_did_not_succeed_raises_with_its_status(jobs):
    class Broken(Job, max_attempts=1):
        def perform(self):
            raise KeyError("colour")

    dead, cancelled = Broken().enqueue(), Broken().enqueue()
    cancelled.cancel()
    jobs.perform_enqueued(allow_dead=True)
    with pytest.raises(JobFailed, match=r"\(Broken\) is dead. KeyError: 'colour'") as raised:
        typed_result(dead)
    assert pickle.loads(pickle.dumps(raised.value)).status == dead.status()
    with pytest.raises(JobFailed, match="was cancelled"):
        typed_result(cancelled)
