import enum
import uuid
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, NewType, NotRequired, TypedDict
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import erelong
from erelong import InvalidDefinition, InvalidJob, Job
from erelong.testing import capture_jobs


class Colour(enum.Enum):
    RED = "red"
    BLUE = 2


class Size(enum.StrEnum):
    S = "s"


class Rights(enum.IntFlag):
    READ = 1
    WRITE = 2


@dataclass(frozen=True)
class Line:
    price: Decimal
    note: str | None = None


@dataclass(frozen=True)
class GiftLine(Line):
    pass


@dataclass
class Tree:
    children: "list[Tree]" = field(default_factory=list)


class Point(NamedTuple):
    x: float
    when: date


class Patch(TypedDict):
    id: uuid.UUID
    note: NotRequired[str]


class Packed(msgspec.Struct):
    raw: bytes
    n: int = 0


class Address(pydantic.BaseModel):
    city: str = pydantic.Field(alias="City")
    since: datetime
    rent: Decimal
    extra: dict[str, Any] = {}


def carrier(annotation):
    return type(
        "Carrier",
        (Job,),
        {"__annotations__": {"value": annotation}, "perform": lambda self: seen.append(self.value)},
    )


seen = []
NEW_YORK = ZoneInfo("America/New_York")
CASES = [
    (str, "nul \x00, \ufffe\uffff, \U0001f600, \u2028 and \r\n"),
    (int, -(10**40)),
    (float, 1e-320),
    (float, 3),
    (bool, False),
    (bytes, bytes(range(256))),
    (Decimal, Decimal("1.10")),
    (uuid.UUID, uuid.UUID(int=7)),
    (date, date(1, 1, 1)),
    (time, time(1, 2, 3, 4)),
    (datetime, datetime(2030, 1, 2, 3, 4, 5, 6)),  # noqa: DTZ001
    (datetime, datetime(2030, 1, 2, tzinfo=UTC)),
    (datetime, datetime(2030, 1, 2, tzinfo=timezone(timedelta(hours=5, minutes=45)))),
    (datetime, datetime(2030, 11, 3, 1, 30, fold=1, tzinfo=NEW_YORK)),
    (timedelta, timedelta(days=-3, microseconds=1)),
    (Colour, Colour.BLUE),
    (Size, Size.S),
    (Rights, Rights.READ | Rights.WRITE),
    (Literal["a", 1, None], 1),
    (set[int], {1, 2}),
    (frozenset[tuple[int, str]], frozenset({(1, "a")})),
    (tuple[int, Decimal], (1, Decimal(2))),
    (tuple[date, ...], (date(2030, 1, 1),)),
    (tuple[()], ()),
    (dict[int, list[Line]], {2: [Line(Decimal("0.1"))], -1: []}),
    (dict[uuid.UUID, Size], {uuid.UUID(int=1): Size.S}),
    (dict[str, Any], {"b": [1, 1.0, True, None], "a": {"x": "y"}}),
    (Line | None, None),
    (int | float | str | list[int], 2.0),
    (float | None, 2),
    (Tree, Tree([Tree([Tree()])])),
    (Point, Point(1.5, date(2030, 1, 1))),
    (Patch, {"id": uuid.UUID(int=3)}),
    (Packed, Packed(b"\xff")),
    (NewType("UserId", int), 5),
    (Annotated[int, msgspec.Meta(ge=0)], 5),
    (Address, Address(City="Åre", since=datetime(2030, 1, 1), rent=Decimal("9.90"))),  # noqa: DTZ001
]


def test_every_kind_of_field_comes_back_through_aws_type_for_type(stack):
    names = {f"f{number}": case for number, case in enumerate(CASES)}
    annotations = {name: annotation for name, (annotation, _) in names.items()}
    got = []
    everything = type(
        "Everything",
        (Job,),
        {"__annotations__": annotations, "perform": lambda job: got.append(job)},
    )
    sent = everything(**{name: value for name, (_, value) in names.items()})
    sent.enqueue()
    sent.enqueue(delay=timedelta(days=1))
    stack.travel(timedelta(days=1))
    assert [repr(job) for job in got] == [repr(sent)] * 2


@pytest.mark.parametrize(
    "annotation",
    [
        str | datetime,
        str | Size,
        int | Rights,
        Decimal | str,
        list[int] | tuple[int, ...],
        Line | Tree,
        Line | dict[str, int],
        list[bytes | str],
        Sequence[int],
        dict[tuple[int, int], str],
        dict[float, str],
        range,
        complex,
    ],
)
def test_a_type_that_could_come_back_changed_is_refused_with_the_class(annotation):
    with pytest.raises(InvalidDefinition, match=r"Carrier\.value"):
        carrier(annotation)


