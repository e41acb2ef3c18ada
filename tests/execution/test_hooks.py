import asyncio
import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import erelong
from erelong import Halt, Job, current_job, enqueue_all

calls = []


@pytest.fixture(autouse=True)
def _clear():
    calls.clear()


def hooks_of(label):
    def plain(name):
        return lambda self: calls.append(f"{label}.{name}")

    def around(name):
        def hook(self):
            calls.append(f"{label}.{name}(")
            yield
            calls.append(f"{label}.{name})")

        return hook

    return {
        **{f"{w}_{what}": plain(w) for w in ("before", "after") for what in ("enqueue", "perform")},
        **{f"around_{what}": around("around") for what in ("enqueue", "perform")},
    }


Base = type("Base", (Job,), hooks_of("base"))
Mixin = type("Mixin", (), hooks_of("mixin"))


def test_hooks_run_from_the_base_inwards_and_back_out(jobs):
    own = type(
        "Own", (Mixin, Base), {**hooks_of("own"), "perform": lambda self: calls.append("work")}
    )
    inwards = ["base", "mixin", "own"]
    going_in = [f"{c}.before" for c in inwards] + [f"{c}.around(" for c in inwards]
    coming_out = [f"{c}.around)" for c in inwards[::-1]] + [f"{c}.after" for c in inwards[::-1]]
    own().enqueue()
    assert calls == going_in + coming_out
    calls.clear()
    jobs.perform_enqueued()
    assert calls == [*going_in, "work", *coming_out]


def test_a_hook_that_calls_super_does_not_run_its_base_twice():
    class Polite(Base):
        def before_perform(self):
            calls.append("own.before")
            super().before_perform()

        def perform(self): ...

    Polite().perform_now()
    assert [call for call in calls if "before" in call] == ["base.before", "own.before"]


def on_a_thread(call):
    with ThreadPoolExecutor() as pool:
        pool.submit(call).result()


@pytest.mark.parametrize("name", ["before_perform", "after_perform", "after_enqueue"])
@pytest.mark.parametrize(
    "how",
    [
        lambda job, name: None,
        lambda job, name: getattr(super(type(job), job), name)(),
        lambda job, name: [getattr(base, name)(job) for base in (Base, Mixin, Base)],
        lambda job, name: on_a_thread(getattr(super(type(job), job), name)),
    ],
)
def test_each_hook_runs_once_however_another_calls_it(jobs, name, how):
    async def hook(self):
        how(self, name)

    left, right = type("Left", (Mixin, Base), {}), type("Right", (Base,), {})
    job = type("Diamond", (left, right), {name: hook, "perform": lambda self: None})()
    enqueue_all([job, job])
    jobs.perform_enqueued()
    for label in ("base", "mixin"):
        assert calls.count(f"{label}.before") == calls.count(f"{label}.after") == 4


def test_super_gives_what_the_bases_hook_gave_and_enters_nothing_twice():
    class Connected(Job):
        async def before_perform(self):
            calls.append("check")
            return "checked"

        @contextlib.contextmanager
        def around_perform(self):
            calls.append("connect")
            yield "connection"

    class Middle(Connected):
        def around_perform(self):
            with super().around_perform() as connection:
                calls.append(connection)
                yield

    class Query(Middle):
        async def before_perform(self):
            calls.append(await super().before_perform())

        def around_perform(self):
            yield from super().around_perform()

        def perform(self): ...

    Query().perform_now()
    assert calls == ["check", "checked", "connect", "connection"]


def test_one_job_object_on_two_threads_has_two_runs_and_none_afterwards():
    together = threading.Barrier(2, timeout=10)

    class Shared(Base):
        def perform(self): ...

        def after_perform(self):
            together.wait()
            super().after_perform()

    job = Shared()
    with ThreadPoolExecutor() as pool:
        list(pool.map(Job.perform_now, [job, job]))
    Base.after_perform(job)
    assert calls.count("base.after") == 3


def test_enqueue_hooks_fire_in_bulk_and_may_change_arguments(jobs):
    class Tidy(Base):
        email: str

        def before_enqueue(self):
            self.email = self.email.lower()

        def perform(self): ...

    enqueue_all(Tidy(email=f"A{n}") for n in range(3))
    assert [calls.count(f"base.{hook}") for hook in ("before", "around(", "around)", "after")] == [
        3
    ] * 4
    assert [captured.job.email for captured in jobs.enqueued] == ["a0", "a1", "a2"]


