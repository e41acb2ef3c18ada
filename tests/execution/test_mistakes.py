"""Habits from other queues and corners of Python, which must work or be refused by name."""

import abc
import asyncio
import contextvars
import uuid
from dataclasses import InitVar, dataclass
from typing import Any, ClassVar, Literal, NotRequired, TypedDict

import pydantic
import pytest

import erelong
from erelong import InvalidDefinition, InvalidJob, Job, RetryOn, Sensitive, Snooze
from erelong.execution import registry


def yields(self):
    yield


@dataclass
class Salted:
    text: str
    salt: InitVar[str]


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"perform": yields}, "never run"),
        ({"perform": lambda self, user_id: None}, "annotated fields"),
        ({"queue": "high"}, r"class Wrong\(Job, queue=...\)"),
        ({"__init__": lambda self: None}, "__init__"),
        ({"failed": lambda self: None}, "take the failure"),
        ({"__annotations__": {"enqueue": int}}, "method's name"),
        ({"__annotations__": {"n": int}, "n": pydantic.Field(gt=0)}, "pydantic Field"),
        ({"__annotations__": {"salted": Salted}}, "takes salt"),
    ],
)
def test_a_class_that_would_misbehave_is_refused(body, says):
    with pytest.raises(InvalidDefinition, match=says):
        type("Wrong", (Job,), {"perform": lambda self: None, **body})


def result_of(jobs, job):
    handle = job.enqueue()
    jobs.perform_enqueued(allow_dead=True)
    return handle.status().result or handle.status().errors


def test_unusual_but_sound_declarations_work(jobs):
    class Patch(TypedDict):
        note: "NotRequired[str]"

    class Base(Job, abc.ABC):
        @abc.abstractmethod
        def perform(self): ...

    @dataclass(kw_only=True)
    class Sound(Base):
        client: ClassVar["OnlyForTypeCheckers"]  # noqa: F821
        timeout: ClassVar[int] = 5
        patch: Patch
        kind: Literal["a"] | Literal["b"]
        anything: Any | None = None

        def perform(self):
            return [self.patch, self.kind]

    assert result_of(jobs, Sound(patch={}, kind="b")) == [{}, "b"]
    assert erelong.execution.registry.find("Base") is None


def test_a_dataclass_that_changes_itself_on_loading_is_refused(jobs):
    @dataclass
    class Price:
        cents: int

        def __post_init__(self):
            self.cents *= 100

    class Sell(Job):
        price: Price

        def perform(self): ...

    with pytest.raises(InvalidJob, match=r"Sell\.price\.cents: would come back changed"):
        Sell(price=Price(1)).enqueue()


def test_a_pydantic_model_keeps_its_unset_fields_and_its_made_defaults(jobs):
    class Patch(pydantic.BaseModel):
        name: str = ""
        age: int | None = None

    class Ticket(pydantic.BaseModel):
        id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)

    class Apply(Job):
        patch: Patch
        ticket: Ticket

        def perform(self):
            return [self.patch.model_dump(exclude_unset=True), self.ticket.id]

    job = Apply(patch=Patch(name="Ann"), ticket=Ticket())
    assert result_of(jobs, job) == [{"name": "Ann"}, str(job.ticket.id)]


def test_a_subclasss_retry_rule_beats_its_bases_discard(jobs):
    class Base(Job, discard_on=OSError):
        pass

    class Child(Base, retry_on=RetryOn(TimeoutError, attempts=2)):
        def perform(self):
            raise TimeoutError

    assert len(result_of(jobs, Child())) == 2


def test_async_hooks_pass_on_context_and_a_task_group_passes_on_a_signal(jobs):
    tenant, runs = contextvars.ContextVar("tenant"), []

    class Async(Job, max_attempts=1):
        async def before_perform(self):
            tenant.set("acme")

        async def work(self):
            runs.append(tenant.get())
            if len(runs) == 1:
                raise Snooze(5)

        async def perform(self):
            async with asyncio.TaskGroup() as group:
                group.create_task(self.work())
            return runs

    assert result_of(jobs, Async()) == ["acme", "acme"]


def test_an_attribute_with_a_hooks_name_does_not_hide_the_bases_hook(jobs):
    calls = []

    class Base(Job, max_attempts=1):
        def failed(self, failure):
            calls.append("base")

    class Child(Base):
        def perform(self):
            raise ValueError

        def failed(self, failure):
            self.failed = True

    result_of(jobs, Child())
    assert calls == ["base"]


def test_a_secret_is_cut_out_even_if_the_job_drops_it_or_cannot_be_loaded(jobs):
    class Token:
        def __init__(self, text):
            self.text = text

    def reject(text):
        raise OSError(f"{text} has expired")

    erelong.register_type(Token, dump=lambda token: token.text, load=reject, stored_as=str)

    class Drops(Job, max_attempts=1):
        words: Sensitive[list[str]]

        def perform(self):
            raise ValueError(" ".join(vars(self).pop("words")))

    class Loads(Job, max_attempts=1):
        token: Sensitive[Token]

        def perform(self): ...

    assert result_of(jobs, Drops(words=["hunter2", "s"]))[0].message == "[sensitive] [sensitive]"
    assert result_of(jobs, Loads(token=Token("hunter2")))[0].message == "[sensitive] has expired"


def test_every_module_under_the_jobs_package_is_imported(tmp_path, monkeypatch):
    (tmp_path / "shop_jobs/billing").mkdir(parents=True)
    for path, name in (("billing/charge.py", "InAFolder"), ("mail copy.py", "WithASpace")):
        source = f"import erelong\nclass {name}(erelong.Job):\n    def perform(self): ..."
        (tmp_path / "shop_jobs" / path).write_text(source)
    (tmp_path / "shop_jobs/templates").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    registry.load("shop_jobs")
    assert not hasattr(__import__("shop_jobs"), "templates")
    assert {"InAFolder", "WithASpace"} <= {spec.name for spec in registry.public()}
