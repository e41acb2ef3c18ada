import json
from datetime import timedelta

import boto3
import pytest

import erelong
from erelong import Cron, Cursor, Job, Limit, Rate, Sensitive, current_job, step
from erelong.execution import registry
from terminal import Terminal

NASTY = "[bold red]x[/] \x1b]0;owned\x07 \x9b2J \u202egnp \r\x08"


class Charge(Job, max_attempts=2, backoff=60, tenant="shop"):
    shop: str = "acme"
    card: Sensitive[str] = "4242-4242"
    problem: str = ""

    def perform(self):
        if self.problem:
            raise ValueError(f"{self.problem} for {self.card}")
        return {"receipt": 7}


class Sync(Job, max_attempts=1, queue="low"):
    text: str = ""

    def perform(self):
        raise KeyError(self.text)


class Import(Job, backoff=60):
    def perform(self):
        step("download", lambda: "file")
        Cursor("rows", 0).save(500)
        raise OSError("disk")


class Polite(Job, rate_limit=Rate(1, per=60), unique_for=3600):
    n: int

    def perform(self): ...


class Single(Job, concurrency=Limit(1)):
    def perform(self):
        return current_job().attempt


class Nightly(Job, cron=Cron("0 3 * * *", tz="Asia/Tokyo")):
    def perform(self): ...


@pytest.fixture
def cli(stack):
    return Terminal(stack)


def test_show_gives_the_timeline_and_each_attempts_error_and_logs(stack, cli):
    handle = Charge(problem="declined").enqueue(tags=["user:7"])
    stack.travel(120)
    erelong.redrive(handle)
    job = cli.json("show", handle.id)
    events = [event["event"] for event in job["timeline"]]
    assert [e for e in events if e != "started"] == [
        "enqueued",
        "failed",
        "failed",
        "redriven",
        "due",
    ]
    assert [error["attempt"] for error in job["errors"]] == [1, 2]
    assert len({error["logs"]["source"] for error in job["errors"]}) == 2
    text = cli("show", handle.id).stdout
    for part in ("Attempt 2", "raise ValueError", "/erelong/local/consumer", "user:7", "acme"):
        assert part in text


def test_show_gives_the_result(stack, cli):
    handle = Charge().enqueue()
    stack.drain()
    assert '{"receipt": 7}' in cli("show", f" {handle.id}\n").stdout
    events = [event["event"] for event in cli.json("show", handle.id)["timeline"]]
    assert events == ["enqueued", "started", "succeeded"]


def test_sensitive_fields_are_masked_without_the_job_code(stack, cli):
    handle = Charge(problem="declined").enqueue()
    stack.drain()
    del registry._specs["Charge"]
    assert cli.json("show", handle.id)["arguments"]["card"] == "[sensitive]"
    for words in (["show", handle.id], ["jobs", "--state=retrying"]):
        assert "4242-4242" not in cli(*words).output + cli(*words, "--json").output


def test_a_foreign_job_is_all_masked_until_it_meets_its_class(stack, cli):
    spec = registry._specs.pop("Charge")
    message = {"job": "Charge", "data": {"card": "5555-5555", "shop": "north"}}
    sent = boto3.client("sqs").send_message(
        QueueUrl=stack.queue_url("default"), MessageBody=json.dumps(message)
    )
    stack.drain()
    job = cli.json("show", sent["MessageId"])
    assert job["arguments"] == {"card": "[sensitive]", "shop": "[sensitive]"}
    assert job["note"] == "waits for its class to be deployed"
    registry._specs["Charge"] = spec
    stack.travel(200)
    del registry._specs["Charge"]
    shown = cli.json("show", sent["MessageId"])["arguments"]
    assert shown == {"card": "[sensitive]", "shop": "north"}


