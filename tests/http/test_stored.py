"""The routes that read and change stored jobs."""

import json

import erelong
from erelong import Job, Sensitive, State
from erelong.admin import queues
from erelong.engine import actions
from erelong.http import stored
from erelong.util import clock


class Fragile(Job, max_attempts=1):
    kind: str = "value"
    token: Sensitive[str] = "hunter2"

    def perform(self):
        raise (KeyError if self.kind == "key" else ValueError)(self.token)


def redrive(stack, **body):
    return stack.request("POST", "/jobs/redrive", json.dumps(body))


def test_a_job_is_read_with_its_sensitive_fields_masked(stack):
    handle = Fragile().enqueue()
    stack.drain()
    reply = stack.request("GET", f"/jobs/{handle.id}")
    assert reply.json()["arguments"] == {"kind": "value", "token": "[sensitive]"}
    assert reply.json()["errors"][0]["type"] == "ValueError"
    assert b"hunter2" not in reply.body + stack.request("GET", "/jobs?state=dead").body
    assert b"hunter2" not in stack.request("GET", "/openapi.json").body


def test_polling_a_large_job_reads_only_its_record_and_the_pauses(stack, faults):
    handle = Fragile(kind="x" * 100_000).enqueue()
    faults.calls.clear()
    assert "large" in stack.request("GET", f"/jobs/{handle.id}").json()["arguments_note"]
    assert [call.operation for call in faults.calls] == ["GetItem", "Query"]


def test_delete_cancels_unless_it_is_too_late(stack):
    waiting, ended = Fragile().enqueue(delay=60), Fragile().enqueue()
    stack.drain()
    for _ in range(2):
        assert stack.request("DELETE", f"/jobs/{waiting.id}").json()["state"] == "cancelled"
    late = stack.request("DELETE", f"/jobs/{ended.id}")
    assert (late.status, late.json()["state"]) == (409, "dead")


def test_what_is_not_a_job_is_not_found(stack):
    for job_id in ("nothing", "batch", "paused", "%00", "a" * 5000, "a%2Fb"):
        assert {stack.request(m, f"/jobs/{job_id}").status for m in ("GET", "DELETE")} == {404}


def test_pages_follow_one_another_with_a_cursor_that_needs_no_escaping(stack):
    made = erelong.enqueue_all(Fragile().set(delay=60, tags=["t"]) for _ in range(5))
    for query in ("state=scheduled", "tag=t"):
        seen, cursor = [], ""
        while cursor is not None:
            page = stack.request("GET", f"/jobs?{query}&limit=3&cursor={cursor}").json()
            seen, cursor = seen + [job["id"] for job in page["jobs"]], page["cursor"]
        assert sorted(seen) == sorted(handle.id for handle in made)


def test_a_bad_query_is_named(stack):
    for query, said in {
        "stat=dead": "Did you mean 'state'?",
        "state=dead&state=queued": "state is one of",
        "limit=0": "1 to 200",
        "limit=ten": "1 to 200",
        "until=+2h": "until must be",
        "cursor=%00": "cursor must be",
    }.items():
        reply = stack.request("GET", f"/jobs?{query}")
        assert (reply.status, said in reply.json()["detail"]) == (422, True), query


def test_redrive_takes_a_filter_or_ids(stack):
    one, other = erelong.enqueue_all([Fragile(kind="key"), Fragile()])
    stack.drain()
    assert len(redrive(stack, all=True, dry_run=True).json()["redriven"]) == 2
    assert redrive(stack, job="Fragile", error="KeyError").json()["redriven"] == [one.id]
    answer = redrive(stack, ids=[one.id, other.id]).json()
    assert (answer["redriven"], answer["failed"]) == ([other.id], [one.id])
    assert "only a dead job" in answer["reasons"][one.id]


def test_a_vague_redrive_is_refused(stack):
    handle = Fragile().enqueue()
    stack.drain()
    vague = [{}, {"ids": []}, {"ids": [], "all": True}, {"ids": handle.id}, {"job": ""}]
    vague += [{"job": None}, {"all": "false"}, {"dry_run": False}, {"all": True, "jbo": "Other"}]
    assert [redrive(stack, **body).status for body in vague] == [422] * len(vague)
    assert handle.status().state is State.DEAD


def test_a_long_redrive_stops_in_time_and_goes_on_without_taking_a_job_twice(stack, monkeypatch):
    handles = erelong.enqueue_all([Fragile() for _ in range(3)])
    stack.travel(1)
    real = actions.redrive

    def slowly(*given):
        clock.sleep(stored._SECONDS)
        return real(*given)

    monkeypatch.setattr(actions, "redrive", slowly)
    monkeypatch.setattr("erelong.admin.bulk._STEP", 2)
    monkeypatch.setattr("erelong.util.threads.each", lambda work, items, *_: [*map(work, items)])
    first = redrive(stack, all=True).json()
    stack.drain()  # they die again
    second = redrive(stack, until=first["until"]).json()
    assert (len(first["redriven"]), first["more"], len(second["redriven"])) == (2, True, 1)
    assert {*first["redriven"], *second["redriven"]} == {handle.id for handle in handles}


def test_an_outage_is_a_503_that_gives_nothing_away(stack, faults):
    faults.fail("GetItem")
    reply = stack.request("GET", "/jobs/abc")
    assert (reply.status, b"injected" in reply.body) == (503, False)


def test_a_cancel_says_what_else_goes_and_a_dry_run_only_says_it(stack):
    first, *rest = erelong.chain(Fragile().set(delay=60), Fragile(), Fragile()).enqueue().links
    preview = stack.request("DELETE", f"/jobs/{first.id}?dry_run=true").json()
    assert (preview["state"], first.status().state) == ("scheduled", State.SCHEDULED)
    assert stack.request("DELETE", f"/jobs/{first.id}?dryrun=true").status == 422
    answer = stack.request("DELETE", f"/jobs/{first.id}").json()
    assert answer["also_cancelled"] == preview["also_cancelled"]
    assert answer["also_cancelled"]["by_class"] == {"Fragile": 2}
    stack.drain()
    assert {handle.status().state for handle in rest} == {State.CANCELLED}


def test_a_redrive_that_is_cut_short_reports_what_it_did(stack, faults):
    handle = Fragile().enqueue()
    stack.drain()
    queues.pause("default")
    faults.fail("GetQueueAttributes", times=100)  # as it turns to the dead-letter queue
    answer = redrive(stack, all=True).json()
    assert (answer["redriven"], answer["more"]) == ([handle.id], True)
    assert "default is paused" in answer["warnings"][0]
