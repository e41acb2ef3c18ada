import json
import shlex
from datetime import timedelta

import boto3
import pytest

import erelong
from erelong import Job, JobNotFound, State
from erelong.util import clock
from terminal import Terminal

broken = set()
ran = []


class Send(Job, max_attempts=1, on_crash="bury"):
    to: str = "ann"

    def perform(self):
        if self.to in broken:
            raise (KeyError if self.to == "bob" else ValueError)(self.to)
        ran.append(self.to)


@pytest.fixture
def cli(stack):
    broken.clear()
    ran.clear()
    return Terminal(stack)


def dead(stack, *names):
    broken.update(names)
    handles = erelong.enqueue_all([Send(to=name) for name in names])
    stack.drain()
    broken.clear()
    return handles


def states(handles):
    return [handle.status().state for handle in handles]


def command(alert, label):
    line = next(line for line in alert.splitlines() if line.startswith(label))
    return shlex.split(line.partition("erelong ")[2])


def test_the_commands_in_alerts_redrive_their_jobs(stack, cli):
    dead(stack, "ann", "cat", "dan", "bob")
    stack.travel(120)
    assert "Redrove 1 job." in cli(*command(stack.alerts[0], "Redrive:")).stdout
    stack.drain()
    assert len(ran) == 1
    cli(*command(stack.alerts[-1], "Redrive all:"), stdin="y\n")
    stack.drain()
    assert {"ann", "cat", "dan"} <= set(ran)
    assert len(ran) == len(set(ran))


@pytest.mark.parametrize("answer", ["n\n", "\n", ""])
def test_a_bulk_change_needs_a_yes(stack, cli, answer):
    handles = dead(stack, "ann", "bob")
    result = cli("redrive", "--all", stdin=answer, code=1)
    assert "Redrive 2 jobs (dead) in local?" in result.stderr
    assert "--yes" in result.stderr
    assert states(handles) == [State.DEAD] * 2


@pytest.mark.parametrize("action", ["redrive", "delete"])
def test_a_dry_run_names_the_jobs_and_changes_nothing(stack, cli, action):
    handles = dead(stack, "ann", "bob")
    assert cli.json(action, "--error=KeyError", "--dry-run")["done"] == [handles[1].id]
    assert handles[0].id in cli(action, handles[0].id, "--dry-run").stdout
    assert states(handles) == [State.DEAD] * 2


@pytest.mark.parametrize("action", ["redrive", "delete", "cancel", "run-now"])
@pytest.mark.parametrize("words", [[], ["--job="]])
def test_no_selection_does_not_mean_everything(cli, action, words):
    cli(action, "--yes", *words, code=2)


def test_each_id_that_fails_has_its_reason_and_the_others_are_done(stack, cli):
    (one,), waiting = dead(stack, "ann"), Send().enqueue(delay=60)
    report = cli.json("redrive", "nothing", one.id, waiting.id, one.id, code=1)
    assert report["done"] == [one.id]
    assert "There is no job" in report["failed"]["nothing"]
    assert "It is scheduled" in report["failed"][waiting.id]


def test_an_unknown_outcome_is_redriven_only_by_id(stack, cli):
    handle = Send().enqueue()
    stack.crash_next_attempt(handle)
    stack.travel(timedelta(hours=1))
    assert "redrive it by id" in cli("redrive", "--all", "--yes").stdout
    assert handle.status().state is State.DEAD
    cli("redrive", handle.id)
    stack.drain()
    assert handle.status().state is State.SUCCEEDED


def test_jobs_still_in_the_dead_letter_queue_are_redriven(stack, cli):
    stack.poller(None).enabled = False
    (buried,) = dead(stack, "bob")
    for name in ("ann", "cat"):
        boto3.client("sqs").send_message(
            QueueUrl=stack.queue_url(None),
            MessageBody=json.dumps({"job": "Send" if name == "ann" else "Other", "data": {}}),
        )
    assert len(cli.json("redrive", "--job=Send", "--dry-run")["done"]) == 2
    stack.drain()
    assert ran == []
    assert buried.id in cli.json("redrive", "--job=Send", "--yes")["done"]
    stack.drain()
    assert sorted(ran) == ["ann", "bob"]
    assert cli.json("queues")["dead_letters"]["ready"] == 2  # Other's, and the spent one


def test_a_rate_spreads_the_changes_out(stack, cli):
    handles = erelong.enqueue_all([Send().set(delay=600) for _ in range(11)])
    began = clock.now()
    cli("cancel", "--job=Send", "--state=scheduled", "--rate=2", "--yes")
    assert clock.now() - began == 5 * clock.SECOND
    assert set(states(handles)) == {State.CANCELLED}


