import contextlib
import itertools
import time

import pytest

import erelong
import ordered
from erelong import Cron, EnqueueError, Fail, Job, Limit, Retry, Snooze, enqueue_all
from erelong.engine import pauses
from erelong.execution.ordering import Debounce, InOrder
from erelong.store import ledger
from erelong.util import clock, threads
from ordered import Died

runs, during = [], {}
LARGE = "x" * 40_000


class Base(Job):
    n: int = 0
    doc: str = "a"
    text: str = ""

    def perform(self):
        runs.append((self.doc, self.n))
        during.pop(self.n, lambda: None)()


class Reindex(Base, debounce=Debounce(30, key="doc", max_wait=100)): ...


@pytest.fixture
def world():
    runs.clear()
    during.clear()
    with ordered.world() as made:
        yield made


def seen(doc="a"):
    return [n for key, n in runs if key == doc]


def raising(error):
    def act():
        raise error

    return act


def blobs(world):
    return len(world.adapter.backend.blobs._blobs)


def test_a_burst_makes_one_run_with_the_latest_arguments_and_a_handful_of_messages(world):
    handles = []
    for n in range(1000):
        handles.append(Reindex(n=n).enqueue())
        world.run(0.05)
    Reindex(n=7, doc="b").enqueue()
    world.run(29)
    assert runs == []
    world.run(2)
    assert sorted(runs) == [("a", 999), ("b", 7)]
    assert (len(set(handles)), sum(handle.created for handle in handles)) == (1, 1)
    assert world.calls["send"] < 10
    assert world.lasting() == set()


def test_a_list_is_one_write_of_its_last_job(world):
    handles = enqueue_all(Reindex(n=n) for n in range(1000))
    assert world.calls["put"] == 3
    world.run(30)
    assert (seen(), handles[-1].created, len(set(handles))) == ([999], True, 1)


@pytest.mark.parametrize(("max_wait", "expected"), [(100, [9, 19, 29]), (None, [29])])
def test_a_steady_stream_cannot_starve_it(world, max_wait, expected):
    class Steady(Base, debounce=Debounce(30, key="doc", max_wait=max_wait)): ...

    for n in range(35):
        Steady(n=n).enqueue()
        world.run(10)
    assert seen() == expected


def test_without_a_key_only_equal_arguments_share_a_run(world):
    class Whole(Base, debounce=Debounce(30)): ...

    for n in (1, 2, 1):
        Whole(n=n).enqueue()
    world.run(30)
    assert sorted(seen()) == [1, 2]


def test_an_enqueue_during_a_run_gets_a_later_run_that_does_not_overlap(world):
    def meanwhile():
        Reindex(n=1).enqueue()
        Reindex(n=2).enqueue()
        world.shift(40)
        while delivery := world.adapter.transport.take(clock.now()):
            world.adapter.deliver(delivery)
        Reindex(n=3).enqueue()
        runs.append(("a", "ended"))

    during[0] = meanwhile
    Reindex(n=0).enqueue()
    world.run(200)
    assert seen() == [0, "ended", 3]


def test_a_retry_takes_the_latest_arguments_and_keeps_its_back_off(world):
    during[0] = raising(Retry(after=500))
    first = Reindex(n=0).enqueue()
    world.run(31)
    assert Reindex(n=1).enqueue() == first
    world.run(490)
    assert seen() == [0]
    world.run(10)
    assert (seen(), first.status().attempts) == ([0, 1], 2)


@pytest.mark.parametrize("error", [Snooze(100), Retry(after=100)])
def test_a_job_that_is_part_way_through_keeps_its_arguments(world, error):
    def save_and_stop():
        erelong.Cursor("rows", 0).save(5)
        raise error

    during[0] = save_and_stop
    first = Reindex(n=0).enqueue()
    world.run(31)
    assert Reindex(n=1).enqueue() != first
    world.run(200)
    assert seen() == [0, 0, 1]


@pytest.mark.parametrize("end", ["dead", "cancelled", "succeeded"])
def test_a_job_that_has_ended_neither_takes_an_enqueue_nor_holds_it_up(world, end):
    during[0] = raising(Fail("no")) if end == "dead" else lambda: None
    first = Reindex(n=0).enqueue()
    if end == "cancelled":
        first.cancel()
    world.run(30)
    assert Reindex(n=1).enqueue().created
    world.run(30)
    assert (seen()[-1], first.status().state) == (1, end)


def test_racing_enqueues_make_one_job_and_keep_one_object_of_large_arguments(world):
    world.before = lambda *call: time.sleep(0)
    handles = threads.each(lambda n: Reindex(n=n, text=LARGE).enqueue(), range(40), 8)
    world.run(30)
    assert (len(set(handles)), len(runs), handles[0].status().state) == (1, 1, "succeeded")
    world.shift(2 * 86_400)
    world.sweep()
    assert (blobs(world), world.lasting()) == (0, set())


def test_large_arguments_that_are_replaced_are_deleted(world):
    for n, (text, kept) in enumerate([(LARGE, 1), (LARGE, 1), ("", 0), (LARGE, 1)]):
        Reindex(n=n, text=text).enqueue()
        assert blobs(world) == kept
    world.run(30)
    assert (seen(), blobs(world)) == ([3], 0)


