"""What a plan says is compared with what then happens."""

import pytest

import erelong
from erelong import Job, State
from erelong.admin import queries, queues
from erelong.admin.plans import Plan
from erelong.admin.queries import Filter
from erelong.engine.actions import Action

while_running = []


class Work(Job, max_attempts=2, backoff=60):
    fails: bool = False

    def perform(self):
        while while_running:
            while_running.pop()()
        if self.fails:
            raise ValueError


class Dies(Job, max_attempts=1):
    def perform(self):
        raise ValueError


class Parent(Job):
    depth: int

    def perform(self):
        child = Parent(depth=self.depth - 1) if self.depth else later()
        erelong.run_all("children", [child, later()])


class Bereaved(Job):
    def perform(self):
        erelong.run("child", Dies())


def later():
    return Work().set(delay=600)


def batch():
    return erelong.batch([later(), later(), later()], on_success=Work(), on_complete=Work())


def carried_out(plan):
    while plan.step():
        continue
    return plan.report()


def cancelled():
    records = queries.page(Filter(state=State.CANCELLED)).records
    return [record for record in records if record.job != "erelong.Batch"]


@pytest.mark.parametrize("action", [Action.CANCEL, Action.DELETE])
@pytest.mark.parametrize(
    ("chosen", "others"),
    [
        (lambda: later().enqueue().id, 0),
        (lambda: erelong.chain(later(), Work(), Work(), Work()).enqueue().links[1].id, 2),
        (lambda: erelong.chain(later(), batch(), Work()).enqueue().links[0].id, 6),
        (lambda: erelong.chain(later(), batch(), Work()).enqueue().links[1].id, 6),
        (lambda: erelong.chain(batch(), Work()).enqueue().links[0].id, 5),
        (lambda: erelong.chain(batch(), Work()).enqueue().links[0].id + "-1", 2),
        (lambda: batch().enqueue().id + "-success", 0),
        (lambda: Parent(depth=1).enqueue().id, 4),
    ],
)
def test_the_jobs_that_go_too_are_counted_and_given_the_reason(stack, action, chosen, others):
    job_id = chosen()
    stack.drain()
    plan = Plan(action, [job_id])
    assert (plan.preview()["also_cancelled"]["count"], cancelled()) == (others, [])
    assert carried_out(plan)["also_cancelled"]["count"] == others
    stack.travel(700)
    notes = [erelong.Handle(one.id).status().note for one in cancelled() if one.id != job_id]
    assert len(notes) == others
    assert all(job_id.partition("-")[0] in note for note in notes)


def test_jobs_that_are_chosen_are_not_counted_again_as_others(stack):
    erelong.chain(later(), batch(), Work()).enqueue()
    stack.drain()
    report = carried_out(Plan(Action.CANCEL, wanted=Filter()))
    assert (len(report["done"]), report["failed"], report["consequences"]) == (8, {}, [])


def test_a_running_member_is_counted_and_is_not_retried(stack):
    handle, said = erelong.batch([Work(fails=True), later()]).enqueue(), []
    while_running.append(lambda: said.append(carried_out(Plan(Action.CANCEL, [handle.id]))))
    stack.travel(700)
    assert said[0]["consequences"] == [
        "This also cancelled 2 other jobs: 2 Work.",
        "Of those, 1 is running, and may finish but will not be retried.",
    ]
    assert handle.members()[0].status().note == f"the batch {handle.id} was cancelled"


def test_a_running_link_is_said_to_put_the_rest_at_risk(stack):
    link, said = erelong.chain(Work(), Work(), Work()).enqueue().links[0], []
    while_running.append(
        lambda: said.extend(Plan(Action.CANCEL, [link.id]).preview()["consequences"])
    )
    stack.drain()
    assert said == [
        "1 is running, and may finish but will not be retried.",
        "A running job that does not succeed takes up to 2 other jobs with it.",
    ]


def test_a_job_that_dies_again_after_the_count_is_left_dead(stack):
    handle = Dies().enqueue()
    stack.drain()
    first, second = Plan(Action.REDRIVE, [handle.id]), Plan(Action.REDRIVE, [handle.id])
    carried_out(first)
    stack.drain()
    assert "has died again" in carried_out(second)["failed"][handle.id]


def test_a_job_that_will_not_start_at_once_is_said_not_to(stack, faults):
    paused, refused = later().enqueue(queue="low"), later().enqueue()
    queues.pause("low")
    assert Plan(Action.RUN_NOW, [paused.id]).preview()["consequences"] == [
        "The queue low is paused, so 1 job will wait until it is resumed."
    ]
    faults.fail("SendMessage", "SendMessageBatch", times=100)
    report = carried_out(Plan(Action.RUN_NOW, [refused.id]))
    assert report["done"] == [refused.id]
    assert "1 job will start some minutes late" in report["consequences"][0]


def test_a_parent_that_would_lose_its_child_is_warned_of(stack):
    parent = Parent(depth=0).enqueue()
    stack.drain()
    assert Plan(Action.CANCEL, wanted=Filter()).preview()["consequences"] == []
    assert carried_out(Plan(Action.CANCEL, wanted=Filter(job="Work")))["consequences"] == [
        "1 parent job will get JobFailed for a child, and die unless it is caught."
    ]
    stack.drain()
    assert (parent.status().state, parent.status().error.type) == (State.DEAD, "JobFailed")


def test_redriving_a_parent_is_said_to_redrive_its_dead_children(stack):
    parent = Bereaved().enqueue()
    stack.travel(60)
    assert carried_out(Plan(Action.REDRIVE, [parent.id]))["consequences"] == [
        "The dead children of 1 parent job are redriven too."
    ]
    stack.drain()
    (child,) = queries.page(Filter(job="Dies")).records
    assert len(child.redriven_at) == 1


def test_what_goes_with_many_jobs_is_read_in_batches(stack, faults):
    for _ in range(30):
        erelong.chain(later(), Dies()).enqueue()
    stack.drain()
    faults.calls.clear()
    plan = Plan(Action.CANCEL, wanted=Filter(job="Work"))
    assert plan.preview()["also_cancelled"]["by_class"] == {"Dies": 30}
    assert faults.count("GetItem", "BatchGetItem") == 30 + 1


class Collects(Job):
    def perform(self):
        erelong.run("taken", Work())
        erelong.run_all("awaited", [Work().set(delay=5), later()])


def test_deleting_a_result_that_a_parent_has_yet_to_take_is_warned_of(stack):
    parent = Collects().enqueue()
    stack.travel(60)
    done = queries.page(Filter(state=State.SUCCEEDED)).records
    taken, awaited = sorted(done, key=lambda record: record.finished_at)
    said = [carried_out(Plan(Action.DELETE, [one.id]))["consequences"] for one in (taken, awaited)]
    assert said == [
        [],
        ["1 parent job will get JobFailed for a child, and die unless it is caught."],
    ]
    stack.travel(700)
    assert parent.status().error.message == f"The job {awaited.id} (Work) was cancelled."
