"""`@task` makes a job of a function."""

from __future__ import annotations

import asyncio
import copy
import functools
import inspect
import json
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal

import pytest

import erelong
from erelong import Cron, InvalidDefinition, InvalidJob, Job, Limit, Sensitive, task
from erelong.execution import registry
from erelong.testing import local_stack


@task(queue="low", max_attempts=2)
def resize(key: str, width: int = 800) -> Size:
    """Scale an image."""
    return Size(key, Decimal(width))


@dataclass
class Size:
    key: str
    width: Decimal


def test_a_task_is_still_its_function():
    assert resize("a", width=2) == Size("a", Decimal(2))
    assert (resize.__name__, resize.__doc__) == ("resize", "Scale an image.")
    assert list(inspect.signature(resize).parameters) == ["key", "width"]
    assert copy.deepcopy(resize) is resize


def test_a_task_is_enqueued_as_a_job(jobs):
    handle = resize.enqueue("a")
    resize.job(key="b", width=2).enqueue(delay=60)
    jobs.assert_enqueued(resize, key="a", width=800, queue="low", count=1)
    jobs.assert_enqueued(resize.job("b", 2), delay=60)
    jobs.assert_not_enqueued(resize, key="c")
    assert handle.result() == Size("a", Decimal(800))
    assert (handle.status().job, handle.status().max_attempts) == ("resize", 2)


def test_every_kind_of_parameter_arrives(jobs):
    @task
    def everything(a, /, b: Decimal, *rest: Decimal, c=(), d: int = None, **more: timedelta):  # noqa: RUF013
        return repr((a, b, rest, c, d, more))

    for args, kwargs in [
        ([[1], Decimal(2)], {}),
        (
            ["a", Decimal(2), Decimal(3)],
            {"c": (1,), "d": 4, "a": timedelta(1), "rest": timedelta(2)},
        ),
    ]:
        assert everything.enqueue(*args, **kwargs).result() == everything(*args, **kwargs)


NAMES = [name for name in vars(Job) if name[0] != "_"] + ["self", "cls", "queue", "delay", "_x"]


@pytest.mark.parametrize("name", NAMES)
def test_a_parameter_may_have_any_name(jobs, name):
    scope = {"__name__": __name__}
    exec(f"def clash({name}: int, other: int = 0): return {name} + other", scope)
    clash = task(scope["clash"], unique_for=60, unique_key=name, concurrency=Limit(1, key=name))
    job = clash.job(**{name: 1})
    assert (repr(job), job.perform_now()) == (f"clash({name}=1, other=0)", 1)
    handle = job.set(tags=["a"]).enqueue(delay=1)
    assert asyncio.run(clash.aenqueue(1, 5)) == handle
    assert clash.enqueue(2).created
    jobs.assert_enqueued(clash, arguments={name: 1}, count=1)
    assert handle.result() == 1


def test_an_async_decorated_function_with_a_local_type(jobs):
    @dataclass
    class Local:
        n: int

    def doubled(function):
        @functools.wraps(function)
        async def wrapper(*args, **kwargs):
            return Local(2 * (await function(*args, **kwargs)).n)

        return wrapper

    @task
    @doubled
    async def echo(value: Local) -> Local:
        return value

    assert echo.enqueue(Local(2)).result() == asyncio.run(echo(Local(2))) == Local(4)


def test_a_base_gives_options_and_hooks_and_events_see_the_job(jobs):
    seen = []

    class Base(Job, queue="high", max_attempts=1):
        def failed(self, failure):
            seen.append(failure.type)

    @task(base=Base)
    def charge(failed: int, card: Sensitive[str]):
        if len(seen) < 2:
            raise KeyError(card)

    erelong.on("before")(lambda job: seen.append(repr(job)))
    handle = charge.enqueue(1, "4242-4242-4242")
    with pytest.raises(erelong.JobFailed, match="KeyError") as raised:
        handle.result()
    assert "4242" not in str(raised.value) + seen[0]
    assert (seen[1], raised.value.status.queue) == ("KeyError", "high")
    assert erelong.redrive(job=charge).redriven == [handle.id]
    assert handle.result() is None


def test_a_wrong_call_is_refused(jobs):
    with pytest.raises(InvalidJob, match="resize: missing a required argument: 'key'"):
        resize.enqueue()
    with pytest.raises(InvalidJob, match="unexpected keyword argument 'delay'"):
        resize.enqueue("a", delay=5)
    with pytest.raises(InvalidJob, match=r"resize\.key: expected str, got int"):
        resize.enqueue(1)
    jobs.assert_not_enqueued()


def test_a_wrong_definition_is_refused():
    def generator():
        yield

    def private(_options): ...

    def resize(): ...

    for define, problem in [
        (lambda: task(generator), "has a `yield`"),
        (lambda: task("low"), "goes above a `def`"),
        (lambda: task(private), "uses the name _options"),
        (lambda: task(max_retries=3)(resize), "no option 'max_retries'"),
        (lambda: task(resize), "'resize' is taken"),
    ]:
        with pytest.raises(InvalidDefinition, match=problem):
            define()
    assert registry.find("resize").queue == "low"


def test_a_task_recurs_and_is_served_over_http():
    runs = []

    @task(cron=Cron("0 * * * *"))
    def hourly(n: int = 1):
        runs.append(n)

    with local_stack(cron=True) as stack:
        document = stack.request("GET", "/openapi.json").json()
        listed = {job["name"]: job for job in document["x-jobs"]}
        assert listed["resize"]["description"] == "Scale an image."
        assert listed["resize"]["schema"]["required"] == ["key"]
        stack.request("POST", "/jobs", json.dumps({"job": "hourly", "data": {"n": 2}}))
        stack.travel(timedelta(hours=1))
    assert runs == [2, 1]
