"""Values whose own code runs when they are loaded, and the less common spellings of types."""

import dataclasses
import functools
import json
import sys
import threading
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import PurePath, PurePosixPath
from typing import Annotated, Any, Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar
from zoneinfo import ZoneInfo

import msgspec
import pydantic
import pytest
import typing_extensions as backports
from pydantic import AliasChoices, AliasPath, BaseModel, Field

import erelong
from erelong import InvalidDefinition, InvalidJob, Job, Sensitive
from erelong.execution.fields.checked import Checked
from erelong.execution.fields.codec import Mismatch, Source
from erelong.execution.fields.compiler import codec_for

T = TypeVar("T")
U = TypeVar("U")
DAY = date(2030, 1, 31)
PARIS = datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris"))


def carrier(annotation):
    members = {"__annotations__": {"value": annotation}, "perform": lambda self: None}
    return type("Trip", (Job,), {**members, "__module__": __name__})


def with_attributes(value, **attributes):
    for name, item in attributes.items():
        setattr(value, name, item)
    return value


@dataclass
class Page(Generic[T]):
    items: list[T]
    after: "Page[T] | None" = None


@dataclass
class Keyed(Page[tuple[U, int]], Generic[U]):
    key: U | None = None


class Days(Keyed[date]):
    pass


class Pair(NamedTuple, Generic[T]):
    left: T
    right: list[T]


class Slot(TypedDict, Generic[T]):
    held: T


class DaySlot(Slot[date]):
    note: NotRequired[str]


class Backported(backports.TypedDict):
    size: backports.ReadOnly[Decimal]
    name: "backports.ReadOnly[NotRequired[backports.LiteralString]]"


class Box(msgspec.Struct, Generic[T], kw_only=True):
    size: int = 1
    held: T


Twice = backports.TypeAliasType("Twice", tuple[T, T], type_params=(T,))
Maybe = backports.TypeAliasType("Maybe", int | None)
Open = backports.TypeAliasType("Open", Literal["new"])
Nest = backports.TypeAliasType("Nest", date | list["Nest | None"])
Plain = date | dict[str, "Plain"]


@dataclass(slots=True, kw_only=True, frozen=True)
class Slim:
    day: date


@dataclass
class Derived:
    parts: list[int]

    def __post_init__(self):
        self.total, self.lock, self.owner = sum(self.parts), threading.Lock(), self


@dataclass
class Cached:
    n: int

    @functools.cached_property
    def double(self):
        return self.n * 2


class Aliased(BaseModel):
    plain: int = Field(0, alias="a-b")
    read: int = Field(0, validation_alias="in")
    written: int = Field(0, serialization_alias="out")
    chosen: int = Field(0, validation_alias=AliasChoices("x", "y"))
    deep: int = Field(0, validation_alias=AliasPath("p", 0))


class Holder(BaseModel, extra="allow"):
    aliased: list[Aliased] = []
    options: dict[str, int] = {}
    moments: set[datetime] = set()
    hidden: int = Field(0, exclude=True)
    secret: pydantic.SecretStr | None = None
    _token: str = ""

    @pydantic.computed_field
    def size(self) -> int:
        return len(self.aliased)


@pydantic.dataclasses.dataclass
class Envelope:
    reply_to: str = Field(alias="replyTo")
    at: datetime | None = Field(None, validation_alias=AliasPath("times", 0))


class Reply(BaseModel, Generic[T]):
    body: T


@dataclass
class Thread(Generic[T]):
    replies: list[Reply[T]]
    earlier: backports.Self | None = None


class Cents(BaseModel):
    amount: Annotated[int, pydantic.AfterValidator(lambda dollars: dollars * 100)]


class Rounded(BaseModel):
    amount: Annotated[float, pydantic.PlainSerializer(round)]


@pydantic.dataclasses.dataclass
class Price:
    cents: Annotated[int, pydantic.AfterValidator(lambda dollars: dollars * 100)]


@dataclass
class Fee:
    cents: int

    def __init__(self, cents):
        self.cents = cents + 30


