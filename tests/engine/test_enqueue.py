import asyncio
import pickle
from datetime import UTC, datetime, timedelta

import pytest

import erelong
from erelong import EnqueueError, InvalidDefinition, InvalidJob, Job, current_job, enqueue_all
from erelong.store import backend

ran = []
SENDS = ("SendMessage", "SendMessageBatch", "StartExecution")
WRITES = ("PutItem", "BatchWriteItem")


class Count(Job):
    number: int
    padding: str = ""

    def perform(self):
        ran.append(self.number)
        return {"double": self.number * 2}


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


def test_a_job_is_queued_then_succeeds_with_its_result(stack):
    handle = Count(number=2).enqueue()
    status = handle.status()
    assert (handle.created, status.id, status.job, status.state) == (
        True,
        handle.id,
        "Count",
        "queued",
    )
    stack.drain()
    status = erelong.find(handle.id).status()
    assert (status.state, status.attempts, status.max_attempts) == ("succeeded", 1, 10)
    assert (status.result, status.errors) == ({"double": 4}, [])


def test_a_job_knows_itself_whether_it_is_sync_async_or_performed_now(stack):
    class Async(Job, max_attempts=4, backoff=60):
        async def perform(self):
            await asyncio.sleep(0)
            job = current_job()
            ran.append((job.id, job.attempt, job.max_attempts, job.scheduled_for))
            return 1 / (job.attempt - 1)

    due = datetime.now(UTC) + timedelta(seconds=5)
    handle = Async().enqueue(at=due)
    stack.travel(100)
    assert ran == [(handle.id, 1, 4, due), (handle.id, 2, 4, due)]
    with pytest.raises(ZeroDivisionError):
        Async().perform_now()
    assert ran[-1][1:] == (1, 4, datetime.now(UTC))
    with pytest.raises(erelong.ErelongError, match="only while"):
        current_job()


def test_an_async_job_can_be_performed_from_a_running_loop():
    class Async(Job):
        async def perform(self):
            return current_job().attempt

    async def caller():
        return Async().perform_now()

    assert asyncio.run(caller()) == 1


def test_the_queue_comes_from_the_call_then_the_class_then_its_base(stack, faults):
    class Base(Job, queue="low", max_attempts=2):
        pass

    class Child(Base):
        def perform(self): ...

    handles = [Child().enqueue(), Child().enqueue(queue="high")]
    assert [(h.status().queue, h.status().max_attempts) for h in handles] == [
        ("low", 2),
        ("high", 2),
    ]
    sent = [call.params["QueueUrl"] for call in faults.calls if call.operation == "SendMessage"]
    assert sent == [stack.queue_url("low"), stack.queue_url("high")]


def test_set_leaves_the_original_alone_and_a_new_time_replaces_the_old(jobs):
    job = Count(number=1)
    at = datetime.now(UTC) + timedelta(days=1)
    enqueue_all([job, job.set(delay=300), job.set(delay=300, queue="low").set(at=at)])
    jobs.assert_enqueued(job, delay=0, count=1)
    jobs.assert_enqueued(job, delay=300, count=1)
    jobs.assert_enqueued(job, at=at, queue="low", count=1)


def test_bulk_handles_come_in_order(stack):
    handles = enqueue_all(Count(number=n).set(delay=n % 3 * 700) for n in range(120))
    stack.travel(1400)
    assert [handle.status().result["double"] for handle in handles] == list(range(0, 240, 2))
    assert enqueue_all([]) == []


def test_an_idempotency_key_gives_the_first_job_of_its_class(stack):
    class Other(Count):
        pass

    first = Count(number=1).enqueue(idempotency_key="k")
    again = Count(number=2).enqueue(idempotency_key="k")
    stack.drain()
    later, other, repeat = enqueue_all(
        job.set(idempotency_key="k") for job in (Count(number=3), Other(number=4), Other(number=5))
    )
    stack.drain()
    assert [h.created for h in (first, again, later, other, repeat)] == [
        True,
        False,
        False,
        True,
        False,
    ]
    assert first.id == again.id == later.id != other.id == repeat.id
    assert ran == [1, 4]


