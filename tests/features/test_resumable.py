import contextlib

import pytest

import erelong
from erelong import Cursor, Job, current_job, step
from erelong.util import clock

done = []


@pytest.fixture(autouse=True)
def _clear():
    done.clear()


class Export(Job, max_attempts=1):
    rows: int

    def perform(self):
        name = step("open", lambda: done.append("open") or "file-1")
        cursor = Cursor("rows", start=0)
        for row in range(cursor.value, self.rows):
            clock.sleep(40)  # the local stack's clock moves instead
            done.append(row)
            cursor.save(row + 1)
        step("close", lambda: done.append("close"))
        return name


def test_a_job_longer_than_an_invocation_goes_on_without_using_an_attempt(stack, faults):
    handle = Export(rows=30).enqueue()
    stack.drain()
    status = handle.status()
    assert done == ["open", *range(30), "close"]
    assert (status.state, status.attempts, status.errors, status.result) == (
        "succeeded",
        1,
        [],
        "file-1",
    )
    assert faults.count("SendMessage") >= 30 * 40 / 300


def test_a_retry_and_a_redrive_skip_finished_steps(jobs):
    class Checkout(Job, max_attempts=2):
        async def perform(self):
            async def charge():
                done.append("charge")
                return {"id": "ch_1"}

            paid = await step("charge", lambda: charge())
            done.append(paid.pop("id"))
            if len(done) < 4:
                raise ConnectionError

    handle = Checkout().enqueue()
    jobs.perform_enqueued(allow_dead=True)
    erelong.redrive(handle)
    jobs.perform_enqueued()
    assert done == ["charge", "ch_1", "ch_1", "ch_1"]


def test_progress_survives_a_crash(stack):
    class Crashy(Export, max_attempts=2):
        pass

    handle = Crashy(rows=2).enqueue()
    stack.crash_next_attempt(handle)
    stack.travel(3600)
    assert (done, handle.status().attempts) == (["open", 0, 1, "close"], 2)


def test_a_result_that_cannot_be_saved_names_its_step():
    class Wrong(Job):
        def perform(self):
            step("when", lambda: current_job().scheduled_for)

    with pytest.raises(erelong.Fail, match="step:when cannot be saved"):
        Wrong().perform_now()


def test_a_name_used_twice_is_an_error_unless_the_first_try_raised():
    class Loops(Job):
        def perform(self):
            with contextlib.suppress(ZeroDivisionError):
                step("send", lambda: 1 / 0)
            for _ in range(2):
                step("send", lambda: done.append("sent"))

    with pytest.raises(erelong.Fail, match="Two steps are named 'send'"):
        Loops().perform_now()
    assert done == ["sent"]