def test_cancel_by_tag_stops_only_that_campaign(stack, cli):
    tagged = [Send().enqueue(delay=timedelta(days=n), tags=["user:7"]) for n in range(3)]
    Send(to="bob").enqueue(delay=60, tags=["user:8"])
    stack.drain()
    assert len(cli.json("cancel", "--tag", "user:7", "--yes")["done"]) == 2
    assert set(cli.ids("--state=cancelled")) == {handle.id for handle in tagged[1:]}
    stack.travel(timedelta(days=3))
    assert ran == ["ann", "bob"]
    assert "too late" in cli("cancel", tagged[0].id, code=1).stdout


def test_cancelling_twice_is_no_failure(cli):
    handle = Send().enqueue(delay=60)
    cli("cancel", handle.id)
    assert cli.json("cancel", handle.id)["done"] == [handle.id]


def test_cancelling_a_batch_stops_its_members(stack, cli):
    batch = erelong.batch([Send().set(delay=600), Send().set(delay=600)]).enqueue()
    stack.drain()
    cli("cancel", batch.id)
    stack.travel(900)
    assert ran == []


def test_run_now_runs_a_job_once_and_leaves_a_chain_in_order(stack, cli):
    month = Send().enqueue(delay=timedelta(days=30))
    chain = erelong.chain(Send(to="bob").set(delay=600), Send(to="cat")).enqueue()
    report = cli.json("run-now", "--all", "--yes")
    assert set(report["done"]) == {month.id, chain.links[0].id}
    assert list(report["skipped"]) == [chain.links[1].id]
    stack.drain()
    assert sorted(ran) == ["ann", "bob", "cat"]
    stack.travel(timedelta(days=31))
    assert len(ran) == 3


def test_delete_by_filter_spares_jobs_that_may_yet_run(stack, cli):
    (gone,), waiting = dead(stack, "ann"), Send().enqueue(delay=60)
    assert cli.json("delete", "--job=Send", "--yes")["done"] == [gone.id]
    with pytest.raises(JobNotFound):
        gone.status()
    assert cli.json("delete", "--job=Send", "--state=scheduled", "--yes")["done"] == [waiting.id]
    stack.travel(120)
    assert ran == []


def test_a_job_redriven_while_the_question_is_open_is_not_deleted(stack, cli, monkeypatch):
    (handle,) = dead(stack, "ann")
    monkeypatch.setattr("typer.confirm", lambda *_, **__: bool(erelong.redrive(handle)))
    cli("delete", "--all", code=1)
    stack.drain()
    assert ran == ["ann"]


def test_a_paused_queue_keeps_its_jobs_until_it_is_resumed(stack, cli):
    cli("pause", "default")
    Send().enqueue()
    Send(to="bob").enqueue(queue="high")
    stack.travel(180)
    assert ran == ["bob"]
    queue = cli.json("queues")["queues"][1]
    assert (queue["name"], queue["paused"], queue["ready"], queue["lag"]) == (
        "default",
        True,
        1,
        180,
    )
    assert "paused" in cli("queues").stdout
    stack.travel(600)
    cli("resume", "default")
    stack.travel(600)
    assert ran == ["bob", "ann"]
    assert stack.alerts == []


def test_a_deploy_that_undoes_a_pause_is_noticed(stack, cli):
    cli("pause", "low")
    stack.poller("low").enabled = True
    assert "after a deploy" in cli("queues").stderr
    assert "after a deploy" in cli("doctor", code=1).stdout
    stack.travel(400)
    (alert,) = stack.alerts
    cli(*command(alert, "Pause it again"))
    assert not stack.poller("low").enabled


def test_an_unknown_queue_is_not_paused(cli):
    assert "Did you mean 'default'?" in cli("pause", "defualt", code=2).stderr


def test_the_question_and_the_report_name_what_else_goes(stack, cli):
    erelong.chain(Send().set(delay=600, tags=["t"]), Send(), Send()).enqueue()
    result = cli("cancel", "--tag=t", stdin="y\n")
    assert "Found 1 Send. This also cancels 2 other jobs: 2 Send." in result.stderr
    assert "Cancelled 1 job.\nThis also cancelled 2 other jobs: 2 Send." in result.stdout


def test_a_delete_that_misses_because_of_its_default_state_says_so(stack, cli):
    Send().enqueue(delay=60, tags=["user:1"])
    said = cli("delete", "--tag=user:1", "--yes", code=1).stderr
    assert "No dead job matches. Jobs that match are scheduled. Name one with --state." in said
    assert cli("delete", "--tag=user:2", "--yes").stderr == ""


def test_an_interrupt_reports_what_was_done(stack, cli, monkeypatch):
    handles = erelong.enqueue_all([Send().set(delay=600) for _ in range(3)])

    def interrupt(seconds):
        if seconds:
            raise KeyboardInterrupt

    monkeypatch.setattr(clock, "sleep", interrupt)
    result = cli("cancel", "--all", "--rate=1", "--yes", code=1)
    assert "Cancelled 1 job." in result.stdout
    assert states(handles).count(State.CANCELLED) == 1
