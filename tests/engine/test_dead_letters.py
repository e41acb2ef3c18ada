import json
import re
import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote_plus

import boto3
import pytest

import erelong
from erelong import Job, Sensitive, current_job, enqueue_all
from erelong.execution import registry

ran = []
broken = {"now": True}


class Doomed(Job, max_attempts=1):
    text: str = "boom"

    def perform(self):
        ran.append(current_job().attempt)
        if broken["now"]:
            raise ValueError(self.text)


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()
    broken["now"] = True


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.up:
            self.server.received.append(body)
        self.send_response(200 if self.server.up else 503)
        self.end_headers()

    def log_message(self, *args): ...


@pytest.fixture
def chat(stack):
    with ThreadingHTTPServer(("127.0.0.1", 0), Chat) as server:
        server.up, server.received = True, []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"json://127.0.0.1:{server.server_port}/secret-token\n"
        boto3.client("ssm").put_parameter(
            Name=f"/erelong/{stack.name}/alerts/team", Value=url, Type="SecureString"
        )
        yield server
        server.shutdown()


@pytest.mark.parametrize("attempts", [1, 3, 5, 8])
def test_a_failing_job_runs_exactly_max_attempts_times(stack, attempts):
    hooks = []

    class Fails(Doomed, max_attempts=attempts):
        def failed(self, failure):
            hooks.append((failure.type, failure.message, len(stack.alerts), current_job().id))

    handle = Fails().enqueue()
    stack.travel(timedelta(days=1))
    status = handle.status()
    assert (status.state, ran) == ("dead", list(range(1, attempts + 1)))
    assert [(e.attempt, e.type, e.message) for e in status.errors] == [
        (n, "ValueError", "boom") for n in ran
    ]
    assert "raise ValueError(self.text)" in status.errors[-1].traceback
    assert status.errors[-1].traceback.count('File "') == 1  # none of Erelong's own frames
    assert hooks == [("ValueError", "boom", 1, handle.id)]
    [alert] = stack.alerts
    assert {
        "Job: Fails",
        f"Id: {handle.id}",
        f"Attempts: {attempts}",
        "Error: ValueError: boom",
        f"Redrive: erelong redrive --stack local {handle.id}",
    } <= set(alert.splitlines())


@pytest.mark.parametrize(
    ("backoff", "waits"),
    [
        (7, [7, 7, 7]),
        (timedelta(days=400), [400 * 86_400] * 3),
        ([1, timedelta(hours=1)], [1, 3600, 3600]),
        (lambda attempt: attempt * 10, [10, 20, 30]),
    ],
)
def test_each_kind_of_backoff(stack, backoff, waits):
    class Fails(Doomed, max_attempts=4, backoff=backoff):
        pass

    handle = Fails().enqueue()
    stack.travel(sum(waits))
    times = [error.at for error in handle.status().errors]
    assert [(b - a).total_seconds() for a, b in zip(times, times[1:], strict=False)] == waits  # noqa: RUF007


def test_the_default_is_ten_attempts_about_n_to_the_fourth_apart(stack):
    class Fails(Job):
        def perform(self):
            raise ValueError

    handle = Fails().enqueue()
    stack.travel(timedelta(days=1))
    times = [error.at for error in handle.status().errors]
    assert len(times) == 10
    for n in range(1, 10):
        assert n**4 <= (times[n] - times[n - 1]).total_seconds() <= 1.15 * n**4 + 3


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("times", [1, 4])
def test_the_job_goes_on_when_each_of_its_sends_fails(stack, faults, after, times):
    class Fails(Doomed, max_attempts=3, backoff=[5, 7200]):
        pass

    handle = Fails().enqueue()

    def send_to(queue):
        url = stack.queue_url(queue)
        return lambda call: call.caller == "Consumer" and call.params["QueueUrl"] == url

    rules = [
        faults.fail("SendMessage", times=times, after=after, when=send_to("default")),
        faults.fail("StartExecution", times=times, after=after),
        faults.fail("SendMessage", times=times, after=after, when=send_to(None)),
    ]
    stack.travel(timedelta(hours=3))
    assert all(rule["left"] < times for rule in rules)
    assert (handle.status().state, ran, len(stack.alerts)) == ("dead", [1, 2, 3], 1)


