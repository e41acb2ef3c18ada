import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import erelong
from erelong import Halt, Job, Sensitive
from erelong.adapters import MemoryAdapter
from erelong.model import bounds
from erelong.store import backend

ran = []


class Pay(Job, aliases=["OldPay"]):
    to: str
    amount: Decimal = Decimal(1)
    times: int = 1
    card: Sensitive[str] = ""
    extra: Any = None

    def before_enqueue(self):
        if self.to == "blocked":
            raise Halt("That account is blocked.")

    def perform(self):
        ran.append(self)


GOOD = {"job": "Pay", "data": {"to": "ann"}}


@pytest.fixture(autouse=True)
def _clear():
    ran.clear()


def post(stack, body, path="/jobs", **headers):
    text = body if isinstance(body, bytes | str) else json.dumps(body)
    return stack.request("POST", path, text, {"Content-Type": "application/json", **headers})


def keyed(stack, body, key="k", path="/jobs"):
    return post(stack, body, path, **{"Idempotency-Key": key})


def assert_problem(reply, status, said):
    assert (reply.status, reply.headers["content-type"]) == (status, "application/problem+json")
    assert reply.json()["status"] == status
    assert said in reply.json()["detail"]


def test_a_posted_job_runs_with_its_types_and_is_at_its_location(stack):
    reply = post(stack, '{"job": "OldPay", "data": {"to": "ann", "amount": 19.990}}')
    assert (reply.status, reply.json()["state"]) == (202, "queued")
    stack.drain()
    assert [str(job.amount) for job in ran] == ["19.990"]
    assert stack.request("GET", reply.headers["location"]).json()["state"] == "succeeded"


def test_delay_and_at_are_kept_and_a_past_at_runs_now(stack):
    now = datetime.now(UTC)
    for when, seconds in (
        ({"delay": 0.5}, 0.5),
        ({"at": f"{now + timedelta(days=30)}"}, 2_592_000),
    ):
        status = erelong.find(post(stack, GOOD | when).json()["id"]).status()
        assert status.available_at == now + timedelta(seconds=seconds)
    post(stack, GOOD | {"at": "2001-01-01t09:00:00+09:00", "delay": None})
    stack.drain()
    assert len(ran) == 1


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_a_base64_body_with_any_content_type_reads_the_same(stack, start):
    body = '{"job": "Pay",\r\n "data": {"to": "Zoë 😀"}}\r\n'.encode()
    assert stack.request("POST", "/jobs", start + body).status == 202
    stack.drain()
    assert [job.to for job in ran] == ["Zoë 😀"]


MISTAKES = [
    ({"job": "Pya"}, 422, "Did you mean 'Pay'?"),
    ({"job": "erelong.Probe"}, 422, "no job named"),
    ({"data": {}}, 422, '"job" must be given'),
    (GOOD | {"queue": "hihg"}, 422, "Did you mean 'high'?"),
    ({"job": "Pay"}, 422, "'to' is missing"),
    ({"job": "Pay", "data": {"too": "ann"}}, 422, "Did you mean 'to'?"),
    ({"job": "Pay", "data": {"to": 5}}, 422, "Pay.to: expected str"),
    ({"job": "Pay", "data": ["ann"]}, 422, '"data" must be an object'),
    ({"job": "Pay", "data": {"to": "blocked"}}, 422, "That account is blocked."),
    (GOOD | {"dealy": 5}, 422, "Did you mean 'delay'?"),
    (GOOD | {"delay": -1}, 422, "negative"),
    (GOOD | {"delay": "5"}, 422, "delay must be"),
    (GOOD | {"delay": 1e10}, 422, "100 years"),
    (GOOD | {"delay": float("nan")}, 400, "NaN"),
    (GOOD | {"delay": 1, "at": "2030-01-01T00:00:00Z"}, 422, "not both"),
    (GOOD | {"at": "2030-01-01T00:00:00"}, 422, "no time zone"),
    (GOOD | {"at": 1900000000000}, 422, "in seconds"),
    (GOOD | {"tags": "vip"}, 422, "tags must be a list"),
    ('{"job": "Pay", "data": {"to": "a", "extra": %s}}' % ("[" * 200 + "]" * 200), 422, "nested"),
    ("[" * 100_000, 400, "nested"),
    ('{"job": "Pay"', 400, "not valid JSON"),
    ("", 400, "empty"),
    (GOOD | {"args": [1]}, 422, 'by name in "data"'),
    (json.dumps(GOOD).encode("utf-16"), 400, "not UTF-8"),
    ([GOOD], 422, "/jobs/batch takes a list"),
    (" " * bounds.MAX_HTTP_BODY_BYTES + "{}", 413, "larger than"),
]


def test_each_mistake_is_named_and_nothing_is_enqueued(stack, faults):
    for body, status, said in MISTAKES:
        assert_problem(post(stack, body), status, said)
    assert_problem(post(stack, GOOD, "/jobs?delay=60"), 422, "no query parameter 'delay'")
    assert_problem(keyed(stack, GOOD, "k" * 1025), 422, "Idempotency-Key")
    assert faults.count("PutItem", "SendMessage") == 0


