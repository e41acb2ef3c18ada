"""The durable calls in `async def`, with `await` and without."""

import asyncio
import gc
import inspect
from datetime import timedelta
from decimal import Decimal

import pytest

import erelong
from durable import job_of
from erelong import Job, run, run_all, sleep, step, wait_for
from erelong.testing import crash_at_every_step


class Echo(Job):
    text: str

    def perform(self) -> str:
        return self.text


def answer():
    return wait_for("answer")


async def awaited(self):
    await sleep("rest", 60)
    return await run("one", Echo(text=await wait_for("answer")))


async def assigned(self):
    sleep("rest", 60)
    text = wait_for("answer")
    [echoed] = run_all("all", [Echo(text=text)])
    return run("one", Echo(text=echoed))


async def compared(self):
    if not wait_for("flag"):
        return "yes" if wait_for("answer") == "yes" else "no"


async def looked_into(self):
    return wait_for("answer").lower()[:1] + run_all("all", [Echo(text="es")])[0]


async def collected(self):
    await asyncio.sleep(0)
    found = [run(letter, Echo(text=letter)) for letter in "ye"]
    found.append(run("s", Echo(text="s")))
    return "".join(found)


async def awaited_by_another(self):
    return await asyncio.wait_for(
        wait_for("answer"),
        timeout=60,
    )


async def gathered_from_a_generator(self):
    return "".join(await asyncio.gather(*(run(one, Echo(text=one)) for one in "yes")))


async def formatted(self):
    return f"{wait_for('answer')}"


async def through_a_plain_function(self):
    return answer()


async def awaited_through_a_plain_function(self):
    return await answer()


async def awaited_later(self):
    pending = wait_for("answer")
    assert inspect.isawaitable(pending)
    return await pending


async def gathered(self):
    calls = [run(letter, Echo(text=letter)) for letter in "ye"]
    found = await asyncio.gather(sleep("rest", 60), *calls, run("s", Echo(text="s")))
    return "".join(found[1:])


async def gathered_later(self):
    first = run("first", Echo(text="y"))
    second = run("second", Echo(text="es"))
    return "".join(await asyncio.gather(first, second))


async def in_a_task_group(self):
    async with asyncio.TaskGroup() as group:
        echoed = group.create_task(run("one", Echo(text="yes")))
        group.create_task(sleep("rest", 60))
    return echoed.result()


async def on_a_thread(self):
    return await asyncio.to_thread(answer)


@pytest.mark.parametrize(
    "perform",
    [
        awaited,
        assigned,
        compared,
        looked_into,
        collected,
        awaited_by_another,
        gathered_from_a_generator,
        formatted,
        through_a_plain_function,
        awaited_through_a_plain_function,
        awaited_later,
        gathered,
        gathered_later,
        in_a_task_group,
        on_a_thread,
    ],
)
def test_every_way_of_calling_gives_the_value(jobs, caplog, perform):
    handle = job_of(perform, max_attempts=1).enqueue()
    handle.signal("flag", False)
    handle.signal("answer", "yes")
    with crash_at_every_step():
        assert handle.result() == "yes"
    gc.collect()
    assert "never retrieved" not in caplog.text


@pytest.mark.parametrize("wait", [lambda: wait_for("go"), lambda: sleep("rest", timedelta(days=1))])
def test_a_job_does_not_pass_a_wait_that_it_did_not_await(jobs, wait):
    passed = []

    async def perform(self):
        beside = asyncio.ensure_future(step("beside", lambda: asyncio.sleep(0.01)))
        wait()
        passed.append(True)
        await beside

    handle = job_of(perform).enqueue()
    jobs.perform_enqueued(within=60)
    assert (handle.status().state, passed) == ("scheduled", [])


def test_a_step_can_be_awaited_whatever_its_work_returns(jobs):
    def price() -> Decimal:
        return Decimal("1.5")

    async def perform(self):
        pair = await step("pair", lambda: asyncio.gather(asyncio.sleep(0, 1), asyncio.sleep(0, 2)))
        on_thread = await erelong.astep("thread", lambda: asyncio.sleep(0, 3))
        return [str(await step("price", price)), str(step("plain", price)), *pair, on_thread]

    with crash_at_every_step():
        assert job_of(perform, max_attempts=1).enqueue().result() == ["1.5", "1.5", 1, 2, 3]