def test_an_outcome_that_cannot_be_stored_at_first_does_not_run_the_job_again(stack, faults):
    broken["now"] = False
    handle = Doomed().enqueue()
    faults.fail(
        "PutItem", times=12, when=lambda call: "succeeded" in call.params["Item"]["body"]["S"]
    )
    stack.travel(3600)
    assert (handle.status().state, ran) == ("succeeded", [1])


def test_a_job_that_retried_for_a_week_is_redriven_a_month_later(stack):
    class Fails(Doomed, max_attempts=8, backoff=timedelta(days=1)):
        pass

    handle = Fails().enqueue()
    stack.travel(timedelta(days=7 + 31))
    assert (handle.status().state, len(handle.status().errors)) == ("dead", 8)
    broken["now"] = False
    assert erelong.redrive(handle.id).redriven == [handle.id]
    stack.drain()
    assert (handle.status().state, handle.status().attempts, ran[-1]) == ("succeeded", 1, 1)


def test_redrive_takes_ids_or_filters_and_needs_one(stack):
    class Other(Doomed):
        def perform(self):
            raise KeyError

    old = Doomed().enqueue()
    stack.travel(3600)
    new, other = enqueue_all([Doomed(), Other()])
    stack.drain()
    with pytest.raises(erelong.InvalidJob, match="all=True"):
        erelong.redrive()
    assert erelong.redrive(error=KeyError).redriven == [other.id]
    assert erelong.redrive(job=Doomed, since=timedelta(minutes=5)).redriven == [new.id]
    assert erelong.redrive(job="Nothing").redriven == []
    result = erelong.redrive(old.id, new.id, "no-such-id")
    assert (result.redriven, result.failed) == ([old.id], [new.id, "no-such-id"])
    stack.drain()
    assert sorted(erelong.redrive(all=True).redriven) == sorted([old.id, new.id, other.id])


def test_redrive_reaches_jobs_still_lying_in_the_dead_letter_queue(stack):
    stack.poller(None).enabled = False
    exhausted = Doomed().enqueue()
    stack.drain()
    never_run = Doomed().enqueue()
    for _ in range(6):  # as when every delivery is throttled
        for message in stack.poller("default").receive()[0]:
            message.visible_at = 0
    broken["now"] = False
    assert sorted(erelong.redrive(all=True).redriven) == sorted([exhausted.id, never_run.id])
    stack.poller(None).enabled = True
    stack.drain()
    assert (exhausted.status().state, never_run.status().state) == ("succeeded", "succeeded")
    assert (ran, stack.alerts) == ([1, 1, 1], [])


def deaths_told(alerts):
    more = sum(
        int(n.replace(",", "")) for a in alerts for n in re.findall(r"([\d,]+) more Doomed", a)
    )
    return more + sum(alert.startswith("Doomed died") for alert in alerts)


def test_a_thousand_deaths_in_an_hour_make_few_alerts_and_all_are_counted(jobs):
    from erelong.engine.recovery import scheduler

    for _ in range(100):
        enqueue_all([Doomed() for _ in range(10)])
        jobs.perform_enqueued(within=36, allow_dead=True)
        scheduler.tick()
    jobs.perform_enqueued(within=3600)
    scheduler.tick()
    assert len(jobs.alerts) <= 10
    assert deaths_told(jobs.alerts) == 1000


def test_the_first_death_of_a_cause_alerts_at_once_and_the_scheduler_sends_the_rest(stack):
    class Other(Doomed):
        pass

    enqueue_all([Doomed(text=str(n)) for n in range(12)] + [Other()])
    stack.drain()
    assert sorted(alert.splitlines()[0] for alert in stack.alerts) == [
        "Doomed died of ValueError",
        "Other died of ValueError",
    ]
    stack.travel(120)
    assert stack.alerts[2].startswith("11 more Doomed jobs died of ValueError (12 in all)")
    stack.travel(timedelta(days=1))
    Doomed().enqueue()
    stack.drain()
    assert stack.alerts[3].startswith("Doomed died of")