@dataclass
class Marked:
    text: str

    def __setattr__(self, name, value):
        super().__setattr__(name, f"{value}!")


class Grams(NamedTuple("Grams", [("amount", int)])):
    def __new__(cls, amount):
        return super().__new__(cls, amount * 1000)


class Growing(msgspec.Struct):
    rows: list[list[int]]

    def __post_init__(self):
        self.rows[0].append(0)


class Money:
    def __init__(self, amount, currency="USD"):
        self.amount, self.currency = amount, currency


class Tip(Money):
    pass


erelong.register_type(Money, dump=lambda money: money.amount, load=Money, stored_as=int)
erelong.register_type(PurePath, dump=str, load=PurePath, stored_as=str)

ALIASED = Aliased(**{"a-b": 1, "in": 2, "written": 3, "y": 4, "p": [5]})
SOUND = [
    (Page[date], Page[date]([DAY], Page([DAY]))),
    (Page, Page([1, "a"])),
    (dict[str, Page[Page[Decimal]]], {"a": Page([Page([Decimal("1.10")])])}),
    (Days, Days([(DAY, 1)], key=DAY)),
    (Pair[date], Pair(DAY, [DAY])),
    (DaySlot, {"held": DAY}),
    (Backported, {"size": Decimal(1)}),
    (Box[date], Box(held=DAY)),
    (Twice[Twice[date]], ((DAY, DAY), (DAY, DAY))),
    (Maybe | str | None, None),
    (Open | Literal["paid", "new"], "new"),
    (Nest, [DAY, [None, [DAY]]]),
    (Plain, {"a": {"b": {"c": DAY}}}),
    (Thread[date], Thread([], Thread([Reply[date](body=DAY)]))),
    (Slim, Slim(day=DAY)),
    (Derived, Derived([1, 2])),
    (Cached, with_attributes(Cached(1), double=2)),
    (Holder, Holder(aliased=[ALIASED], more=[1])),
    (Envelope, Envelope(replyTo="ann", times=[PARIS])),
    (datetime, PARIS.replace(tzinfo=None)),
    (PurePath, PurePath("/in")),
    (PurePosixPath | None, PurePosixPath("/in")),
]


@pytest.mark.parametrize(("annotation", "value"), SOUND, ids=lambda one: type(one).__name__)
def test_a_sound_value_comes_back_as_it_went_in(jobs, annotation, value):
    job = carrier(annotation)
    job(value=value).enqueue()
    back = jobs.enqueued[0].job.value
    assert (back, repr(back)) == (value, repr(value))
    assert json.dumps(job._spec.arguments.schema())


@pytest.mark.parametrize(
    ("annotation", "value", "where"),
    [
        (Cents, Cents(amount=3), ".amount"),
        (Rounded, Rounded(amount=1.5), ".amount"),
        (Price, Price(3), ".cents"),
        (list[Fee], [Fee(1)], "[…].cents"),
        (Marked, Marked("hi"), ".text"),
        (Grams, Grams(2), "[…]"),
        (Growing, Growing([[]]), ".rows[…]"),
        (Derived, with_attributes(Derived([1]), total=5), ".total"),
        (Cached, with_attributes(Cached(1), note="lost"), ".note"),
        (Holder, with_attributes(Holder(), _token="t"), "._token"),
        (Holder, Holder(hidden=1), ".hidden"),
        (Holder, Holder(secret="hunter2"), ".secret"),
        (Holder, Holder(more=DAY), ".more"),
        (Holder, Holder(moments={PARIS.replace(month=1)}), ".moments[…]"),
        (Money, Money(5, "EUR"), ".currency"),
        (Money, Tip(5), ""),
        (Page[date], Page(["2030-01-31"]), ".items[0]"),
    ],
    ids=lambda one: type(one).__name__,
)
def test_a_value_that_would_change_is_refused_where_it_differs(jobs, annotation, value, where):
    before = repr(value)
    with pytest.raises(InvalidJob) as refusal:
        carrier(annotation)(value=value).enqueue()
    assert str(refusal.value).startswith(f"Trip.value{where}: ")
    assert repr(value) == before
    jobs.assert_not_enqueued()