@pytest.mark.parametrize(
    ("body", "shown"),
    [
        ("plain words", "plain words"),
        ('{"job": 5, "data": {"card": "5555"}}', '{"job":5,"data":{"card":"[sensitive]"}}'),
    ],
)
def test_the_command_in_an_unreadable_messages_alert_shows_it(stack, cli, body, shown):
    boto3.client("sqs").send_message(QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.drain()
    words = stack.alerts[0].partition("Read it: erelong ")[2].split()
    assert cli.json(*words)["arguments"] == {"body": shown}


def test_large_arguments_are_clipped_and_still_masked(cli):
    handle = Charge(problem="é" * 300_000).enqueue()
    job = cli.json("show", handle.id)
    assert job["arguments"]["card"] == "[sensitive]"
    assert job["arguments"]["problem"].endswith("é… (600,002 bytes in all)")
    assert len(cli("show", handle.id).stdout) < 5000


def test_job_text_never_acts_on_the_terminal(stack, cli):
    handle = Charge(problem=NASTY).enqueue(tags=[NASTY])
    stack.travel(120)
    for words in (["show", handle.id], ["jobs", "--state=dead"], ["jobs", "--by-cause"]):
        for text in (cli(*words).output, cli(*words, "--json").output):
            assert "[bold red]x[/]" in text
            assert "owned" in text
            assert all(char.isprintable() or char == "\n" for char in text)


def test_jobs_are_filtered(stack, cli):
    old = Sync().enqueue().id
    stack.travel(timedelta(hours=3))
    new, done = Sync().enqueue().id, Charge(shop="north").enqueue(tags=["vip"]).id
    later, soon = Charge().enqueue(delay=7200).id, Charge().enqueue(delay=60).id
    stack.drain()
    assert cli.ids("--state", "DEAD") == [new, old]
    assert cli.ids("--state=dead", "--since", "1h") == [new]
    assert cli.ids("--state=dead", "--until", "1h30m", "--error", "KeyError") == [old]
    assert cli.ids("--state=scheduled") == [soon, later]
    assert cli.ids("--state=scheduled", "--until", "+1h") == [soon]
    assert cli.ids("--queue", "low", "--job", "Sync") == [new, old]
    assert cli.ids("--state=succeeded", "--tenant", "north") == cli.ids("--tag", "vip") == [done]
    assert "No job matches." in cli("jobs", "--tag", "nobody").stdout


def test_a_listing_goes_on_from_its_cursor(cli):
    made = [
        handle.id for handle in erelong.enqueue_all(Charge().set(delay=n + 1) for n in range(7))
    ]
    first = cli("jobs", "--state=scheduled", "--limit=4")
    assert [line.split()[0] for line in first.stdout.splitlines()[1:]] == made[:4]
    assert cli.ids("--state=scheduled", "--cursor", first.stderr.split()[-1]) == made[4:]


def test_dead_jobs_are_grouped_by_cause(stack, cli):
    erelong.enqueue_all([Sync(text="a"), Sync(text="b"), Charge(problem="declined")])
    stack.travel(120)
    found = cli.json("jobs", "--by-cause")
    groups = [(cause["job"], cause["error"], cause["count"]) for cause in found["causes"]]
    assert groups == [("Sync", "KeyError", 2), ("Charge", "ValueError", 1)]
    assert not found["capped"]
    assert "Sync" not in cli("jobs", "--by-cause", "--job=Charge").stdout


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["show", "nothing"], 1, "There is no job 'nothing'"),
        (["jobs", "--state", "failed"], 2, "state is one of scheduled"),
        (["jobs", "--since", "yesterday"], 2, "2h, for two hours ago"),
        (["jobs", "--since", "2026-01-01 10:00"], 2, "no time zone. End it with Z"),
        (["jobs", "--since", "2h", "--until", "3h"], 2, "since is later than until"),
        (["jobs", "--job", ""], 2, "job must be text"),
        (["jobs", "--cursor", "a b"], 2, "the last page gave"),
    ],
)
def test_a_mistake_is_named(cli, words, code, said):
    assert said in cli(*words, code=code).stderr


