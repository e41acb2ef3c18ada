import json
from datetime import timedelta
from pathlib import Path

import boto3
import pytest

import erelong
from erelong import Debounce, EnqueueError, Job, Sensitive
from erelong.admin import detail, queries
from erelong.engine import actions
from erelong.engine import objects as folders
from erelong.model import bounds
from erelong.store import ledger
from erelong.testing import local_stack

TEXT = "x" * bounds.INLINE_ARGUMENT_BYTES
MEDIUM = "x" * 4000
heard, broken = [], []


class Measure(Job):
    text: str

    def perform(self):
        return len(self.text)


class Charge(Job):
    text: str
    card: Sensitive[str]

    def perform(self):
        return {"card": self.card, "shop": "Acme"}


class Fragile(Job, max_attempts=1):
    text: str

    def perform(self):
        if broken:
            raise OSError
        return self.text * 2

    def failed(self, error):
        heard.append(self.text)


def objects(stack):
    return boto3.client("s3").list_objects_v2(Bucket=stack.settings["bucket"])["KeyCount"]


def test_arguments_of_which_no_job_came_go_away(stack, faults):
    faults.fail("PutItem", times=1000)  # the record, and its withdrawal
    with pytest.raises(EnqueueError):
        Measure(text=TEXT).enqueue(idempotency_key="k")
    faults.heal()
    assert objects(stack) == 1
    stack.travel(timedelta(days=2))
    assert objects(stack) == 0


def test_arguments_last_as_long_as_their_job_waits(stack):
    handle = Measure(text=TEXT).enqueue(delay=timedelta(days=40))
    stack.travel(timedelta(days=41))
    assert (handle.status().result, objects(stack)) == (len(TEXT), 0)


def test_the_largest_arguments_go_with_success_even_if_the_consumer_cannot_remove_them(
    stack, faults
):
    faults.fail("DeleteObject", times=1000)
    handle = Measure(text=TEXT).enqueue()
    stack.drain()
    boto3.client("sqs").purge_queue(QueueUrl=stack.queue_url("default"))
    faults.heal()
    assert (handle.status().state, objects(stack)) == ("succeeded", 1)
    stack.travel(timedelta(days=2))
    assert objects(stack) == 0


def test_medium_arguments_are_shown_for_as_long_as_the_record_lasts(stack, monkeypatch):
    monkeypatch.setattr(folders, "_PAGE", 2)
    handles = erelong.enqueue_all([Measure(text=MEDIUM) for _ in range(5)])
    late = Measure(text=MEDIUM).enqueue(delay=timedelta(days=20))
    stack.travel(timedelta(days=14, hours=23))
    for handle in handles:
        assert detail.detail(handle.id)["arguments"] == {"text": MEDIUM}
        assert stack.request("GET", f"/jobs/{handle.id}").json()["arguments"] == {"text": MEDIUM}
    stack.travel(timedelta(days=1))
    assert objects(stack) == 1
    stack.travel(timedelta(days=19))
    assert detail.detail(late.id)["arguments"] == {"text": MEDIUM}
    stack.travel(timedelta(days=2))
    assert objects(stack) == 0


@pytest.mark.parametrize("delay", [0, 600])
def test_medium_arguments_go_when_the_job_is_deleted(stack, delay):
    handle = Measure(text=MEDIUM).enqueue(delay=delay)
    stack.drain()
    assert objects(stack) == 1
    actions.delete(queries.find(handle.id))
    stack.drain()
    assert objects(stack) == 0


def test_a_repeated_key_leaves_one_object(stack):
    handles = [Measure(text=MEDIUM).enqueue(idempotency_key="k") for _ in range(2)]
    stack.drain()
    assert ([one.status().result for one in handles], objects(stack)) == ([len(MEDIUM)] * 2, 1)


def test_only_the_secrets_among_medium_arguments_are_masked(stack):
    handle = Charge(text=MEDIUM, card="4242424242424242").enqueue(tags=["shop:1"])
    stack.drain()
    shown = detail.detail(handle.id)
    assert (shown["result"]["shop"], list(shown["tags"])) == ("Acme", ["shop:1"])
    assert "4242" * 2 not in json.dumps(shown)


def test_a_failed_hook_and_a_late_redrive_have_medium_arguments(stack):
    heard.clear()
    broken.append(True)
    handle = Fragile(text=MEDIUM).enqueue()
    stack.travel(timedelta(days=40))
    broken.clear()
    erelong.redrive(handle.id)
    stack.drain()
    with stack.acting_as("EnqueuePolicy"):
        assert (heard, handle.status().result) == ([MEDIUM], MEDIUM * 2)