def test_a_set_of_objects_that_equal_nothing_is_accepted(jobs):
    carrier(set[Money])(value={Money(n) for n in range(20)}).enqueue()
    assert {money.amount for money in jobs.enqueued[0].job.value} == set(range(20))


def test_the_check_loads_no_record(jobs):
    class Row:
        id = 1

    @dataclass
    class Rows:
        rows: list[Row]

        def __post_init__(self): ...

    erelong.register_locator(Row, lambda key: pytest.fail("It was loaded."), app="trip")
    carrier(Rows)(value=Rows([Row(), Row()])).enqueue()
    assert b"gid://trip/Row/1" in bytes(jobs.enqueued[0].record.data)


@pytest.mark.parametrize("annotation", [Slim, Page[date], Pair[int], Box[int], DaySlot, Nest])
def test_a_type_that_only_stores_its_fields_skips_the_check(annotation):
    assert not isinstance(codec_for(annotation), Checked)


def test_any_annotation_has_a_checked_codec():
    codec = codec_for("list[Fee | None] | Day", __name__, {"Day": date})
    assert codec.load(codec.dump(DAY, 0), Source.OWN, 0) == DAY
    with pytest.raises(Mismatch, match="come back changed"):
        codec.dump([Fee(1)], 0)


def test_a_generic_job_gives_its_subclasses_their_types(jobs):
    class Each(Job, Generic[T]):
        item: T

    class EachDay(Each[date]):
        def perform(self): ...

    EachDay(item=DAY).enqueue()
    assert jobs.enqueued[0].job.item == DAY


@pytest.mark.parametrize(
    "annotation", [Page[Sensitive[str]], Sensitive[Maybe] | str, Sensitive[Any] | None]
)
def test_a_field_is_sensitive_wherever_its_mark_is(annotation):
    assert carrier(annotation)._spec.arguments.sensitive == ("value",)


Loop = backports.TypeAliasType("Loop", "Loop | int")
Vague = backports.TypeAliasType("Vague", date | list["Vague | str"])


@dataclass
class Endless(Generic[T]):
    more: "Endless[list[T]] | None"


@pytest.mark.parametrize(
    "annotation",
    [
        Loop,
        Vague,
        Endless[int],
        Page[range],
        "list[",
        dataclasses.make_dataclass("Seeded", [("seed", dataclasses.InitVar[int])]),
    ],
    ids=str,
)
def test_an_unsound_type_is_refused_with_its_class(annotation):
    with pytest.raises(InvalidDefinition, match=r"Trip\.value"):
        carrier(annotation)


@pytest.mark.parametrize(
    ("annotation", "data", "value"),
    [
        (dict[str, int] | None, [], {}),
        (list[int] | dict[str, int], [], []),
        (list[dict[int, int]], [[]], [{}]),
        (Holder, {"options": [], "aliased": [[]]}, Holder(aliased=[Aliased()])),
        (Holder, [], Holder()),
    ],
)
def test_phps_empty_array_is_an_empty_object_where_one_is_expected(annotation, data, value):
    assert codec_for(annotation).load(data, Source.REQUEST, 0) == value


@dataclass
class Shelf:
    thing: "Slim"


def test_a_nested_class_does_not_hide_a_name_from_the_types_of_its_fields(jobs):
    class Store(Job):
        class Slim: ...

        shelf: Shelf

        def perform(self): ...

    Store(shelf=Shelf(Slim(day=DAY))).enqueue()
    assert jobs.enqueued[0].job.shelf.thing.day == DAY


NEW_SYNTAX = """
type Tree[T] = T | list[Tree[T]]

@dataclass
class Crate[T]:
    held: "Tree[T]"
"""


@pytest.mark.skipif(sys.version_info < (3, 12), reason="The syntax is new in Python 3.12.")
def test_type_statements_and_type_parameters_work():
    made = dict(globals())
    exec(NEW_SYNTAX, made)
    codec = codec_for("Crate[date]", __name__, made)
    value = made["Crate"]([DAY, [DAY]])
    assert codec.load(codec.dump(value, 0), Source.OWN, 0) == value
