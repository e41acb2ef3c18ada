from collections import Counter
from datetime import timedelta
from unittest import mock

import boto3
import pytest

import erelong
from erelong import Discard, EnqueueError, Job, batch, chain, current_batch
from erelong.admin import queries
from erelong.engine import actions, pauses
from erelong.features.workflows import planning, tallies
from erelong.features.workflows.tallies import Place
from erelong.store import backend, ledger

ran, broken = [], set()


class Step(Job, max_attempts=1):
    n: int

    def perform(self):
        if self.n in broken:
            raise ValueError
        if self.n < 0:
            raise Discard
        ran.append(self.n)
        return self.n * 10


class Report(Job):
    label: str

    def perform(self):
        ran.append((self.label, current_batch().results()))


CALLBACKS = {"on_success": Report(label="success"), "on_complete": Report(label="complete")}


def steps(*numbers):
    return [Step(n=n) for n in numbers]


def reports():
    return sorted(one for one in ran if isinstance(one, tuple))


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()
    broken.clear()


def test_a_thirty_step_chain_runs_in_order_past_lambdas_hop_limit(stack):
    handle = chain(*steps(*range(30))).enqueue()
    stack.drain()
    assert (ran, handle.status().state) == (list(range(30)), "succeeded")


def test_a_dead_link_holds_the_rest_until_it_is_redriven(stack):
    broken.add(2)
    handle = chain(*steps(1, 2, 3)).enqueue()
    stack.travel(timedelta(days=40))
    assert (ran, handle.status().state) == ([1], "scheduled")
    broken.clear()
    erelong.redrive(all=True)
    stack.drain()
    assert ran == [1, 2, 3]


def test_a_links_delay_starts_when_the_one_before_succeeds(stack):
    chain(Step(n=1).set(delay=3600), Step(n=2).set(delay=3600)).enqueue()
    stack.travel(7199)
    assert ran == [1]
    stack.travel(1)
    assert ran == [1, 2]


def test_a_discarded_or_cancelled_link_cancels_the_rest(jobs):
    discarded = chain(*steps(-1, *range(1500))).enqueue()
    cancelled = chain(*steps(1, 2), batch(steps(3), **CALLBACKS), Step(n=4)).enqueue()
    assert cancelled.links[1].cancel()
    whole = chain(*steps(5, 6)).enqueue()
    assert whole.cancel()
    jobs.perform_enqueued()
    assert ran == [1]
    assert {flow.status().state for flow in (discarded, cancelled, whole)} == {"cancelled"}
    jobs.assert_not_enqueued()


@pytest.mark.parametrize("size", [0, 1, 3])
def test_each_callback_runs_once_and_reads_the_results(stack, size):
    handle = batch(steps(*range(size)), **CALLBACKS).enqueue()
    assert handle.progress() == (size, 0, 0, 0, size)
    stack.travel(3600)
    results = [n * 10 for n in range(size)]
    assert reports() == [("complete", results), ("success", results)]
    assert (handle.progress(), handle.status().state) == ((size, size, 0, 0, 0), "succeeded")


def test_a_death_completes_a_batch_and_a_redrive_makes_it_a_success(stack):
    broken.add(2)
    handle = batch(steps(1, 2), **CALLBACKS).enqueue()
    stack.drain()
    erelong.redrive(all=True)
    stack.drain()
    assert (reports(), handle.progress().dead) == ([("complete", [10, None])], 1)
    broken.clear()
    erelong.redrive(all=True)
    stack.travel(3600)
    assert reports() == [("complete", [10, None]), ("success", [10, 20])]


def test_a_cancelled_batch_stops_its_members_and_what_follows(stack):
    members = [Step(n=1), Step(n=2).set(delay=600)]
    handle = chain(batch(members, **CALLBACKS), Step(n=3)).enqueue()
    stack.drain()
    assert erelong.find_batch(handle.links[0].id).cancel()
    stack.travel(3600)
    assert ran == [1, ("complete", [10, None])]
    assert (handle.links[0].progress().stopped, handle.status().state) == (1, "cancelled")