def cycle():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("annotation", "value", "says"),
    [
        (dict[str, Any], {"k": Decimal(1)}, "Decimal in an untyped place"),
        (dict[str, Any], {"k": (1,)}, "tuple in an untyped place"),
        (dict, {1: 1}, "expected str, got int"),
        (dict[str, int], OrderedDict(a=1), "got OrderedDict"),
        (int, True, "expected int, got bool"),
        (int, "1", "expected int, got str"),
        (int, None, "got None"),
        (int, 10**5000, "4,000 digits"),
        (str, Size.S, "got Size"),
        (Size, "s", "expected Size"),
        (str, "\ud800", "surrogate"),
        (float, float("nan"), "NaN"),
        (float | None, float("inf"), "NaN or infinite"),
        (Decimal, Decimal("NaN"), "NaN"),
        (Decimal, 1.5, "got float"),
        (date, datetime(2030, 1, 1, tzinfo=UTC), "got datetime"),
        (list[int], (1,), "got tuple"),
        (tuple[int, int], (1,), "tuple of 2"),
        (list[Line], [Line(Decimal(1)), Line(1)], r"\[1\]\.price: expected Decimal"),
        (Line, GiftLine(Decimal(1)), "got GiftLine"),
        (Patch, {"id": uuid.UUID(int=1), "nte": ""}, "Did you mean 'note'"),
        (Annotated[int, msgspec.Meta(ge=0)], -1, ">= 0"),
        (Any, cycle(), "nested more than 100"),
        (
            Address,
            Address(City="", since=datetime.now(UTC), rent=1, extra={"k": Decimal(1)}),
            "extra.*come back changed",
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_that_would_come_back_changed_is_refused_by_name(jobs, annotation, value, says):
    with pytest.raises(InvalidJob, match=rf"Carrier\.value.*{says}"):
        carrier(annotation)(value=value).enqueue()
    jobs.assert_not_enqueued()


def test_a_registered_type_is_a_field(jobs):
    class Money:
        def __init__(self, amount):
            self.amount = amount

    erelong.register_type(Money, dump=lambda money: money.amount, load=Money, stored_as=Decimal)
    carrier(list[Money])(value=[Money(Decimal("1.50"))]).enqueue()
    jobs.perform_enqueued()
    assert (type(seen[-1][0]), str(seen[-1][0].amount)) == (Money, "1.50")


def test_string_annotations_may_name_local_and_later_classes(jobs):
    @dataclass
    class Local:
        n: int

    class Uses(Job):
        local: "Local"
        later: "Later | None" = None

        def perform(self):
            return self.local.n + self.later.n

    handle = Uses(local=Local(1), later=Later(2)).enqueue()
    jobs.perform_enqueued()
    assert handle.status().result == 3


@dataclass
class Later:
    n: int


def test_each_job_gets_its_own_copy_of_a_default():
    class Listy(Job):
        plain: list[int] = []
        made: list[int] = field(default_factory=lambda: [1])

    Listy().plain.append(1)
    assert (Listy().plain, Listy().made) == ([], [1])


def test_arguments_past_the_size_limit_are_refused(jobs):
    with pytest.raises(InvalidJob, match="limit is 33,554,432"):
        carrier(str)(value="x" * (32 * 1024 * 1024)).enqueue()


TEXT = st.text(st.characters(exclude_categories=["Cs"]))
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
ZONES = st.sampled_from([None, UTC, NEW_YORK, ZoneInfo("Australia/Lord_Howe")])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | FLOATS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
LEAVES = [
    (str, TEXT),
    (int, st.integers()),
    (float, FLOATS),
    (bytes, st.binary()),
    (Decimal, st.decimals(allow_nan=False, allow_infinity=False)),
    (datetime, st.datetimes(timezones=ZONES).map(lambda moment: moment.replace(fold=0))),
    (timedelta, st.timedeltas()),
    (date, st.dates()),
    (uuid.UUID, st.uuids()),
    (Colour, st.sampled_from(Colour)),
    (Any, JSON),
]


def wrapped(inner):
    return st.one_of(
        inner.map(lambda one: (list[one[0]], st.lists(one[1], max_size=3))),
        inner.map(lambda one: (dict[str, one[0]], st.dictionaries(TEXT, one[1], max_size=3))),
        st.tuples(inner, inner).map(
            lambda two: (tuple[two[0][0], two[1][0]], st.tuples(two[0][1], two[1][1]))
        ),
    )


@settings(max_examples=300)
@given(st.recursive(st.sampled_from(LEAVES), wrapped, max_leaves=4), st.data())
def test_any_value_of_any_supported_type_makes_the_round_trip(typed, data):
    annotation, values = typed
    value = data.draw(values)
    with capture_jobs() as jobs:
        carrier(annotation)(value=value).enqueue()
        jobs.perform_enqueued()
    assert repr(seen.pop()) == repr(value)


def test_a_named_zone_that_pydantic_would_drop_is_refused(jobs):
    class Visit(pydantic.BaseModel):
        at: datetime

    class Plans(Job):
        visit: Visit

        def perform(self): ...

    noon = datetime(2030, 1, 1, 12, tzinfo=ZoneInfo("UTC"))
    Plans(visit=Visit(at=noon)).enqueue()
    with pytest.raises(InvalidJob, match=r"Plans\.visit\.at: would come back changed"):
        Plans(visit=Visit(at=noon.astimezone(ZoneInfo("Europe/Paris")))).enqueue()
