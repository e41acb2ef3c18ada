import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Literal

import pytest

import erelong
from erelong import Job
from erelong.cli import sending
from terminal import Terminal

ran = []


class Order(Job):
    code: str
    count: int = 1
    price: Decimal = Decimal(0)
    day: date | None = None
    gift: bool = False
    size: Literal["1", "2"] = "1"
    extras: list[str] = []

    def perform(self):
        ran.append(self)


class Once(Job, unique_for=3600):
    def perform(self): ...


LINES = [json.dumps({"job": "Order", "data": {"code": code}}, ensure_ascii=False) for code in "aéc"]


@pytest.fixture
def cli(stack):
    ran.clear()
    return Terminal(stack)


@pytest.fixture
def file(tmp_path):
    def write(content):
        (path := tmp_path / "jobs.jsonl").write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        return path

    return write


def codes(stack):
    stack.drain()
    return sorted(job.code for job in ran)


def test_arguments_take_their_fields_types(stack, cli):
    words = ["code=007=x", "count=3", "price=19.90", "day=2030-01-31", "gift=True", "size=2"]
    job_id = cli("enqueue", "Order", *words, 'extras=["a"]').stdout.strip()
    cli("enqueue", "Order", "code=null", "day:=null", "price:=0.10")
    stack.drain()
    assert erelong.find(job_id).status().state == "succeeded"
    first, second = sorted(ran, key=lambda job: job.code)
    assert (first.code, first.count, str(first.price)) == ("007=x", 3, "19.90")
    assert (first.day, first.gift, first.size, first.extras) == (
        date(2030, 1, 31),
        True,
        "2",
        ["a"],
    )
    assert (second.code, second.day, str(second.price)) == ("null", None, "0.10")


@pytest.mark.parametrize(("delay", "seconds"), [("90", 90), ("1.5", 1.5), ("1h 30m", 5400)])
def test_options_reach_the_job(cli, delay, seconds):
    words = ["Once", "--delay", delay, "--queue=low", "--tag=a", "--tag=b"]
    status = erelong.find(cli.json("enqueue", *words)["id"]).status()
    assert status.available_at == datetime.now(UTC) + timedelta(seconds=seconds)
    assert (status.queue, status.tags) == ("low", ["a", "b"])


@pytest.mark.parametrize("words", [["Once"], ["Order", "code=a", "--key=k"]])
def test_a_repeat_of_a_unique_or_keyed_job_says_so(cli, words):
    first, second = cli("enqueue", *words), cli("enqueue", *words)
    assert first.stdout == second.stdout
    assert "Nothing was added" in second.stderr


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["Ordr", "code=a"], "Did you mean 'Order'?"),
        (["Order", "cod=a"], "Did you mean 'code'?"),
        (["Order"], "'code' is missing"),
        (["Order", "a"], "name=value"),
        (["Order", "code=a", "code=b"], "twice"),
        (["Order", "code=a", "count=many"], "'count' must be JSON"),
        (["Order", "code=a", "count=NaN"], "'count' must be JSON"),
        (["Order", "code=\udcff"], "surrogate"),
        (["Once", "--delay=-5"], "--delay is seconds"),
        (["Once", "--delay=5", "--at=2030-01-01T00:00:00Z"], "not both"),
        (["Once", "--at=2030-01-01 09:00"], "no time zone"),
        (["Once", "--queue=hgih", "--dry-run"], "Did you mean 'high'?"),
        (["Once", "--key="], "--key must be text"),
        (["erelong.Probe"], "no job named"),
        (["--file", "missing.json"], "missing.json cannot be read"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_enqueued(cli, faults, words, said):
    assert said in cli("enqueue", *words, code=2).stderr
    assert faults.count("SendMessage", "PutItem") == 0


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n  \r\n",
        "\r".join(LINES),
        "".join(f"\ufeff{line}\n" for line in LINES),
        json.dumps([json.loads(line) for line in LINES], indent=2),
        f'\ufeff{{"jobs": [{",".join(LINES)}]}}',
    ],
    ids=["lines", "windows", "mac", "joined", "array", "batch"],
)
def test_a_file_reads_the_same_however_it_was_saved(stack, cli, file, content):
    assert cli("enqueue", "--file", file(content)).stdout == "Enqueued 3 jobs.\n"
    assert codes(stack) == ["a", "c", "é"]