def test_a_batch_is_a_link_in_a_chain(stack):
    chain(Step(n=1), batch(steps(2, 2, 2)), batch([]), chain(*steps(3, 4))).enqueue()
    stack.drain()
    assert ran == [1, 2, 2, 2, 3, 4]


def test_an_idempotency_key_gives_the_first_batch(stack):
    first = batch(steps(1, 2), **CALLBACKS).enqueue(idempotency_key="k")
    second = batch(steps(7, 8, 9), **CALLBACKS).enqueue(idempotency_key="k")
    stack.drain()
    assert (second, first.created, second.created, second.progress().total) == (
        first,
        True,
        False,
        2,
    )
    assert len(ran) == 4


@pytest.mark.parametrize(
    ("operation", "holding"),
    [("BatchWriteItem", ""), ("PutItem", "flows:"), ("PutItem", "-start"), ("SendMessage", "")],
)
@pytest.mark.parametrize("after", [False, True])
def test_a_refused_flow_runs_nothing_and_then_runs_once(stack, faults, operation, holding, after):
    faults.fail(operation, after=after, when=lambda call: holding in str(call.params))
    with pytest.raises(EnqueueError) as caught:
        chain(batch(steps(1, 1)), Step(n=2)).enqueue()
    stack.travel(3600)
    assert (ran, stack.ledger.records()) == ([], [])
    caught.value.rejected[0].enqueue()
    stack.travel(3600)
    assert ran == [1, 1, 2]


def test_a_bad_member_is_found_before_anything_is_enqueued(jobs):
    with pytest.raises(erelong.InvalidJob, match=r"Step\.n"):
        chain(Step(n=1), batch([Step(n="x")])).enqueue()
    assert jobs.all == []


def test_a_large_batch_writes_no_item_much_more_than_a_hundred_times(jobs, monkeypatch):
    table, writes = backend.current().table, Counter()
    put = table.put
    monkeypatch.setattr(table, "put", lambda row, etag: writes.update([row.key]) or put(row, etag))
    handle = batch(steps(*range(1234)), on_success=Step(n=5000)).enqueue()
    jobs.perform_enqueued()
    assert (ran[-1], len(ran), handle.progress().succeeded) == (5000, 1235, 1234)
    assert max(writes.values()) <= 101


@pytest.mark.parametrize("size", [1, 100, 101, 10_001, 100_000])
def test_the_tally_tree_gives_every_member_its_own_bit(size):
    level = [Place(0, number, size) for number in range(size)]
    while level[0].level == 0 or level[0].width > 1:
        bits = Counter()
        for place in level:
            bits[place.parent] += place.bit
        assert all(bits[place.parent] == place.all_bits < 1 << 100 for place in level)
        level = list(bits)


def test_a_finished_batch_leaves_nothing_behind(stack):
    batch(steps(1, 2), **CALLBACKS).enqueue()
    stack.travel(timedelta(days=401))
    assert boto3.client("dynamodb").scan(TableName=stack.settings["table"])["Count"] == 0


def test_a_callback_reads_results_long_after_the_first_members_finished(stack):
    class Silent(Job):
        def perform(self): ...

    broken.add(2)
    handle = batch([*steps(1, 2), Silent()], on_success=Report(label="success")).enqueue()
    stack.travel(timedelta(days=60))
    broken.clear()
    erelong.redrive(all=True)
    stack.travel(timedelta(days=60))
    assert reports() == [("success", [10, 20, None])]
    assert handle.progress().succeeded == 3

    stack.travel(timedelta(days=300))
    with pytest.raises(erelong.JobNotFound):
        handle.results()


def test_a_chains_key_holds_after_its_first_link_has_expired(stack):
    def drip():
        return chain(Step(n=1), Step(n=2).set(delay=timedelta(days=30))).enqueue(
            idempotency_key="a"
        )

    drip()
    stack.travel(timedelta(days=20))
    assert not drip().created
    stack.travel(timedelta(days=20))
    assert ran == [1, 2]