def test_chains_and_batches_show_their_links_and_progress(stack, cli):
    batch = erelong.batch([Charge(), Sync(), Charge().set(delay=600)])
    chain = erelong.chain(Charge(), batch, Charge()).enqueue()
    stack.drain()
    first, middle, last = (link.id for link in chain.links)
    assert cli.json("show", chain.id)["id"] == last
    assert cli.json("show", first)["facts"]["next"] == middle
    assert "1 succeeded, 1 dead, 0 stopped, 1 pending, of 3" in cli("show", middle).stdout
    assert cli.json("show", f"{middle}-1")["facts"]["batch"]["id"] == middle
    assert "waits for another job" in cli("show", last).stdout


def test_a_resumable_job_shows_its_steps_and_cursors(stack, cli):
    handle = Import().enqueue()
    stack.drain()
    lines = [" ".join(line.split()) for line in cli("show", handle.id).stdout.splitlines()]
    assert 'Cursors {"rows": 500}' in lines
    assert "UTC step download done" in lines[lines.index("Steps") + 1]


def test_a_job_says_which_limit_it_waits_for(stack, cli):
    stack.crash_next_attempt(Single, when="before")
    Single().enqueue()
    stack.drain()
    erelong.enqueue_all([Single(), Polite(n=1), Polite(n=2)])
    stack.drain()
    assert "waits for a concurrency slot" in cli("jobs", "--state=queued").stdout
    assert "waits for its turn under a rate limit" in cli("jobs", "--state=scheduled").stdout


def test_classes_lists_fields_limits_and_schedules(cli):
    text = cli("classes").stdout
    for part in ("[card]", "unique for 1h; 1 in 60s", "1 at once", "cron 0 3 * * * Asia/Tokyo"):
        assert part in text
    assert "erelong." not in text


def test_a_stuck_flow_leads_to_the_job_that_holds_it_up(stack, cli):
    members = [Charge() for _ in range(104)]
    members[3] = members[102] = Sync()
    chain = erelong.chain(Charge(), erelong.batch(members), Charge(), Charge()).enqueue()
    stack.drain()
    batch = chain.links[1].id
    assert f"Waits for  {batch}" in cli("show", chain.id).stdout
    dead = cli.json("show", batch)["facts"]["batch"]["dead_ids"]
    assert sorted(dead) == [f"{batch}-102", f"{batch}-3"]
    assert cli.ids("--job=erelong.Batch") == [batch]


@pytest.mark.parametrize("command", [["jobs"], ["jobs", "--by-cause"], ["redrive", "--yes"]])
def test_a_mistyped_filter_suggests_a_name(stack, cli, command):
    Sync().enqueue(queue="default")
    stack.drain()
    assert "Did you mean 'Sync'?" in cli(*command, "--job=sync").stderr
    assert "Did you mean 'default'?" in cli(*command, "--queue=defualt").stderr


def test_run_now_leaves_a_booking_alone(stack, cli):
    handles = erelong.enqueue_all([Polite(n=1), Polite(n=2)])
    stack.drain()
    [booked] = [handle.status() for handle in handles if handle.status().state == "scheduled"]
    assert "its turn under a rate limit" in cli("run-now", booked.id, code=1).stdout
    assert erelong.find(booked.id).status() == booked


def test_a_time_that_show_prints_can_be_a_filter(stack, cli):
    job = Charge().enqueue(delay=60).status()
    assert cli.ids("--since", f"{job.available_at:%Y-%m-%d %H:%M:%S} UTC") == [job.id]


def test_a_job_that_waits_for_another_shows_no_time(stack):
    erelong.chain(Sync().set(delay=3600), Charge()).enqueue()
    stack.travel(600)
    rows = Terminal(stack)("jobs").stdout
    assert "Charge" in rows
    assert " in " in rows
    assert " ago" not in rows


def test_states_are_listed_as_in_a_sentence(stack):
    Sync().enqueue()
    stack.drain()
    said = Terminal(stack)("cancel", "--job", "Sync", "--yes").output
    assert "scheduled, retrying, queued or running" in " ".join(said.split())