def test_an_idempotency_key_lasts_as_long_as_the_record(stack):
    handle = Count(number=1).enqueue(idempotency_key="k")
    stack.travel(timedelta(days=15))
    assert not Count(number=2).enqueue(idempotency_key="k").created
    stack.travel(timedelta(days=1))
    with pytest.raises(erelong.JobNotFound):
        handle.status()
    assert Count(number=3).enqueue(idempotency_key="k").created


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"dealy": 5}, "no option 'dealy'. Did you mean 'delay'"),
        ({"delay": -1}, "negative"),
        ({"delay": timedelta(seconds=-1)}, "negative"),
        ({"delay": float("nan")}, "finite"),
        ({"delay": "5"}, "timedelta or seconds"),
        ({"delay": True}, "timedelta or seconds"),
        ({"delay": 10**400}, "100 years"),
        ({"delay": 1, "at": datetime(2030, 1, 1, tzinfo=UTC)}, "not both"),
        ({"at": datetime(2030, 1, 1)}, "no time zone"),  # noqa: DTZ001
        ({"at": "2030-01-01"}, "must be a datetime"),
        ({"at": datetime.max.replace(tzinfo=UTC)}, "100 years"),
        ({"queue": "hihg"}, "no queue 'hihg'. Did you mean 'high'"),
        ({"queue": "a b"}, "letters"),
        ({"idempotency_key": ""}, "idempotency_key"),
        ({"tags": "one"}, "list"),
    ],
)
def test_a_bad_option_is_named_and_nothing_is_enqueued(stack, options, says):
    with pytest.raises(InvalidJob, match=says):
        Count(number=1).enqueue(**options)
    assert stack.ledger.records() == []


def test_a_missing_or_misspelt_field_is_named():
    with pytest.raises(InvalidJob, match="'number' is missing"):
        Count()
    with pytest.raises(InvalidJob, match=r"no field 'numbr'\. Did you mean 'number'"):
        Count(numbr=1)
    with pytest.raises(InvalidJob, match="by name"):
        Count(1)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"max_atempts": 3}, "Did you mean 'max_attempts'"),
        ({"max_attempts": 0}, "max_attempts"),
        ({"backoff": []}, "backoff"),
        ({"backoff": [1, -1]}, "negative"),
        ({"timeout": 0}, "timeout"),
        ({"on_crash": "ignore"}, "on_crash"),
        ({"discard_on": "KeyError"}, "exception classes"),
        ({"concurrency": 5}, "must be a Limit"),
        ({"concurrency": erelong.Limit(1, key="tenant")}, "no field 'tenant'"),
        ({"name": "Count"}, "taken by"),
        ({"aliases": ["Count"]}, "taken by"),
        ({"name": "erelong.Mine"}, "Erelong's own"),
    ],
)
def test_a_bad_class_is_refused_as_it_is_defined(options, says):
    with pytest.raises(InvalidDefinition, match=says):

        class Bad(Job, **options):
            def perform(self): ...


@pytest.mark.parametrize("bad", [Count(number="x"), Count(number=1).set(queue="nowhere"), Count])
def test_a_list_is_checked_whole_first(stack, bad):
    with pytest.raises(InvalidJob):
        enqueue_all([Count(number=0), bad])
    assert stack.ledger.records() == []


@pytest.mark.parametrize("bad", [Count(number="x"), Count(number=1).set(queue="nowhere")])
def test_a_generator_stops_at_the_bad_job_and_says_what_was_accepted(stack, bad):
    source = iter([Count(number=0), Count(number=1), bad, Count(number=3)])
    with pytest.raises(EnqueueError, match="2 jobs accepted") as caught:
        enqueue_all(source)
    stack.drain()
    assert [handle.status().state for handle in caught.value.accepted] == ["succeeded"] * 2
    assert (caught.value.rejected, next(source).number, sorted(ran)) == ([bad], 3, [0, 1])


