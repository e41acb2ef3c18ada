# ruff: noqa: E402 - the framework may not be installed
import asyncio
import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import wraps

import boto3
import pytest

import djangosite
import erelong

pytest.importorskip("django", minversion="6")
djangosite.start()

from django.tasks import default_task_backend, signals, task, task_backends
from django.tasks.exceptions import (
    InvalidTask,
    InvalidTaskBackend,
    TaskResultDoesNotExist,
    TaskResultMismatch,
)
from django.test import override_settings
from django.utils.safestring import mark_safe

from djangosite.models import Place
from erelong.django import Backend

pytestmark = pytest.mark.slow

ran = []


class Trouble:
    class Nested(Exception):
        pass


@task
def echo(*args, **kwargs):
    ran.append(datetime.now(UTC))
    return args, kwargs


@task
def fails():
    ran.append("fails")
    raise Trouble.Nested("no luck")


@task
def exits():
    sys.exit(3)


@task
def returns_an_object():
    ran.append("returns")
    return object()


@task
def returns_too_much():
    ran.append("returns")
    return "x" * (32 * 1024 * 1024 + 1)


@task
async def counts_later(name):
    await Place.objects.acreate(name=name)
    return await Place.objects.filter(name=name).acount()


@task(takes_context=True)
def introspects(context, label):
    result = context.task_result
    return label, context.attempt, result.status, result.args, result.task.priority


@task(takes_context=True, backend="retrying")
def third_time_lucky(context):
    if context.attempt < 3:
        raise OSError(f"try {context.attempt}")
    return len(context.task_result.errors)


@task
def snoozes():
    ran.append("snoozes")
    if len(ran) == 1:
        raise erelong.Snooze(30)


def plain():
    ran.append("plain")


@pytest.fixture(autouse=True)
def heard():
    ran.clear()
    events = []
    names = {getattr(signals, f"task_{name}"): name for name in ("enqueued", "started", "finished")}

    def receive(signal, sender, task_result):
        assert sender is type(task_backends[task_result.backend])
        events.append((names[signal], task_result.status, task_result.attempts, sys.exc_info()[0]))

    for signal in names:
        signal.connect(receive)
    yield events
    for signal in names:
        signal.disconnect(receive)


def finish(stack, result, seconds=0):
    stack.travel(seconds)
    result.refresh()
    return result


def seen(result):
    return (
        (result.status, result.attempts, result.args, result.kwargs, result._return_value),
        [(e.exception_class_path, e.traceback.splitlines()[-1]) for e in result.errors],
        (result.enqueued_at, result.started_at, result.last_attempted_at, result.finished_at),
    )


@pytest.mark.parametrize(
    ("declared", "args", "kwargs"),
    [
        (echo, (1, (2.5, None), b"bytes", "\x00é\uffff"), {"a": {"b": [True]}}),
        (echo, (mark_safe("<b>"),), {}),
        (fails, (), {}),
        (exits, (), {}),
        (returns_an_object, (), {}),
        (introspects, ("label",), {}),
    ],
)
def test_results_and_signals_are_those_of_djangos_own_backend(stack, heard, declared, args, kwargs):
    expected = declared.using(backend="immediate", priority=5).enqueue(*args, **kwargs)
    expected_signals = heard[:]
    heard.clear()
    result = declared.using(priority=5).enqueue(*args, **kwargs)
    assert (result.status, result.attempts, result.started_at) == ("READY", 0, None)
    assert seen(finish(stack, result)) == seen(expected)
    assert seen(declared.get_result(result.id)) == seen(expected)
    assert declared.get_result(result.id).task == declared.using(priority=5)
    assert [event[:3] for event in heard] == [event[:3] for event in expected_signals]
    assert bool(heard[-1][3]) == bool(expected_signals[-1][3])


def test_run_after_is_kept_to_the_second(stack):
    due = datetime.now(UTC) + timedelta(days=30)
    result = echo.using(run_after=due).enqueue()
    assert finish(stack, result, 30 * 86_400 - 1).status == "READY"
    assert finish(stack, result, 5).status == "SUCCESSFUL"
    assert ran == [due] == [result.started_at] == [echo.get_result(result.id).task.run_after]