@pytest.mark.parametrize("repeated", [(7,), (7, 8, 9, 10)])
def test_a_key_is_free_of_what_an_unfinished_enqueue_left(stack, faults, repeated):
    faults.fail("PutItem", times=1000)  # the key's claim, and the withdrawal
    with pytest.raises(EnqueueError):
        batch(steps(1, 2), **CALLBACKS).enqueue(idempotency_key="k")
    faults.heal()
    handle = batch(steps(*repeated), **CALLBACKS).enqueue(idempotency_key="k")
    stack.travel(3600)
    results = [n * 10 for n in repeated]
    assert (handle.created, handle.progress().succeeded) == (True, len(repeated))
    assert reports() == [("complete", results), ("success", results)]


def test_a_repeat_starts_a_flow_whose_enqueue_died_after_taking_the_key(stack):
    with mock.patch.object(planning, "_start"):
        first = chain(*steps(1, 2)).enqueue(idempotency_key="k")
    again = chain(*steps(1, 2, 3)).enqueue(idempotency_key="k")
    stack.drain()
    assert (again.id, again.created, again.status().state) == (first.id, False, "succeeded")
    assert ran == [1, 2]


def test_a_cancel_does_not_queue_behind_the_members_that_it_stops(jobs):
    class Stops(Job):
        def perform(self):
            assert current_batch().cancel()

    handle = batch([Stops(), *steps(*range(600))], **CALLBACKS).enqueue()
    jobs.perform_enqueued()
    assert [one if isinstance(one, int) else one[0] for one in ran] == ["complete"]
    assert (handle.status().state, handle.progress().stopped) == ("cancelled", 600)


@pytest.mark.parametrize("members", [(), (1, 2)])
def test_on_success_never_follows_a_cancel(stack, members):
    broken.add(2)
    handle = batch(steps(*members), on_success=Report(label="success")).enqueue()
    if members:
        stack.drain()
    assert handle.cancel()
    stack.drain()
    broken.clear()
    erelong.redrive(all=True)
    stack.drain()
    assert (reports(), erelong.find(f"{handle.id}-success").status().state) == ([], "cancelled")


def test_a_cancelled_chains_batch_that_never_began_has_no_callbacks(stack):
    handle = chain(Step(n=1).set(delay=60), batch(steps(2, 3), **CALLBACKS)).enqueue()
    assert handle.cancel()
    stack.travel(3600)
    assert ran == []


class Mail(Step): ...


class Sms(Step): ...


def created(*members, **callbacks):
    return batch(members, **callbacks).enqueue(idempotency_key="2030-01").created


def test_a_flows_key_holds_for_each_class_in_it(jobs):
    assert [created(), created(), created(Step(n=1))] == [True, False, True]
    assert created(Mail(n=2), Sms(n=3))
    assert [created(Sms(n=9)), created(Sms(n=9), Mail(n=9)), created(Step(n=9))] == [False] * 3
    jobs.perform_enqueued()
    assert sorted(ran) == [1, 2, 3]


@pytest.mark.parametrize("second", [[Mail(n=2), Sms(n=3)], [Sms(n=3)]])
def test_a_flow_that_is_partly_a_repeat_is_refused(jobs, second):
    created(Mail(n=1), on_success=Step(n=4))
    with pytest.raises(erelong.InvalidJob, match="but not Sms"):
        created(*second, on_success=Step(n=4))
    jobs.perform_enqueued()
    assert ran == [1, 4]


def test_a_chains_key_holds_while_a_later_batch_is_under_way(stack):
    def drip():
        late = batch([Step(n=2).set(delay=timedelta(days=500))])
        return chain(Step(n=1), late).enqueue(idempotency_key="a")

    drip()
    stack.travel(timedelta(days=450))
    assert not drip().created


@pytest.mark.parametrize("withdrawal_fails", [False, True])
def test_after_enqueue_runs_once_and_only_for_an_accepted_flow(stack, faults, withdrawal_fails):
    class Told(Step):
        def after_enqueue(self):
            ran.append("told")

    flow = chain(Told(n=1))
    faults.fail("SendMessage")
    if withdrawal_fails:
        faults.fail("PutItem", times=9, when=lambda call: '"deleted":true' in str(call.params))
    with pytest.raises(EnqueueError):
        flow.enqueue(idempotency_key="k")
    assert ran == []
    faults.heal()
    flow.enqueue(idempotency_key="k")
    flow.enqueue(idempotency_key="k")
    stack.drain()
    assert ran == ["told", 1]


