"""One event loop for all of a process's jobs."""

import asyncio
import contextvars
import multiprocessing
import sys
import threading

import pytest

from erelong import Job, enqueue_all
from erelong.execution import awaiting
from erelong.util import threads

seen = []


@pytest.fixture(autouse=True)
def _clear():
    seen.clear()


async def loop():
    return asyncio.get_running_loop()


class Looks(Job, max_attempts=2, backoff=0):
    async def before_perform(self):
        seen.append(await loop())

    async def perform(self):
        seen.append(await loop())
        raise ValueError

    async def failed(self, failure):
        seen.append(await loop())


def test_jobs_and_all_their_hooks_share_one_open_loop(stack):
    class Alone(Looks, isolated=True): ...

    enqueue_all([Looks(), Looks(), Alone()])
    stack.drain()
    with pytest.raises(ValueError, match=r"^$"):
        Looks().perform_now()
    assert (len(seen), len(set(seen)), seen[0].is_closed()) == (17, 1, False)


def test_jobs_side_by_side_keep_their_own_context(stack):
    label, together = contextvars.ContextVar("label"), asyncio.Barrier(3)

    class Labelled(Job):
        text: str

        async def before_perform(self):
            label.set(self.text)

        async def perform(self):
            await together.wait()
            return label.get()

    handles = enqueue_all(Labelled(text=text) for text in "abc")
    stack.drain()
    assert [handle.status().result for handle in handles] == list("abc")


class Answers(Job):
    async def perform(self):
        return await asyncio.sleep(0, 42)


class Asks(Job):
    async def perform(self):
        return Answers().perform_now()


def test_perform_now_works_inside_any_running_loop():
    async def application():
        return Answers().perform_now(), Asks().perform_now()

    assert asyncio.run(application()) == (42, 42)
    assert Asks().perform_now() == threads.spawn(Asks().perform_now).result() == 42


def test_a_failed_coroutines_tasks_end_but_a_librarys_go_on():
    library = {"__name__": "some_client", "asyncio": asyncio}
    exec("def start(): return asyncio.create_task(asyncio.sleep(60))", library)

    async def fails():
        raise ValueError("no")

    async def work():
        seen.extend([library["start"](), asyncio.create_task(asyncio.sleep(60))])
        await asyncio.gather(fails(), sibling())

    async def sibling():
        seen.append(asyncio.current_task())
        await asyncio.sleep(60)

    with pytest.raises(ValueError, match="no"):
        awaiting.call(work)
    assert [task.done() for task in seen] == [False, True, True]
    seen[0].get_loop().call_soon_threadsafe(seen[0].cancel)


def test_a_task_that_a_successful_job_leaves_goes_on():
    go, went = asyncio.Event(), threading.Event()

    async def background():
        await go.wait()
        went.set()

    async def work():
        seen.append(asyncio.create_task(background()))

    awaiting.call(work)
    seen[0].get_loop().call_soon_threadsafe(go.set)
    assert went.wait(20)


@pytest.mark.parametrize("start", [threads.here, threads.spawn])
def test_no_job_can_end_the_loop(start):
    async def exits():
        sys.exit(3)

    async def work():
        (await loop()).stop()
        await asyncio.create_task(exits())

    before = awaiting.call(loop)
    with pytest.raises(SystemExit):
        start(lambda: awaiting.call(work)).result()
    assert start(lambda: awaiting.call(loop)).result() is before


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_gets_a_loop_of_its_own():
    parents = awaiting.call(loop)

    def child():
        sys.exit(threads.spawn(lambda: awaiting.call(loop)).result() is parents)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(20)
    assert process.exitcode == 0
    assert threads.spawn(lambda: awaiting.call(loop)).result() is parents