def test_with_a_job_named_the_input_holds_only_arguments(stack, cli):
    cli("enqueue", "Order", "-f", "-", stdin='{"code": "a\u2028b", "price": 0.10}\n{"code": "c"}')
    assert codes(stack) == ["a\u2028b", "c"]
    assert {str(job.price) for job in ran} == {"0.10", "0"}


def test_a_jobs_own_options_outrank_the_commands(cli, file):
    own = '{"job": "Order", "data": {"code": "b"}, "at": "2090-01-01T00:00:00Z", "queue": "high"}'
    sent = cli.json("enqueue", "-f", file(f"{LINES[0]}\n{own}"), "--delay=60", "--queue=low")
    first, second = (erelong.find(job["id"]).status() for job in sent["jobs"])
    assert (first.queue, first.state) == ("low", "scheduled")
    assert (second.queue, second.available_at.year) == ("high", 2090)


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        (b'{"job": "Order", "data": {"code": 5}}', "Order.code: expected str"),
        (b'{"job": "Once", "queue": "slow"}', "Once: the stack 'local' has no queue 'slow'"),
        (b'{"job": "Once", "dealy": 5}', "There is no key 'dealy'"),
        (b'{"job": "Once"', "what starts here is not valid JSON"),
        (b'{"job": "Once", "delay": NaN}', "what starts here is not valid JSON. JSON has no NaN"),
        (b'{"job": "Caf\xe9"}', "this is not UTF-8"),
        (b'{"job": "\\ud800"}', "It has a lone surrogate"),
        (b'"Once"', "Expected a JSON object"),
        (b"[" * 100_000, "what starts here is not valid JSON"),
        (b'{"job": "Once", "data": "%s"}' % (b"x" * 6_000_000), "It is larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_past_the_batch_limit_is_named_before_anything_is_enqueued(
    cli, faults, file, bad, said
):
    good = f"{LINES[0]}\r\n".encode()
    result = cli("enqueue", "-f", file(good * 1100 + b"\r\n" + bad + b"\r\n" + good), code=2)
    assert f"jobs.jsonl, line 1102: {said}" in result.stderr
    assert faults.count("SendMessageBatch", "PutItem", "BatchWriteItem") == 0


def test_a_repeated_key_does_not_run_a_finished_unique_job_again(stack, cli, file):
    words = ["enqueue", "Once", "-f", file("{}\n{}"), "--key=k"]
    assert [job["created"] for job in cli.json(*words)["jobs"]] == [True, False]
    stack.drain()
    assert [job["created"] for job in cli.json(*words)["jobs"]] == [False, False]


def test_a_dry_run_only_checks(stack, cli, file):
    assert cli.json("enqueue", "-f", file("\n".join(LINES)), "--dry-run") == {"valid": 3}
    assert codes(stack) == []


def test_a_file_that_failed_half_way_is_finished_by_its_key(stack, cli, faults, file, monkeypatch):
    monkeypatch.setattr(sending, "_JOBS", 1)
    monkeypatch.setattr(sending, "_AT_ONCE", 1)
    faults.fail("SendMessage", when=lambda call: "é" in call.params["MessageBody"])
    path = file("\n".join(LINES))
    key = cli("enqueue", "-f", path, code=3).stderr.partition("--key ")[2].split()[0]
    again = cli("enqueue", "-f", path, "--key", key)
    assert again.stdout == "Enqueued 2 jobs. 1 matched earlier ones.\n"
    assert codes(stack) == ["a", "c", "é"]