@pytest.mark.parametrize("deleted", [0, 1])
def test_a_callback_reads_the_results_around_a_deleted_member(stack, deleted):
    broken.add(1)
    members = [*steps(1, 2), Step(n=3).set(delay=timedelta(days=30))]
    handle = batch(members, on_complete=Report(label="complete")).enqueue()
    stack.drain()
    actions.delete(queries.find(handle.members()[deleted].id))
    stack.travel(timedelta(days=31))
    assert reports() == [("complete", [None, None if deleted else 20, 30])]


def test_the_records_of_a_producer_that_died_go_away(stack, faults):
    faults.fail("PutItem", times=1000)  # the key's claim, and the withdrawal
    with pytest.raises(EnqueueError):
        chain(batch([Step(n=1).set(tags=["a"])], **CALLBACKS), Step(n=2)).enqueue()
    faults.heal()
    assert len(stack.ledger.records()) == 6
    stack.travel(timedelta(days=2))
    assert (stack.ledger.records(), ran) == ([], [])
    stack.travel(timedelta(days=40))
    assert boto3.client("dynamodb").scan(TableName=stack.settings["table"])["Count"] == 0


def test_a_chain_that_a_dead_member_holds_is_never_taken_for_abandoned(stack):
    broken.add(1)
    handle = chain(batch(steps(1)), Step(n=2)).enqueue()
    stack.travel(timedelta(days=900))
    assert handle.status().state == "scheduled"


def test_a_hook_that_raises_leaves_nothing_of_a_chain(jobs):
    class Guarded(Step):
        def around_enqueue(self):
            if not self.n:
                raise PermissionError
            yield

    with pytest.raises(PermissionError):
        chain(Guarded(n=0), Step(n=5)).enqueue(idempotency_key="k")
    jobs.assert_not_enqueued()
    chain(Guarded(n=1), Step(n=2)).enqueue(idempotency_key="k")
    jobs.perform_enqueued()
    assert ran == [1, 2]


def test_on_complete_waits_its_turn_though_the_members_are_all_cancelled(stack):
    members = [Step(n=2).set(tags=["late"])]
    chain(Step(n=1).set(delay=60), batch(members, **CALLBACKS)).enqueue()
    erelong.cancel_tagged("late")
    stack.drain()
    assert ran == []
    stack.travel(60)
    assert ran == [1, ("complete", [None])]


class Interferes(Job):
    how: str

    def perform(self):
        following = erelong.current_job().id.removesuffix("0") + "1"
        if self.how == "pause":
            pauses.mark("default")
        else:
            actions.cancel(queries.find(following))


class Retried(Step, max_attempts=2): ...


class Limited(Step, concurrency=erelong.Limit(1)): ...


def test_links_run_in_one_invocation_and_are_all_cleaned_up(stack, faults):
    chain(*steps(1, 2, 3)).enqueue()
    stack.poller("default").poll()
    assert (ran, faults.count("SendMessage", "SendMessageBatch")) == ([1, 2, 3], 1)
    assert all(record.expires_at() for record in stack.ledger.records())


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (Step(n=1), Step(n=2).set(queue="low")),
        (Step(n=1), Step(n=2).set(delay=1)),
        (Step(n=1), Limited(n=2)),
        (Limited(n=1), Step(n=2)),
        (Interferes(how="pause"), Step(n=2)),
    ],
    ids=["queue", "delay", "limit", "after a limit", "pause"],
)
def test_a_link_that_may_have_to_wait_goes_through_its_queue(stack, first, second):
    handle = chain(first, second).enqueue()
    stack.poller("default").poll()
    assert (handle.links[0].status().state, handle.status().attempts) == ("succeeded", 0)
    stack.travel(1)
    assert handle.status().state == "succeeded"


