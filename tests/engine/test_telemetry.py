import asyncio
import io
import json
import logging
import re
import threading
from pathlib import Path

import pytest
from aws_lambda_powertools import Logger

import erelong
from erelong import Job, Sensitive, current_job, enqueue_all
from erelong.engine import telemetry

log = logging.getLogger("shop")
both_running = threading.Barrier(2)


class Ends(Job, max_attempts=2, backoff=60):
    how: str = "done"
    note: str = ""
    password: Sensitive[str] = "hunter2-secret"

    def perform(self):
        ends = {
            "retry": ValueError(f"refused {self.password}\n\x1b[2J"),
            "snooze": erelong.Snooze(3600),
            "discard": erelong.Discard("not needed"),
            "bury": erelong.Fail("no use"),
        }
        if self.how == "suspend":
            erelong.sleep("rest", 3600)
        if self.how in ends:
            raise ends[self.how]
        return self.note


class Talks(Job):
    def perform(self):
        both_running.wait(30)
        self.say()

    def say(self):
        log.warning("stdlib %s", current_job().id)
        Logger("shop-powertools").warning(f"powertools {current_job().id}")


class TalksAsync(Talks):
    async def perform(self):
        await asyncio.to_thread(both_running.wait, 30)
        await asyncio.create_task(asyncio.to_thread(self.say))


@pytest.fixture
def lines(capsys):
    return lambda: [json.loads(line) for line in capsys.readouterr().out.splitlines()]


@pytest.fixture
def heard():
    """What a handler on one of the application's own loggers receives."""
    handler, records = logging.Handler(), []
    handler.emit = records.append
    log.addHandler(handler)
    yield records
    log.removeHandler(handler)


def metrics(line):
    (directive,) = line["_aws"]["CloudWatchMetrics"]
    assert (directive["Namespace"], directive["Dimensions"]) == ("Erelong", [["stack"]])
    return {metric["Name"]: line[metric["Name"]] for metric in directive["Metrics"]}


def test_each_attempt_writes_one_line_with_its_outcome_and_metrics(stack, lines):
    handles = {how: Ends(how=how).enqueue(queue="low") for how in telemetry.COUNTERS}
    stack.drain()

    found = lines()
    assert {line["outcome"]: line["job_id"] for line in found} == {
        how: handle.id for how, handle in handles.items()
    }
    assert len(found) == 6
    for line in found:
        assert (line["job"], line["attempt"], line["queue"]) == ("Ends", 1, "low")
        assert line["stack"] == stack.name
        quiet = line["outcome"] in ("done", "snooze", "suspend")
        assert line["level"] == ("INFO" if quiet else "WARNING")
        counter = telemetry.COUNTERS[line["outcome"]]
        assert metrics(line) == {counter: 1, "Duration": line["duration_ms"], "Lateness": 0}


def test_lateness_runs_from_when_the_attempt_was_due(stack, lines):
    Ends().enqueue(delay=60)
    stack._move_to(erelong.util.clock.now() + 75_000_000)
    stack.drain()
    assert [line["Lateness"] for line in lines()] == [15_000]


def test_a_crash_is_logged_without_a_duration(stack, lines):
    handle = Ends().enqueue()
    stack.crash_next_attempt(handle)
    stack.travel(3600)
    crash, second = (line for line in lines() if line["message"] == "attempt")
    assert (crash["error"], metrics(crash)) == ("JobCrashed", {"Retried": 1})
    assert (second["attempt"], second["outcome"]) == (2, "done")


def test_lines_hold_no_argument_result_or_control_character(stack, capsys, monkeypatch):
    monkeypatch.setenv("POWERTOOLS_DEV", "1")
    enqueue_all([Ends(note="private-note"), Ends(how="retry", note="private-note")])
    stack.travel(120)
    out = capsys.readouterr().out
    assert out.count("refused") == 2
    assert len(out.splitlines()) == 3
    assert not re.search("private-note|hunter2|\x1b", out)


def test_no_log_level_or_service_name_changes_the_metrics(stack, lines, monkeypatch):
    monkeypatch.setenv("POWERTOOLS_LOG_LEVEL", "ERROR")
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "shop")
    telemetry._directives.cache_clear()
    logging.disable()
    try:
        Ends().enqueue()
        stack.drain()
    finally:
        logging.disable(logging.NOTSET)
    assert [metrics(line)["Succeeded"] for line in lines()] == [1]


@pytest.mark.parametrize("job", [Talks, TalksAsync])
def test_jobs_side_by_side_each_tag_their_own_lines(stack, heard, job):
    stream = io.StringIO()
    Logger("shop-powertools").registered_handler.setStream(stream)
    users = {}
    for user in ("ann", "bo"):
        with erelong.context(user=user):
            users[job().enqueue().id] = user
    stack.drain()

    own = [json.loads(line) for line in stream.getvalue().splitlines()]
    found = [*own, *({**vars(record), "message": record.getMessage()} for record in heard)]
    assert sorted(line["message"] for line in found) == sorted(
        f"{kind} {job_id}" for kind in ("stdlib", "powertools") for job_id in users
    )
    for line in found:
        assert line["message"].endswith(line["job_id"])
        assert (line["job"], line["attempt"]) == (job.__name__, 1)
        assert line["context"] == {"user": users[line["job_id"]]}


def test_the_users_own_keys_win_and_failed_hooks_are_tagged(stack, heard):
    erelong.on("failed")(lambda job, failure: log.warning("gone", extra={"job": "mine"}))
    handle = Ends(how="bury").enqueue()
    stack.drain()
    assert [(record.job, record.job_id) for record in heard] == [("mine", handle.id)]


def test_the_applications_logging_is_left_as_it_was(stack, heard, monkeypatch):
    stream = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(stream)])
    erelong.on("after")(lambda job: 1 / 0)
    Ends().enqueue()
    stack.drain()
    log.warning("afterwards")

    ignored, afterwards = stream.getvalue().splitlines()
    assert "ZeroDivisionError" in ignored
    assert afterwards == "afterwards"
    assert not hasattr(heard[0], "job_id")
    own = logging.getLogger("erelong")
    assert (own.level, own.handlers, own.propagate) == (logging.NOTSET, [], True)


def test_the_template_draws_and_alarms_on_exactly_the_metrics_that_are_written(stack, lines):
    enqueue_all([Ends(how=how) for how in telemetry.COUNTERS])
    stack.drain()
    telemetry.oldest_due(1)
    written = {(name, "stack", line["stack"]) for line in lines() for name in metrics(line)}

    (dashboard,) = stack.template.of_type("AWS::CloudWatch::Dashboard").values()
    widgets = json.loads(dashboard["DashboardBody"])["widgets"]
    drawn = [metric for widget in widgets for metric in widget["properties"]["metrics"]]
    assert {tuple(metric[1:]) for metric in drawn if metric[0] == "Erelong"} == written
    watched = {
        (alarm["MetricName"], *alarm["Dimensions"][0].values())
        for alarm in stack.template.of_type("AWS::CloudWatch::Alarm").values()
        if alarm.get("Namespace") == "Erelong"
    }
    assert watched
    assert watched <= written


def test_the_runbook_has_an_entry_for_each_alarm(stack):
    runbook = (Path(__file__).parents[2] / "docs/runbook.md").read_text()
    entries = re.findall(r"^## (\w+)$", runbook, re.MULTILINE)
    assert sorted(entries) == sorted(stack.template.of_type("AWS::CloudWatch::Alarm"))