@pytest.mark.parametrize("error", [erelong.ServiceError, Died])
@pytest.mark.parametrize("times", [1, 1000])
@pytest.mark.parametrize("earlier", [0, 1])
def test_an_enqueue_that_fails_at_any_call_spoils_no_other(world, earlier, times, error):
    for call in itertools.count():
        doc, job = str(call), Reindex(n=1, doc=str(call), text=LARGE)
        enqueue_all([Reindex(n=0, doc=doc, text=LARGE)] * earlier)
        with (
            world.failing(call, error, times=times) as failed,
            contextlib.suppress(EnqueueError, Died),
        ):
            job.enqueue()
        job.enqueue()
        world.run(30)
        assert seen(doc) == [1], failed
        if not failed:
            break
    world.shift(2 * 86_400)
    world.sweep()
    assert blobs(world) == 0


def test_a_refused_enqueue_does_not_take_back_the_job_that_it_would_have_replaced(world):
    for call in itertools.count():
        Reindex(n=0, doc=str(call)).enqueue()
        with world.failing(call) as failed, contextlib.suppress(EnqueueError):
            Reindex(n=1, doc=str(call)).enqueue()
        world.run(30)
        assert seen(str(call)) in ([0], [1])
        if not failed:
            break


def deployed(**options):
    return type("Changing", (Base,), {"__module__": __name__}, **options)


@pytest.mark.parametrize(
    "options", [{}, {"debounce": Debounce(30, key="text")}, {"order": InOrder("doc")}]
)
def test_a_deploy_that_removes_or_changes_it_loses_no_run(world, options):
    deployed(debounce=Debounce(30, key="doc"))(n=0).enqueue()
    deployed(**options)(n=1).enqueue()
    world.run(30)
    assert sorted(seen()) == [0, 1]
    assert world.lasting() == set()


def test_a_job_from_before_the_deploy_that_added_it_still_runs(world):
    deployed()(n=0).enqueue(delay=10)
    deployed(debounce=Debounce(30, key="doc"))(n=1).enqueue()
    world.run(30)
    assert sorted(seen()) == [0, 1]


def test_the_first_release_leaves_a_debounced_job_alone(world):
    assert ledger.record(Reindex().enqueue().id).v == 2


@pytest.mark.parametrize(
    ("option", "value"), [("order", InOrder()), ("unique_for", 60), ("cron", Cron("* * * * *"))]
)
def test_class_options_that_contradict_it_are_refused(option, value):
    with pytest.raises(erelong.InvalidDefinition, match=f"both debounce and {option}"):
        deployed(debounce=Debounce(30), **{option: value})


def test_enqueue_options_that_contradict_it_are_refused(world):
    at = clock.to_datetime(clock.now())
    for option, value in {"delay": 5, "at": at, "idempotency_key": "k"}.items():
        with pytest.raises(erelong.InvalidJob, match=f"{option} cannot be used with debounce"):
            Reindex().enqueue(**{option: value})


def test_bad_times_are_refused():
    with pytest.raises(erelong.InvalidDefinition, match="max_wait is 10, less than wait"):
        Debounce(30, max_wait=10)
    with pytest.raises(erelong.ErelongError, match="wait"):
        Debounce(0)


def test_large_arguments_outlive_the_sweep_when_the_job_takes_a_dead_producers_id(world):
    class Patient(Base, debounce=Debounce(3 * 86_400, key="doc")): ...

    with world.failing(2, Died, times=1000), contextlib.suppress(Died):
        Patient(n=0).enqueue()
    Patient(n=1, text=LARGE).enqueue()
    world.run(2 * 86_400)
    world.sweep()
    world.run(86_400)
    assert seen() == [1]


def test_a_constant_key_makes_one_run_for_the_whole_class(world):
    ran = []

    @erelong.task(debounce=Debounce(30, key=lambda job: "all"))
    def rebuild(revision: int):
        ran.append(revision)

    for revision in range(3):
        rebuild.enqueue(revision)
    world.run(60)
    assert ran == [2]


def test_a_class_deadline_counts_from_the_latest_enqueue(world):
    class Prompt(Base, debounce=Debounce(30, key="doc"), deadline=60): ...

    during[0] = raising(Retry(after=500))
    first = Prompt(n=0).enqueue()
    world.run(520)
    assert Prompt(n=1).enqueue() == first
    world.run(30)
    assert seen() == [0, 1]


def test_a_job_that_was_woken_for_a_slot_is_not_put_off_while_others_wait(world):
    class Single(Base, debounce=Debounce(30, key="doc"), concurrency=Limit(1)): ...

    def line_up():
        for doc in "bc":
            Single(doc=doc).enqueue()
            world.shift(30)
            while delivery := world.adapter.transport.take(clock.now()):
                world.adapter.deliver(delivery)
        pauses.mark("default")  # so this thread wakes the next job, and does not run it

    during[9] = line_up
    Single(n=9).enqueue()
    world.shift(30)
    world.adapter.deliver(world.adapter.transport.take(clock.now()))
    Single(n=1, doc="b").enqueue()
    world.run()
    assert runs == [("a", 9), ("b", 1), ("c", 0)]


@pytest.mark.parametrize(("wait", "depth"), [(30, 1), (3600, 0)])
def test_a_job_that_enqueues_its_next_run_for_much_later_is_no_runaway(world, wait, depth):
    class Routine(Base, debounce=Debounce(wait, key="doc")): ...

    handles = [Routine().enqueue()]
    during[0] = lambda: handles.append(Routine(n=1).enqueue())
    world.run(wait)
    assert ledger.record(handles[1].id).depth == depth