def test_a_link_that_is_cancelled_while_the_one_before_runs_does_not_start(stack):
    handle = chain(Interferes(how="cancel"), *steps(2, 3)).enqueue()
    stack.drain()
    states = [link.status().state for link in handle.links]
    assert (ran, states) == ([], ["succeeded", "cancelled", "cancelled"])


def test_a_link_that_changes_just_before_its_claim_still_runs_once(stack):
    handle = chain(*steps(1, 2)).enqueue()
    pending = [handle.links[1].id]

    def change_it_first(call, proceed):
        if call.operation == "PutItem" and [call.params["Item"]["pk"]["S"]] == pending:
            ledger.update(queries.find(pending.pop()), lambda record: record.but(adopted=True))
        return proceed()

    stack.gate.middleware.insert(0, change_it_first)
    stack.drain()
    assert (ran, pending, handle.status().attempts) == ([1, 2], [], 1)


def test_a_chain_goes_on_after_a_crash_in_a_link_that_had_no_message(stack):
    handle = chain(Step(n=1), Retried(n=2), Step(n=3)).enqueue()
    stack.crash_next_attempt(handle.links[1], when="before")
    stack.travel(timedelta(hours=1))
    assert (ran, handle.status().state) == ([1, 2, 3], "succeeded")


def test_each_member_loses_its_arguments_the_usual_time_after_its_own_end(stack, monkeypatch):
    monkeypatch.setattr(tallies, "FAN_IN", 2)
    members = [*steps(1, 2), Step(n=3).set(delay=timedelta(days=5))]
    handle = batch(members, on_success=Report(label="success")).enqueue()

    def with_arguments():
        return [bytes(queries.find(one.id).data) != b"{}" for one in handle.members()]

    stack.travel(timedelta(days=14))
    assert with_arguments() == [True, True, True]
    stack.travel(timedelta(days=2))
    assert with_arguments() == [False, False, True]
    stack.travel(timedelta(days=5))
    assert (with_arguments(), handle.results()) == ([False] * 3, [10, 20, 30])


@pytest.mark.parametrize("stop", [actions.cancel, actions.delete])
def test_what_needs_a_batch_to_succeed_is_cancelled_as_soon_as_it_cannot(stack, stop):
    members = [job.set(delay=600) for job in steps(1, 2)]
    flow = chain(batch(members, **CALLBACKS), Step(n=3)).enqueue()
    first, last = flow.links
    stack.drain()
    stop(queries.find(f"{first.id}-0"))
    stack.drain()
    for status in erelong.Handle(f"{first.id}-success").status(), last.status():
        assert (status.state, first.id in status.note) == ("cancelled", True)
    assert (first.status().state, ran) == ("scheduled", [])
    stack.travel(600)
    assert (first.status().state, ran) == ("discarded", [2, ("complete", [None, 20])])


def test_deleting_a_member_that_has_succeeded_does_not_cancel_on_success(stack):
    handle = batch([Step(n=1), Step(n=2).set(delay=600)], **CALLBACKS).enqueue()
    stack.drain()
    actions.delete(queries.find(f"{handle.id}-0"))
    stack.travel(600)
    assert [label for label, _ in reports()] == ["complete", "success"]


def test_a_running_member_of_a_cancelled_batch_says_why_it_will_not_be_retried(stack):
    notes = []

    class Watched(Job):
        def perform(self):
            handle.cancel()
            notes.append(handle.members()[0].status().note)

    handle = batch([Watched()]).enqueue()
    stack.drain()
    assert notes == [f"will not be retried, as the batch {handle.id} was cancelled"]


def test_a_batch_that_outlasts_a_members_record_says_so(stack):
    class One(erelong.Job):
        def perform(self) -> int:
            return 1

    handle = erelong.batch([One(), One().set(delay=timedelta(days=16))]).enqueue()
    stack.travel(timedelta(days=16, seconds=1))

    with pytest.raises(erelong.JobNotFound, match=f"batch {handle.id} has outlasted"):
        handle.results()