@override_settings(USE_TZ=False)
def test_without_use_tz_times_are_naive_in_the_projects_zone(stack):
    due = datetime.now(UTC) + timedelta(hours=1)
    in_tokyo = (due + timedelta(hours=9)).replace(tzinfo=None)
    result = finish(stack, echo.using(run_after=in_tokyo).enqueue(), 7200)
    assert (ran, result.started_at) == ([due], in_tokyo)


@pytest.mark.parametrize(
    ("options", "queue"),
    [
        ({}, "default"),
        ({"priority": 1}, "high"),
        ({"priority": -1}, "low"),
        ({"queue_name": "low", "priority": 100}, "low"),
        ({"queue_name": "high", "priority": -100}, "high"),
        ({"queue_name": "emails", "priority": 1}, "low"),
    ],
)
def test_a_named_queue_wins_and_priority_chooses_otherwise(stack, options, queue):
    assert erelong.find(echo.using(**options).enqueue().id).status().queue == queue


def test_a_queue_that_the_stack_lacks_is_refused_at_enqueue(stack):
    with override_settings(TASKS={"default": {"BACKEND": "erelong.django.Backend", "QUEUES": []}}):
        unlisted = echo.using(queue_name="exports")
        with pytest.raises(InvalidTask, match="has no queue 'exports'"):
            unlisted.enqueue()


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"MAX_ATTEMPTS": 2}, InvalidTaskBackend, "Did you mean 'max_attempts'"),
        ({"queues": ["low"]}, InvalidTaskBackend, "queues maps"),
        ({"max_attempts": 0}, InvalidTask, "max_attempts must be"),
    ],
)
def test_bad_options_are_named(options, error, text):
    with pytest.raises(error, match=text):
        Backend("default", {"OPTIONS": options}).validate_task(echo)


@pytest.mark.parametrize("value", [datetime.now(UTC), {1}, float("nan"), b"\xff"])
def test_an_argument_that_is_not_json_is_refused(stack, heard, value):
    with pytest.raises((TypeError, ValueError)):
        echo.enqueue(value)
    stack.drain()
    assert (ran, heard) == ([], [])


def test_an_async_task_is_enqueued_run_and_read_asynchronously(stack):
    result = asyncio.run(counts_later.aenqueue("async"))
    stack.drain()
    assert asyncio.run(counts_later.aget_result(result.id)).return_value == 1


def test_a_failed_task_is_not_retried_but_alerts_and_can_be_redriven(stack):
    result = finish(stack, fails.enqueue(), 86_400)
    assert (ran, result.status) == (["fails"], "FAILED")
    assert f"erelong.task:{fails.module_path} died of Nested" in stack.alerts[0]
    erelong.redrive(result.id)
    result.refresh()
    assert (result.status, result.finished_at) == ("READY", None)
    assert (finish(stack, result).attempts, len(result.errors)) == (2, 2)


def test_a_crashed_task_is_not_run_again_and_is_announced_once(stack, heard):
    result = echo.enqueue()
    stack.crash_next_attempt(erelong.find(result.id), when="before")
    finish(stack, result, 86_400)
    assert (result.status, result.attempts, ran) == ("FAILED", 1, [])
    assert result.errors[0].exception_class is erelong.JobCrashed
    assert [event[:2] for event in heard] == [("enqueued", "READY"), ("finished", "FAILED")]
    assert erelong.redrive(all=True).redriven == []


def test_a_backend_can_ask_for_retries(stack, heard):
    result = finish(stack, third_time_lucky.enqueue())
    assert (result.status, result.attempts, result.finished_at) == ("READY", 1, None)
    assert finish(stack, result, 600).return_value == 2
    assert len(set(result.worker_ids)) == 3
    assert result.last_attempted_at - result.started_at == timedelta(seconds=120)
    assert [event[0] for event in heard] == ["enqueued", *["started"] * 3, "finished"]