def test_a_posted_job_takes_a_context_a_deadline_and_attempts(stack):
    more = {"context": {"trace": "t1"}, "deadline": "2040-01-31T09:00Z", "max_attempts": 2}
    post(stack, GOOD | more)
    [record] = stack.ledger.records()
    assert (record.context, record.max_attempts) == ({"trace": "t1"}, 2)
    assert record.deadline == datetime(2040, 1, 31, 9, tzinfo=UTC).timestamp() * 10**6


def test_a_refusal_does_not_repeat_a_sensitive_value(stack):
    reply = post(stack, {"job": "Pay", "data": {"to": "ann", "card": 42424242}})
    assert_problem(reply, 422, "Pay.card")
    assert b"4242" not in reply.body


def test_a_repeated_key_gives_the_same_job_however_the_body_is_spaced(stack):
    first = keyed(stack, GOOD).json()
    stack.drain()
    again = keyed(stack, '{ "data": {"to": "ann"}, "job": "Pay" }', '"k"').json()
    assert (again["id"], again["created"], again["state"]) == (first["id"], False, "succeeded")
    assert_problem(keyed(stack, GOOD | {"delay": 1}), 422, "different body")
    assert_problem(keyed(stack, [GOOD], path="/jobs/batch"), 422, "different body")
    stack.drain()
    assert len(ran) == 1


def test_a_refused_request_does_not_use_up_its_key(stack):
    assert keyed(stack, GOOD | {"queue": "nowhere"}).status == 422
    assert keyed(stack, GOOD).status == 202


def test_a_batch_is_accepted_in_order_and_once_for_its_key(stack):
    body = {"jobs": [{"job": "Pay", "data": {"to": to}, "tags": [to]} for to in "aab"]}
    first, again = (keyed(stack, body, path="/jobs/batch").json()["jobs"] for _ in range(2))
    assert [erelong.find(job["id"]).status().tags for job in first] == [["a"], ["a"], ["b"]]
    assert [job["id"] for job in again] == [job["id"] for job in first]
    stack.drain()
    assert len(ran) == 3


def test_a_batch_with_a_fault_enqueues_nothing(stack, faults):
    for bad in ({"job": "Pay"}, GOOD | {"queue": "nowhere"}):
        reply = post(stack, [GOOD, bad], "/jobs/batch")
        assert_problem(reply, 422, "jobs[1]: ")
        assert reply.json()["index"] == 1
    assert_problem(post(stack, [GOOD] * 1001, "/jobs/batch"), 413, "at most 1,000")
    assert_problem(post(stack, [GOOD], "/jobs/batch?dryrun=true"), 422, "'dry_run'?")
    assert post(stack, [GOOD] * 1000, "/jobs/batch?dry_run=true").json() == {"valid": 1000}
    assert faults.count("BatchWriteItem", "SendMessage", "SendMessageBatch") == 0


def test_when_aws_refuses_part_of_a_batch_the_answer_says_which(stack, faults):
    faults.fail("SendMessage", when=lambda call: call.params["QueueUrl"].endswith("low"))
    body = [GOOD, GOOD | {"queue": "low"}]
    reply = keyed(stack, body, path="/jobs/batch")
    assert_problem(reply, 503, "send the same request again")
    assert (len(reply.json()["accepted"]), reply.json()["rejected"]) == (1, [1])
    assert keyed(stack, body, path="/jobs/batch").status == 202
    stack.drain()
    assert len(ran) == 2


NUMBERS = st.sampled_from(["1e999", "-1e9999999", "1e-9999999", "-0.0", "5.0", "9" * 5000])
VALUES = st.recursive(
    NUMBERS | (st.none() | st.booleans() | st.integers() | st.floats() | st.text()).map(json.dumps),
    lambda inner: st.lists(inner, max_size=3).map(lambda items: f"[{','.join(items)}]"),
    max_leaves=4,
)


def objects(required, optional):
    made = st.fixed_dictionaries(required, optional=dict.fromkeys(optional, VALUES))
    return made.map(lambda found: "{" + ",".join(f'"{k}":{v}' for k, v in found.items()) + "}")


DATA = objects({"to": st.text().map(json.dumps)}, ["amount", "times", "extra"])
BODIES = objects({"job": st.just('"Pay"'), "data": DATA}, []) | objects(
    {"job": st.just('"Pay"') | VALUES, "data": DATA | VALUES}, ["delay", "at", "queue", "tags"]
)


@settings(max_examples=200, suppress_health_check=list(HealthCheck))
@given(body=BODIES | VALUES | st.binary(), key=st.none() | st.text())
@example(body='{"job":"Pay","data":{"to":"a","times":1e9999999}}', key=None)
@example(body='{"job":"Pay","data":{"to":"a"},"at":"0001-01-01T00:00:00+23:00"}', key="k")
def test_any_body_is_either_a_job_that_runs_once_or_a_problem_that_leaves_nothing(stack, body, key):
    ran.clear()
    memory = MemoryAdapter()
    with backend.using(memory.backend):
        reply = post(stack, body) if key is None else keyed(stack, body, key)
        memory.run_due()
        if reply.status == 202:
            state = erelong.find(reply.json()["id"]).status().state
            assert (state, len(ran)) in (("succeeded", 1), ("scheduled", 0))
        else:
            assert reply.status in (400, 422), reply.body
            assert reply.json()["detail"]
            assert not memory.table.rows
