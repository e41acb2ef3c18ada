"""After an erasure, a marker that was in everything is nowhere in the table or the bucket."""

import json
from datetime import timedelta

import boto3
import pytest

import erelong
from erelong import Cron, Cursor, InvalidJob, Job, JobNotFound, Limit, Sensitive
from erelong.admin import detail, queries, queues
from erelong.engine import erasure
from erelong.engine.recovery import alerts
from erelong.execution.ordering import Debounce, InOrder
from erelong.features import tags
from erelong.features.order import front, places
from erelong.model.errors import ServiceError
from erelong.store import ledger
from terminal import Terminal

MARK = "zq7-ann"
TAG = f"user:{MARK}"
LARGE = MARK + "x" * 300_000
ran = []


class Touch(Job, tenant=lambda job: job.text[:7], max_attempts=2, backoff=3600):
    text: str = MARK
    ends: str = "well"

    def perform(self):
        ran.append(self.text[:7])
        erelong.report_progress(1, 2)
        errors = {"dead": erelong.Fail, "discarded": erelong.Discard, "retrying": ValueError}
        if self.ends in errors:
            raise errors[self.ends](self.text[:50])
        return self.text


class Single(Touch, concurrency=Limit(1, key="text")): ...


class Durable(Job):
    text: str = MARK

    def perform(self):
        for number, size in enumerate((1, 500, 50_000)):  # in the record, in a page and in S3
            erelong.step(f"step {number}", lambda size=size: self.text * size)
        Cursor("place", "").save(self.text)
        erelong.run("done", Touch(text=self.text))
        erelong.run_all("waiting", [Touch(text=self.text).set(delay=86_400)])


def stored(stack):
    """Each row and object, as text."""
    scan = boto3.client("dynamodb").get_paginator("scan")
    pages = scan.paginate(TableName=stack.settings["table"])
    rows = [item for page in pages for item in page["Items"]]
    s3, bucket = boto3.client("s3"), stack.settings["bucket"]
    keys = [one["Key"] for one in s3.list_objects_v2(Bucket=bucket).get("Contents", [])]
    objects = [s3.get_object(Bucket=bucket, Key=key)["Body"].read().decode() for key in keys]
    return [*map(json.dumps, rows), *objects]


def traces(stack):
    return [text[:600] for text in stored(stack) if MARK in text]


def erase(stack, tag=TAG):
    with stack.acting_as("EnqueuePolicy"):
        return erelong.erase(tag=tag)


@pytest.fixture(autouse=True)
def _fresh():
    ran.clear()


def in_every_state(stack):
    with erelong.context(user=MARK):
        handles = [
            Touch(text=text, ends=ends).enqueue(tags=[TAG, f"also:{MARK}"])
            for text in (MARK, MARK * 3000, LARGE)
            for ends in ("well", "dead", "discarded", "retrying")
        ]
        handles.append(durable := Durable().enqueue(tags=[TAG]))
        durable.signal("small", MARK)
        durable.signal("large", LARGE)
        stack.drain()
        handles.append(cancelled := Touch().enqueue(tags=[TAG], delay=60))
        cancelled.cancel()
        handles.append(Touch(text=LARGE).enqueue(tags=[TAG], delay=timedelta(days=2)))
        handles.append(Single().enqueue(tags=[TAG]))
        erelong.schedule("digest:7", Touch().set(tags=[TAG]), Cron("0 9 * * *"))
    return handles


def test_nothing_is_left_of_a_job_in_any_state_and_other_jobs_are_untouched(stack):
    handles = in_every_state(stack)
    other = Touch(text="someone else").enqueue(tags=["user:8"], delay=60)
    erelong.schedule("digest:8", Touch(text="else").set(tags=["user:8"]), Cron("0 9 1 1 *"))
    assert len(traces(stack)) > len(handles)
    ran.clear()
    report = erase(stack)
    assert traces(stack) == []  # before any consumer has done a thing
    assert {handle.id for handle in handles} < set(report.jobs)
    assert (len(report.jobs), report.running) == (len(handles) + 2, [])  # with the children
    assert report.schedules == ["digest:7"]
    stack.travel(timedelta(days=3))
    assert (traces(stack), list(erelong.tagged(TAG)), MARK in ran) == ([], [], False)
    for handle in handles:
        with pytest.raises(JobNotFound):
            handle.status()
    assert other.status().result == "someone else"
    assert [one.key for one in erelong.schedules()] == ["digest:8"]
    assert not [row for row in stored(stack) if '"steps:' in row]
    assert erase(stack).jobs == []


def test_an_erasure_that_fails_is_completed_by_the_next(stack, faults):
    in_every_state(stack)
    for operation in ("Query", "PutItem", "DeleteObject", "BatchWriteItem"):
        faults.fail(operation, times=1000)
        with pytest.raises(ServiceError):
            erase(stack)
        faults.heal()
    erase(stack)
    assert traces(stack) == []