@pytest.mark.parametrize("declared", [returns_an_object, returns_too_much])
def test_a_return_value_that_cannot_be_kept_fails_without_repeating_the_work(stack, declared):
    result = finish(stack, declared.using(backend="retrying").enqueue(), 600)
    assert (ran, result.status, len(stack.alerts)) == (["returns"], "FAILED", 1)


def test_a_large_return_value_is_kept_whole(stack):
    assert finish(stack, echo.enqueue("x" * 70_000)).return_value == [["x" * 70_000], {}]


def test_a_snooze_is_not_an_attempt(stack, heard):
    result = finish(stack, snoozes.enqueue(), 60)
    assert (result.status, result.attempts, len(ran)) == ("SUCCESSFUL", 1, 2)
    assert [event[0] for event in heard].count("finished") == 1


def test_a_cancelled_task_has_failed(stack):
    result = echo.enqueue()
    erelong.find(result.id).cancel()
    assert (finish(stack, result).status, result.attempts, ran) == ("FAILED", 0, [])
    assert result.errors[0].exception_class is erelong.ErelongError


def test_a_receivers_error_does_not_fail_a_finished_task(stack):
    def breaks(**_):
        raise RuntimeError

    signals.task_finished.connect(breaks)
    result = finish(stack, echo.enqueue())
    signals.task_finished.disconnect(breaks)
    assert result.status == "SUCCESSFUL"


class Pay(erelong.Job):
    card: erelong.Sensitive[str]

    def perform(self):
        raise ValueError(f"{self.card} was declined")


@task
def pays():
    Pay(card="4242" * 4).perform_now()


def test_a_results_errors_do_not_show_a_sensitive_value(stack):
    result = pays.enqueue()
    stack.drain()
    result.refresh()
    assert "ValueError: [sensitive] was declined" in result.errors[0].traceback
    assert "42424242" not in result.errors[0].traceback


def test_an_app_reads_back_arguments_and_a_result_that_are_kept_in_s3(stack):
    result = finish(stack, echo.enqueue("x" * 10_000))
    with stack.acting_as("EnqueuePolicy"):
        found = echo.get_result(result.id)
    assert (found.args, found.return_value) == (["x" * 10_000], [["x" * 10_000], {}])


def test_large_arguments_reach_the_task(stack):
    result = finish(stack, echo.enqueue("x" * 40_000))
    assert result.return_value == [["x" * 40_000], {}]
    assert echo.get_result(result.id).args == []


def test_only_a_tasks_own_id_has_its_result(stack):
    class NotATask(erelong.Job):
        def perform(self):
            pass

    for unknown in ("nothing", "", "x" * 5000, 7, NotATask().enqueue().id):
        with pytest.raises(TaskResultDoesNotExist):
            default_task_backend.get_result(unknown)
    with pytest.raises(TaskResultMismatch):
        fails.get_result(echo.enqueue().id)


def test_other_programs_cannot_enqueue_a_task(stack):
    for name in (f"erelong.task:{echo.module_path}", f"erelong.task:{__name__}.plain"):
        body = json.dumps({"job": name, "data": {}})
        assert 400 <= stack.request("POST", "/jobs", body=body).status < 500
        boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.travel(3600)
    assert ran == []
    assert "is built in" in stack.alerts[0]


def test_two_tasks_cannot_share_a_name():
    with pytest.raises(InvalidTask, match="Two tasks are named"):
        task(wraps(echo.func)(lambda: None))


def test_setup_finds_tasks_without_being_told_where():
    script = (
        "import erelong.django; erelong.django.setup()\n"
        "from erelong.execution import registry; print(*registry._specs)"
    )
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, text=True, capture_output=True)
    assert {
        "erelong.task:djangosite.tasks.in_tasks_py",
        "erelong.task:djangosite.urls.beside_a_view",
        "erelong.task:djangosite.urls.beside_a_view:retrying",
        "erelong.task:djangosite.urls.declared_elsewhere",
    } <= set(done.stdout.split())
    assert "djangosite.jobs was skipped" in done.stderr