def test_alerts_carry_job_and_queue_for_routing(stack, faults):
    Doomed().enqueue(queue="low")
    stack.drain()
    [publish] = [call.params for call in faults.calls if call.operation == "Publish"]
    routing = {name: value["StringValue"] for name, value in publish["MessageAttributes"].items()}
    assert routing == {"job": "Doomed", "queue": "low"}


def test_a_job_that_asks_for_no_alert_still_dies_and_runs_its_hook(stack):
    class Quiet(Doomed, alert=False):
        def failed(self, failure):
            ran.append("hook")

    handle = Quiet().enqueue()
    stack.travel(3600)
    assert (handle.status().state, ran, stack.alerts) == ("dead", [1, "hook"], [])


def test_with_the_chat_down_the_job_is_stored_and_the_alert_comes_later(
    stack, chat, capsys, caplog
):
    chat.up = False
    handle = Doomed().enqueue()
    stack.travel(timedelta(hours=1))
    assert (handle.status().state, chat.received) == ("dead", [])
    chat.up = True
    stack.travel(timedelta(hours=1))
    [message] = chat.received
    assert f"erelong redrive --stack local {handle.id}" in message["message"]
    assert len(stack.alerts) == 1
    assert "secret-token" not in capsys.readouterr().out + caplog.text


@pytest.mark.parametrize("operation", ["Publish", "GetParametersByPath"])
def test_an_alert_outlasts_an_outage_of_sns_or_ssm(stack, chat, faults, operation):
    faults.fail(operation, times=3)
    Doomed().enqueue()
    stack.travel(600)
    assert (len(stack.alerts), len(chat.received)) == (1, 1)


def test_error_text_cannot_mention_or_format_in_a_chat(stack, chat):
    text = "<!channel> @everyone <@U1> *b* _i_ ~s~ `c` ||x|| [a](https://e.x) <b>&lt;\n# user_id"
    Doomed(text=text).enqueue()
    stack.drain()
    [line] = [one for one in chat.received[0]["message"].splitlines() if one.startswith("Error")]
    assert not re.search(r"[<>@*~`|\[\]&]|://|\b_|_\b", line)
    assert "channel" in line
    assert line.endswith("# user_id")
    assert not re.search("<!channel|@everyone|<@", stack.alerts[0])


def test_arguments_and_sensitive_values_stay_out_of_logs_and_alerts(stack, capsys):
    class Pays(Job, max_attempts=1):
        note: str
        card: Sensitive[str]

        def perform(self):
            raise ValueError(f"{self.card!r} was declined")

    job = Pays(note="plain-argument", card="4242\n4242")
    handle = job.enqueue()
    stack.drain()
    seen = capsys.readouterr().out + stack.alerts[0] + repr(handle.status())
    assert "'[sensitive]' was declined" in stack.alerts[0]
    assert "plain-argument" not in seen
    assert r"4242\n" not in seen + repr(job)


def test_a_failed_hook_that_raises_is_tried_three_times_and_alerts_once(stack):
    class BadHook(Doomed):
        def failed(self, failure):
            ran.append(datetime.now(UTC))
            raise RuntimeError

    handle = BadHook().enqueue()
    stack.travel(timedelta(days=1))
    assert (len(ran), len(stack.alerts), handle.status().state) == (1 + 3, 1, "dead")


@pytest.mark.parametrize(
    "spell", [quote_plus, json.dumps, str.encode, lambda text: text[:40], lambda text: text]
)
def test_a_sensitive_value_is_masked_in_its_usual_spellings(stack, spell):
    @dataclass
    class Login:
        password: str
        key: bytes

    class SignsIn(Job, max_attempts=1):
        login: Sensitive[Login]

        def perform(self):
            raise ValueError(f"{spell(self.login.password)} and {self.login.key} are refused")

    SignsIn(login=Login("hunter2 é@" * 9, b"\xffhunter3")).enqueue()
    stack.drain()
    assert "are refused" in stack.alerts[0]
    assert "hunter" not in stack.alerts[0]


def test_a_renamed_class_redrives_the_jobs_of_its_old_name(stack, monkeypatch):
    handle = Doomed().enqueue()
    stack.travel(timedelta(days=1))
    monkeypatch.delitem(registry._specs, "Doomed")

    class Renamed(Doomed, aliases=["Doomed"]): ...

    assert erelong.redrive(job=Renamed).redriven == [handle.id]