@pytest.mark.parametrize("then", ["small", "large", "raises", "dies", "step", "child", "crashes"])
def test_a_running_job_stores_no_more(stack, faults, then):
    reports, written = [], []

    class Racing(Job, max_attempts=1 if then == "crashes" else 3):
        text: str = MARK

        def perform(self):
            ran.append(then)
            erelong.step("before", lambda: self.text * 500)
            reports.append(erelong.erase(tag=TAG))
            written.append(len(faults.calls))
            erelong.report_progress(1, 2)
            if then in ("raises", "dies"):
                raise (ValueError if then == "raises" else erelong.Fail)(self.text)
            if then == "step":
                erelong.step("after", lambda: self.text)
            if then == "child":
                erelong.run("child", Touch())
            return LARGE if then == "large" else self.text

    handle = Racing().enqueue(tags=[TAG])
    if then == "crashes":
        stack.crash_next_attempt(handle, when="after")
    stack.travel(timedelta(hours=2))
    assert (reports[0].running, ran, traces(stack)) == ([handle.id], [then], [])
    later = faults.calls[written[0] :]
    assert not [call for call in later if call.operation == "PutObject"]
    tombstone = ledger.record(handle.id)
    assert (tombstone.deleted, tombstone.needs_cleanup, tombstone.work_done) == (True, False, None)


def test_a_replay_that_finds_its_step_erased_stops_without_an_error(stack):
    class Replayed(Job):
        def perform(self):
            if ran:
                erelong.erase(tag=TAG)
            try:
                ran.append(len(erelong.step("large", lambda: MARK * 10_000)))
            except Exception as error:
                ran.append(error)
            erelong.sleep("rest", 60)

    Replayed().enqueue(tags=[TAG])
    stack.travel(timedelta(hours=1))
    assert (ran, traces(stack)) == ([len(MARK) * 10_000], [])


def test_a_death_that_is_counted_just_after_the_erasure_is_not_quoted(stack):
    handle = Touch(ends="dead").enqueue(tags=[TAG])
    stack.poller("default").poll()
    dead = queries.find(handle.id)
    erase(stack)
    alerts.count(dead)
    assert traces(stack) == []


def test_a_job_that_has_only_just_succeeded_still_releases_the_next_link(stack, faults):
    chain = erelong.chain(Touch().set(tags=[TAG]), Touch(text="next")).enqueue()
    faults.fail("GetItem", times=100, when=lambda call: chain.id in str(call.params))
    stack.poller("default").poll()
    faults.heal()
    assert queries.find(chain.links[0].id).needs_cleanup
    erase(stack)
    assert traces(stack) == []
    stack.travel(timedelta(hours=1))
    assert (chain.status().state, ledger.record(chain.links[0].id).deleted) == ("succeeded", True)


def test_it_reaches_a_deleted_job_and_an_earlier_releases_row_in_a_paused_queue(stack):
    queues.pause("default")
    handle = Touch().enqueue(tags=[TAG], delay=3600)
    Terminal(stack)("delete", handle.id)
    ledger.overwrite([tags.Tagged(tag=TAG, job_id=handle.id)])
    assert len(traces(stack)) == 2
    erase(stack)
    assert traces(stack) == []


@pytest.mark.parametrize("at_enqueue", [False, True])
def test_a_flows_tags_go_to_all_its_jobs(stack, at_enqueue):
    made, sent = ({}, {"tags": [TAG]}) if at_enqueue else ({"tags": [TAG]}, {})
    late = Touch().set(delay=3600, tags=["own"])
    members = erelong.batch([Touch(), late], on_success=Touch(), on_complete=Touch(), tags=["b"])
    erelong.chain(Touch(), members, Touch(), **made).enqueue(**sent)
    stack.drain()
    assert (len(list(erelong.tagged("b"))), len(list(erelong.tagged(TAG)))) == (4, 6)
    assert [status.tags for status in erelong.tagged("own")] == [["own", "b", TAG]]
    assert len(erase(stack).jobs) == 6
    stack.travel(timedelta(days=1))
    assert (traces(stack), len(ran)) == ([], 2)


def test_a_flows_tags_are_checked(stack):
    with pytest.raises(InvalidJob, match="tags must be a list"):
        erelong.batch([Touch()], tags="user:7")


@pytest.mark.parametrize("text", [MARK, MARK * 4000], ids=["in its record", "in S3"])
def test_a_members_arguments_go_at_the_usual_time_and_its_result_stays_masked(stack, text):
    results = []

    class Member(Job):
        text: str
        token: Sensitive[str] = "hunter2-token"

        def perform(self):
            return f"used {self.token}"

    class Late(Job):
        def perform(self):
            results.extend(erelong.current_batch().results())

    late = Member(text="late").set(delay=timedelta(days=30))
    member = erelong.batch([Member(text=text), late], on_success=Late()).enqueue().members()[0]
    stack.travel(timedelta(days=14))
    assert detail.detail(member.id)["arguments"]["text"].startswith(MARK)
    stack.travel(timedelta(days=2))
    shown = detail.detail(member.id)
    assert (traces(stack), shown["arguments"], "hunter2" in str(shown)) == ([], {}, False)
    stack.travel(timedelta(days=15))
    assert results == ["used hunter2-token"] * 2


