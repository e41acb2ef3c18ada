from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

import erelong
from erelong import Discard, Fail, Job, Retry, RetryOn, Snooze, current_job, rescue_from

script = []
ran = []


class Scripted(Job, max_attempts=3, backoff=10):
    """Raises the script's errors in turn, then succeeds."""

    def perform(self):
        ran.append((current_job().attempt, datetime.now(UTC)))
        if script:
            raise script.pop(0)


@pytest.fixture
def play(stack):
    def play(job, *errors, **options):
        script[:], ran[:] = errors, []
        handle = job.enqueue(**options)
        stack.travel(timedelta(days=2))
        waits = [(later - earlier).total_seconds() for (_, earlier), (_, later) in pairwise(ran)]
        return handle.status(), waits

    return play


def test_retry_on_gives_an_error_its_own_attempts_and_wait(play):
    class Patient(Scripted, retry_on=[RetryOn(OSError, attempts=5, wait=[60, 120])]):
        pass

    status, waits = play(Patient(), *[TimeoutError()] * 9)
    assert (status.state, waits) == ("dead", [60, 120, 120, 120])
    status, waits = play(Patient(), *[KeyError()] * 9)
    assert (status.state, waits) == ("dead", [10, 10])


def test_a_rule_counts_only_its_own_errors_and_a_subclasss_comes_first(play):
    class Parent(Scripted, max_attempts=9, retry_on=RetryOn(LookupError, attempts=2, wait=1)):
        pass

    class Child(Parent, retry_on=RetryOn(KeyError, wait=5)):
        pass

    status, waits = play(Child(), KeyError(), KeyError(), IndexError(), IndexError())
    assert (status.state, waits) == ("dead", [5, 5, 1])


def test_discard_on_ends_a_job_quietly_and_adds_up_with_its_bases(play, stack):
    class Parent(Scripted, discard_on=KeyError):
        pass

    class Child(Parent, discard_on=(OSError,)):
        pass

    for error in (KeyError(), TimeoutError(), Discard("stale")):
        status, waits = play(Child(), error)
        assert (status.state, status.errors[0].type, waits) == (
            "discarded",
            type(error).__name__,
            [],
        )
    assert stack.alerts == []


def test_retry_chooses_the_wait_and_uses_an_attempt(play):
    status, waits = play(Scripted(), Retry(after=timedelta(hours=2)), Retry(), Retry(after=1))
    assert (status.state, waits) == ("dead", [7200, 10])


def test_a_snooze_uses_no_attempt(play):
    status, waits = play(Scripted(), *[Snooze(1000)] * 5)
    assert (status.state, status.attempts, status.errors, waits) == ("succeeded", 1, [], [1000] * 5)


def test_fail_skips_the_retries_and_alerts(play, stack):
    status, waits = play(Scripted(), Fail("the card is stolen"))
    assert (status.state, waits) == ("dead", [])
    assert "the card is stolen" in stack.alerts[0]


def test_a_handler_may_rescue_a_job_or_choose_another_outcome(play):
    class Careful(Scripted):
        @rescue_from(KeyError)
        def missing(self, error):
            return f"no {error}"

        @rescue_from(OSError)
        async def busy(self, error):
            raise Retry(after=77) from error

    status, waits = play(Careful(), ConnectionError(), KeyError("k"))
    assert (status.state, status.result, waits) == ("succeeded", "no 'k'", [77])
    assert status.errors[0].type == "ConnectionError"


def test_a_job_is_not_started_after_its_deadline(play, stack):
    class Perishable(Scripted, deadline=15):
        pass

    status, waits = play(Perishable(), KeyError(), KeyError(), delay=3600)
    assert (status.state, status.errors[-1].type, waits) == ("discarded", "DeadlineExceeded", [10])
    status, _ = play(Scripted(), delay=60, deadline=datetime.now(UTC) + timedelta(seconds=59))
    assert (status.state, ran, stack.alerts) == ("discarded", [], [])


def test_a_backoff_function_that_breaks_falls_back_on_the_default(play):
    class Broken(Scripted, backoff=lambda attempt: 1 / 0):
        pass

    status, waits = play(Broken(), KeyError())
    assert (status.state, waits) == ("succeeded", [3])


def test_a_job_survives_changes_to_its_class(stack):
    class Report(Job):
        month: int
        legacy: str

        def perform(self): ...

    handle = Report(month=3, legacy="x").enqueue(delay=timedelta(days=30))
    erelong.execution.registry._specs.pop("Report")

    class Statement(Job, aliases=["Report"]):
        month: int
        currency: str = "EUR"

        def perform(self):
            return [self.month, self.currency]

    stack.travel(timedelta(days=30))
    assert handle.status().result == [3, "EUR"]