@pytest.mark.parametrize("halt", [lambda: False, lambda: (_ for _ in ()).throw(Halt("opted out"))])
def test_before_enqueue_halts_visibly(jobs, halt):
    class Guarded(Job):
        wanted: bool

        def before_enqueue(self):
            return None if self.wanted else halt()

        def perform(self): ...

    with pytest.raises(Halt):
        Guarded(wanted=False).enqueue()
    with pytest.raises(Halt):
        enqueue_all([Guarded(wanted=True), Guarded(wanted=False)])
    jobs.assert_not_enqueued()


def test_around_enqueue_sees_a_refusal_and_after_enqueue_does_not_run(stack, faults):
    class Watched(Job):
        def around_enqueue(self):
            try:
                yield
            except erelong.ServiceError:
                calls.append("refused")

        def after_enqueue(self):
            calls.append("after")

        def perform(self): ...

    faults.fail("SendMessage")
    with pytest.raises(erelong.EnqueueError):
        Watched().enqueue()
    assert calls == ["refused"]


def test_an_after_hook_that_raises_changes_nothing(jobs):
    class Careless(Job):
        def after_enqueue(self):
            raise RuntimeError

        def perform(self):
            calls.append("work")

        def after_perform(self):
            raise RuntimeError

    handle = Careless().enqueue()
    jobs.perform_enqueued()
    assert (calls, handle.status().state) == (["work"], "succeeded")


def test_an_around_hook_must_yield():
    with pytest.raises(erelong.InvalidDefinition, match="yield"):

        class Wrong(Job):
            def around_perform(self, proceed):
                proceed()


def test_async_hooks_share_the_loop_of_an_async_perform(jobs):
    class Async(Job):
        async def before_perform(self):
            calls.append(asyncio.get_running_loop())

        @contextlib.contextmanager
        def around_perform(self):
            yield

        async def perform(self):
            return asyncio.get_running_loop() is calls[0]

    handle = Async().enqueue()
    jobs.perform_enqueued()
    assert handle.status().result is True


class Flaky(Job, max_attempts=2):
    fails: int

    def perform(self):
        if current_job().attempt <= self.fails:
            raise KeyError("flaky")


def test_events_fire_for_every_attempt_and_for_the_death(stack):
    for event in ("before", "after", "error", "failed"):
        erelong.on(event)(
            lambda job, *more, event=event: calls.append((event, job.fails, *map(type, more)))
        )
    Flaky(fails=1).enqueue()
    stack.travel(60)
    Flaky(fails=2).enqueue()
    stack.travel(60)
    assert calls == [
        *[("before", 1), ("error", 1, KeyError), ("before", 1), ("after", 1)],
        *[("before", 2), ("error", 2, KeyError)] * 2,
        ("failed", 2, erelong.Failure),
    ]


def test_a_listener_that_raises_changes_no_outcome(jobs):
    def broken(*args):
        raise SystemExit

    def swallows_then_raises(job):
        with contextlib.suppress(KeyError):
            yield
        raise RuntimeError

    for event in ("enqueue", "before", "after", "error", "failed"):
        erelong.on(event)(broken)
    erelong.on("around")(swallows_then_raises)
    good, bad = enqueue_all([Flaky(fails=0), Flaky(fails=2)])
    jobs.perform_enqueued(allow_dead=True)
    assert (good.status().state, good.status().attempts) == ("succeeded", 1)
    assert [error.type for error in bad.status().errors] == ["KeyError"] * 2


def test_context_travels_to_the_run_its_log_line_and_its_own_jobs(jobs, capsys):
    class Parent(Job):
        generations: int

        def perform(self):
            calls.append(dict(current_job().context))
            if self.generations:
                Parent(generations=self.generations - 1).enqueue()

    erelong.on("enqueue")(lambda job: {"left": job.generations})
    with erelong.context(request_id="r-1"):
        Parent(generations=1).enqueue()
    jobs.perform_enqueued()
    assert calls == [{"request_id": "r-1", "left": 1}, {"request_id": "r-1", "left": 0}]
    assert capsys.readouterr().out.count('"request_id":"r-1"') == 2
    assert erelong.current_context() == {}


def test_context_must_be_json(jobs):
    refused = pytest.raises(erelong.InvalidJob, match=r"context \(user\)")
    with erelong.context(user=object()), refused:
        Flaky(fails=0).enqueue()