def test_arguments_that_the_bucket_refuses_make_no_job(stack, faults):
    faults.fail("PutObject", times=1000)
    with pytest.raises(EnqueueError):
        Measure(text=MEDIUM).enqueue()
    assert (stack.ledger.records(), faults.count("SendMessage")) == ([], 0)


def test_a_message_that_beats_its_record_still_runs_its_job_at_once(stack, faults):
    faults.fail("PutItem", times=1000)  # the record, and its withdrawal
    with pytest.raises(EnqueueError):
        Measure(text=MEDIUM).enqueue()
    faults.heal()
    stack.drain()
    assert [bytes(record.result) for record in stack.ledger.records()] == [b"4000"]


def test_a_message_cannot_take_another_jobs_arguments(stack, faults):
    Measure(text=MEDIUM).enqueue()
    [sent] = [call.params for call in faults.calls if call.operation == "SendMessage"]
    forged = json.dumps({**json.loads(sent["MessageBody"]), "id": "forged"})
    boto3.client("sqs").send_message(QueueUrl=sent["QueueUrl"], MessageBody=forged)
    stack.drain()
    assert (len(stack.ledger.records()), faults.count("GetObject")) == (1, 1)


def test_the_first_template_needs_no_new_right(tmp_path):
    project = Path(__file__).parents[2]
    for folder in ("functions", "shared"):
        (tmp_path / folder).symlink_to(project / folder)
    template = (project / "template.yaml").read_text()
    for new, old in (
        ('"template": 2', '"unknown": 0'),
        ("dynamodb:BatchGetItem", "dynamodb:GetItem"),
        ("arguments/kept/*", "nothing/*"),
        ("s3:ListBucket", "s3:GetBucketLocation"),
    ):
        assert new in template
        template = template.replace(new, old)
    (tmp_path / "template.yaml").write_text(template)
    with local_stack(template_path=tmp_path / "template.yaml") as stack:
        with stack.acting_as("EnqueuePolicy"):
            batch = erelong.batch([Fragile(text=MEDIUM), Measure(text=TEXT)]).enqueue()
        Fragile(text=TEXT * 2).enqueue()
        stack.drain()
        with stack.acting_as("EnqueuePolicy"):
            assert batch.results() == [MEDIUM * 2, len(TEXT)]
        assert objects(stack) == 1  # the largest result
        stack.travel(timedelta(days=17))
        assert objects(stack) == 0


class Latest(Job, debounce=Debounce(30, key="doc")):
    doc: int
    text: str

    def perform(self):
        return self.text[0]


@pytest.mark.parametrize("own_write_lands", [False, True])
def test_a_debounced_enqueue_that_loses_a_race_leaves_one_object(
    stack, monkeypatch, own_write_lands
):
    handle = Latest(doc=1, text="a" + MEDIUM).enqueue()
    prepared = ledger.prepared

    def raced(old, new, **options):
        stored, write = prepared(old, new, **options)
        if new.key().partition != handle.id:
            return stored, write
        monkeypatch.setattr(ledger, "prepared", prepared)
        if own_write_lands:  # and then its answer is lost, so it is sent again
            write()
        Latest(doc=1, text="c" + MEDIUM).enqueue()
        return stored, write

    monkeypatch.setattr(ledger, "prepared", raced)
    Latest(doc=1, text="b" + MEDIUM).enqueue()
    assert objects(stack) == 1
    stack.travel(60)
    assert handle.status().result == "b"


def test_a_members_medium_arguments_go_even_if_the_first_removal_fails(stack, faults):
    erelong.batch([Measure(text=MEDIUM)], on_success=Measure(text="")).enqueue()
    stack.travel(timedelta(days=14, hours=23))
    assert objects(stack) == 1
    faults.fail("DeleteObject", times=1000)
    stack.travel(timedelta(hours=1, minutes=3))
    assert faults.count("DeleteObject")
    faults.heal()
    stack.travel(timedelta(days=1))
    assert objects(stack) == 0


def test_lost_arguments_are_alerted_and_the_hooks_do_not_look_for_them(stack):
    heard.clear()
    handle = Fragile(text=MEDIUM).enqueue()
    key = ledger.record(handle.id).blob
    boto3.client("s3").delete_object(Bucket=stack.settings["bucket"], Key=key)
    stack.drain()
    assert "ArgumentsLost" in stack.alerts[0]
    record = ledger.record(handle.id)
    assert (record.reported, record.hook_tries, heard) == (True, 1, [])
