"""Guards never raise, and errors arrive as they were raised."""

import asyncio
import contextlib
import dataclasses

import pytest

import erelong
from erelong import Discard, Fail, Job, Retry, RetryOn, Snooze, rescue_from
from erelong.execution import scopes
from erelong.model.directives import Interrupted, OutOfTime


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    key: str = "cat.png"


class Unprintable(Exception):
    def __str__(self):
        raise asyncio.CancelledError

    __repr__ = __str__


class Proxy(Exception):
    def __getattr__(self, name):
        raise KeyError(name)


class Empty(Exception):
    def __len__(self):
        return 0


class Nameless(type):
    @property
    def __module__(cls):
        raise RuntimeError


class Odd(Exception, metaclass=Nameless): ...


SLIPS = [asyncio.CancelledError, GeneratorExit, SystemExit, OutOfTime, Frozen, Unprintable, Odd]


def raising(make):
    def slip(*_):
        raise make()

    return slip


def ended(jobs, error, **options):
    class Raises(Job, **{"max_attempts": 2, "backoff": 1, **options}):
        def perform(self):
            raise error

    handle = Raises().enqueue()
    jobs.perform_enqueued(within=60, allow_dead=True)
    return handle.status()


@pytest.mark.parametrize("error", SLIPS, ids=range(len(SLIPS)))
def test_nothing_that_a_guarded_call_raises_changes_an_outcome(stack, monkeypatch, error):
    slip, runs = raising(error), []

    def late(*_):
        try:
            yield
        finally:
            slip()

    class Pay(Job, max_attempts=2, backoff=slip):
        fails: bool
        after_enqueue = after_perform = failed = slip
        around_enqueue = late

        def perform(self):
            runs.append(self.fails)
            return {}["card"] if self.fails else "paid"

    for event in ("enqueue", "before", "after", "error", "failed"):
        erelong.on(event)(slip)
    erelong.on("around")(late)
    monkeypatch.setattr(scopes, "registered", [contextlib.contextmanager(late)])
    good, bad = Pay(fails=False).enqueue(), Pay(fails=True).enqueue()
    stack.travel(300)
    assert (good.status().result, sorted(runs)) == ("paid", [False, True, True])
    assert [one.type for one in bad.status().errors] == ["KeyError"] * 2


@pytest.mark.parametrize(("event", "state"), [("before", "dead"), ("after", "succeeded")])
def test_an_interruption_ends_an_attempt_only_until_its_work_is_done(jobs, event, state):
    class Quick(Job, max_attempts=1):
        def perform(self): ...

    erelong.on(event)(raising(Interrupted))
    handle = Quick().enqueue()
    jobs.perform_enqueued(allow_dead=True)
    assert handle.status().state == state


def test_ctrl_c_in_a_hook_still_stops_the_program_that_enqueues(jobs):
    class Slow(Job):
        after_enqueue = raising(KeyboardInterrupt)

        def perform(self): ...

    with pytest.raises(KeyboardInterrupt):
        Slow().enqueue()


@pytest.mark.parametrize("kind", [Frozen, Unprintable, Proxy, Empty, Odd], ids=range(5))
def test_an_unusual_exception_is_recorded_as_itself_with_its_frames(jobs, kind):
    status = ended(jobs, kind(), discard_on=kind)
    assert (status.state, status.errors[0].type) == ("discarded", kind.__name__)
    assert "in perform" in status.errors[0].traceback


@pytest.mark.parametrize("place", ["perform", "step", "own context manager", "commit"])
def test_a_frozen_exception_reaches_hooks_listeners_and_the_caller(place):
    seen, slip = [], raising(Frozen)

    class Fetch(Job):
        def around_perform(self):
            try:
                yield
                slip()
            except Frozen as error:
                seen.append(error)
                raise

        def perform(self):
            if place == "step":
                erelong.step("fetch", slip)
            if place == "own context manager":
                contextlib.contextmanager(lambda: (yield))()(slip)()
            if place == "perform":
                slip()

    erelong.on("around")(lambda job: (yield))
    erelong.on("error")(lambda job, error: seen.append(error))
    with pytest.raises(Frozen), erelong.context(user=1):
        Fetch().perform_now()
    assert seen == [Frozen()] * 2


def group(*errors):
    return BaseExceptionGroup("tasks", [errors[0], BaseExceptionGroup("inner", errors[1:])])


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ((KeyError(), KeyError()), ("discarded", 1, "KeyError")),
        ((KeyError(), IndexError(), Discard()), ("discarded", 1, "KeyError")),
        ((Fail("no"), Fail("never")), ("dead", 1, "Fail")),
        ((TimeoutError(), ConnectionError()), ("dead", 4, "TimeoutError")),
        ((ValueError(), ValueError()), ("dead", 2, "ValueError")),
        ((KeyError(), ValueError()), ("dead", 2, "ExceptionGroup")),
        ((Snooze(3600), ValueError()), ("dead", 2, "ExceptionGroup")),
        ((Retry(after=1), Retry(after=3600)), ("retrying", 1, "Retry")),
        ((Snooze(1), OutOfTime(), Snooze(3600)), ("scheduled", 0, None)),
    ],
)
def test_a_group_counts_as_its_members_if_they_agree(jobs, errors, expected):
    rules = {"discard_on": LookupError, "retry_on": RetryOn(OSError, attempts=4)}
    status = ended(jobs, group(*errors), **rules)
    kind = status.errors[0].type if status.errors else None
    assert (status.state, status.attempts, kind) == expected


def test_a_rule_may_name_the_group_and_every_member_stays_in_the_traceback(jobs):
    status = ended(jobs, group(KeyError("one"), OSError("two")), discard_on=ExceptionGroup)
    assert status.state == "discarded"
    assert all(text in status.errors[0].traceback for text in ("one", "two"))


def test_a_handler_gets_the_member_and_never_a_directive():
    class Careful(Job):
        snoozes: bool

        async def perform(self):
            raise group(*[Snooze(5) if self.snoozes else KeyError("k")] * 2)

        @rescue_from(KeyError)
        def missing(self, error):
            return repr(error)

        @rescue_from(Exception)
        def anything(self, error): ...

    assert Careful(snoozes=False).perform_now() == "KeyError('k')"
    with pytest.raises(Snooze):
        Careful(snoozes=True).perform_now()


@pytest.mark.parametrize("directive", [Fail, Discard, lambda why: Retry(reason=why)])
def test_a_directive_raised_from_an_error_keeps_both(jobs, directive):
    error = directive("no bank details")
    error.__cause__ = KeyError("iban")
    failure = ended(jobs, error).errors[0]
    assert (failure.type, failure.message) == ("KeyError", "no bank details: 'iban'")


@pytest.mark.parametrize("filler", ["x", "line\n", "語", "\0"])
def test_long_messages_and_notes_leave_the_frames_of_a_whole_chain(jobs, filler):
    def query():
        raise OSError("first " + filler * 100_000)

    error = ValueError("second " + filler * 100_000)
    error.add_note(filler * 10_000)
    try:
        query()
    except OSError as cause:
        error.__cause__ = cause
    trace = ended(jobs, error).errors[0].traceback
    for text in ("in query", "OSError: first", "in perform", "ValueError: second"):
        assert text in trace