def test_a_generator_that_raises_says_what_was_accepted(jobs):
    def source():
        yield Count(number=0)
        raise OSError("the cursor closed")

    with pytest.raises(EnqueueError, match="the cursor closed") as caught:
        enqueue_all(source())
    assert len(caught.value.accepted) == len(jobs.enqueued) == 1


def test_with_no_stack_enqueue_raises():
    with pytest.raises(erelong.NotConfigured, match="ERELONG_STACK"):
        Count(number=1).enqueue()


def test_the_stack_name_is_all_the_set_up(stack, monkeypatch):
    monkeypatch.delenv("ERELONG_SETTINGS")
    backend.reset()
    Count(number=1).enqueue()
    stack.drain()
    assert ran == [1]
    monkeypatch.setenv("ERELONG_STACK", "other")
    with pytest.raises(erelong.NotConfigured, match="no Erelong stack named 'other'"):
        Count(number=1).enqueue()
    monkeypatch.undo()


WAYS = [{}, {"delay": 60}, {"delay": 86_400}, {"idempotency_key": "k"}, {"tags": ["t"]}]


@pytest.mark.parametrize("options", WAYS)
@pytest.mark.parametrize("operations", [SENDS, WRITES])
@pytest.mark.parametrize("after", [False, True])
def test_a_refused_job_is_withdrawn_and_runs_once_if_enqueued_again(
    stack, faults, options, operations, after
):
    faults.fail(*operations, after=after)
    with pytest.raises(EnqueueError) as caught:
        Count(number=1).enqueue(**options)
    stack.travel(timedelta(days=2))
    assert (ran, caught.value.accepted) == ([], [])
    [handle] = enqueue_all(caught.value.rejected)
    assert handle.created
    assert handle.status().available_at == datetime.now(UTC) + timedelta(
        seconds=options.get("delay", 0)
    )
    stack.travel(timedelta(days=2))
    assert ran == [1]


@pytest.mark.parametrize("options", WAYS[:2])
@pytest.mark.parametrize("down", [SENDS + WRITES, WRITES])
def test_a_job_that_could_not_be_withdrawn_still_runs_once(stack, faults, options, down):
    job = Count(number=1)
    faults.fail(*down, times=100, after=True, when=lambda call: "cancelled" not in str(call.params))
    faults.fail("PutItem", times=100)
    with pytest.raises(EnqueueError):
        job.enqueue(**options)
    faults.heal()
    stack.travel(timedelta(hours=1))
    job.enqueue(**options)
    stack.travel(timedelta(hours=1))
    assert ran == [1]


def test_a_partly_refused_list_says_which_jobs_to_try_again(stack, faults):
    faults.fail("SendMessageBatch", times=2)
    with pytest.raises(EnqueueError) as caught:
        enqueue_all([Count(number=n) for n in range(60)])
    error = pickle.loads(pickle.dumps(EnqueueError(str(caught.value), caught.value.accepted, [])))
    assert (len(error.accepted), len(caught.value.rejected)) == (40, 20)
    enqueue_all(caught.value.rejected)
    stack.travel(3600)
    assert sorted(ran) == list(range(60))


def test_a_key_that_a_second_caller_was_promised_is_not_withdrawn(stack):
    promised = []

    def second_caller_then_fail(call, proceed):
        if call.operation == "SendMessage" and not promised:
            promised.append(None)
            promised.append(Count(number=1).enqueue(idempotency_key="k"))
            raise call.refusal("InternalError", "injected fault")
        return proceed()

    stack.gate.middleware.insert(0, second_caller_then_fail)
    with pytest.raises(EnqueueError):
        Count(number=1).enqueue(idempotency_key="k")
    stack.drain()
    assert (promised[1].status().state, ran) == ("succeeded", [1])


def test_a_message_that_beats_its_record_creates_it(stack):
    def consume_before_the_write(call, proceed):
        while call.operation == "PutItem" and not call.caller and not ran:
            stack.poller("default").poll()
        return proceed()

    stack.gate.middleware.insert(0, consume_before_the_write)
    handle = Count(number=1).enqueue()
    stack.travel(3600)
    assert (handle.status().state, ran) == ("succeeded", [1])