def test_the_command_counts_asks_and_says_what_it_cannot_reach(stack):
    cli = Terminal(stack)
    in_every_state(stack)
    assert "Would erase 18 jobs and 1 schedule." in cli("erase", "--tag", TAG, "--dry-run").stdout
    assert "18 jobs and 1 schedule?" in cli("erase", "--tag", TAG, stdin="n\n", code=1).stderr
    assert f"Did you mean {TAG!r}?" in cli("erase", "--tag", TAG.upper(), "--yes").stderr
    assert traces(stack)
    said = cli("erase", "--tag", TAG, stdin="y\n").stdout
    assert all(words in said for words in ("Erased 18 jobs", "backups", "Messages", "Logs"))
    assert traces(stack) == []


@pytest.mark.parametrize("tag", ["", None, ["user:7"]])
def test_a_tag_that_is_not_text_is_refused(stack, tag):
    with pytest.raises(InvalidJob, match="A tag"):
        erelong.erase(tag=tag)


class Ordered(Touch, order=InOrder(key="customer")):
    customer: str = MARK


class Debounced(Touch, debounce=Debounce(30, key="document")):
    document: str = MARK


@pytest.mark.parametrize("first", ["dead", "retrying"])
def test_an_ordered_key_goes_on_past_its_erased_jobs(stack, first):
    Ordered(ends=first).enqueue(tags=[TAG])
    Ordered().enqueue(tags=[TAG])
    other = Ordered(text="another").enqueue()
    stack.drain()
    assert len(erase(stack).jobs) == 2
    stack.drain()
    assert (ran, other.status().state) == ([MARK, "another"], "succeeded")
    assert [other.id in row for row in traces(stack)] == [True]


def test_an_ordered_key_waits_for_an_erased_job_that_is_still_running(stack):
    class Leaving(Job, order=InOrder(key="customer")):
        customer: int
        leaves: bool = False

        def perform(self):
            if self.leaves:
                erelong.erase(tag=TAG)
                front.advance(places.place_of(erelong.current_job().record).line)
                ran.append(handles[1].status().note)

    handles = erelong.enqueue_all(
        [Leaving(customer=1, leaves=True).set(tags=[TAG]), Leaving(customer=1)]
    )
    stack.drain()
    assert ran == ["waits for an earlier job with the same key"]
    assert handles[1].status().state == "succeeded"


def test_a_debounced_job_is_erased_with_all_the_arguments_that_it_has_had(stack):
    for text in (LARGE, MARK * 3000, MARK):
        Debounced(text=text).enqueue(tags=[TAG])
    assert (len(erase(stack).jobs), traces(stack)) == (1, [])
    Debounced(text="another").enqueue()
    stack.travel(timedelta(hours=1))
    assert ran == ["another"]


def test_a_job_that_has_just_been_given_someone_elses_arguments_is_left_alone(stack):
    seen = queries.find(Debounced().enqueue(tags=[TAG]).id)
    handle = Debounced(text="another").enqueue(tags=["user:8"])
    erasure.erase(seen, TAG)
    assert (handle.id, handle.result()) == (seen.id, "another")


def test_a_job_that_was_deleted_days_before_leaves_nothing(stack):
    handle = Touch(ends="dead").enqueue(tags=[TAG])
    stack.drain()
    Terminal(stack)("delete", handle.id)
    stack.travel(timedelta(days=2))
    erase(stack)
    assert traces(stack) == []


def test_the_death_of_a_deleted_job_is_not_quoted(stack):
    handle = Touch(ends="dead").enqueue(tags=[TAG])
    stack.drain()
    Terminal(stack)("delete", handle.id)
    erase(stack)
    assert traces(stack) == []


def test_a_job_whose_enqueue_failed_leaves_nothing(stack, faults):
    faults.fail("SendMessage", times=100)
    with pytest.raises(erelong.EnqueueError):
        Touch().enqueue(tags=[TAG], delay=60)
    faults.heal()
    erase(stack)
    assert traces(stack) == []


def test_the_command_counts_the_jobs_without_the_tag_that_go_too(stack):
    cli, theirs = Terminal(stack), Touch(text="another")
    erelong.chain(Touch().set(tags=[TAG], delay=60), theirs, Touch(text="a third")).enqueue()
    for words in (["--dry-run"], []):
        said = cli("erase", "--tag", TAG, *words, stdin="n\n", code=0 if words else 1)
        assert "This also cancels 2 other jobs: 2 Touch." in said.stdout + said.stderr
    assert "This also cancelled 2 other jobs" in cli("erase", "--tag", TAG, "--yes").stdout


def test_the_call_reports_the_other_jobs_that_it_cancels(stack):
    erelong.chain(Touch().set(delay=3600, tags=[TAG]), Touch(), Touch()).enqueue()
    with stack.acting_as("EnqueuePolicy"):
        report = erelong.erase(tag=TAG)
    assert (len(report.jobs), report.also_cancelled.by_class) == (1, {"Touch": 2})
