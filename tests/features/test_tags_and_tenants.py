import re
from datetime import timedelta

import boto3

import erelong
from erelong import Job, enqueue_all


class Drip(Job, tenant="shop", max_attempts=2, backoff=5):
    shop: str | int | None = None
    fails: bool = False

    def perform(self):
        if self.fails:
            raise ValueError


def test_a_tag_lists_and_cancels_a_campaign(stack):
    drip = enqueue_all(
        Drip().set(delay=timedelta(days=n), tags=["user:1", "drip"]) for n in range(4)
    )
    other = Drip().enqueue(delay=timedelta(days=2), tags=["user:10", "drip"])
    stack.travel(timedelta(days=1))
    assert sorted(erelong.cancel_tagged("user:1")) == sorted(handle.id for handle in drip[2:])
    stack.travel(timedelta(days=5))
    states = sorted(status.state for status in erelong.tagged("user:1"))
    assert states == ["cancelled", "cancelled", "succeeded", "succeeded"]
    assert (other.status().state, len(list(erelong.tagged("drip")))) == ("succeeded", 5)


def test_a_tag_lasts_as_long_as_its_job_and_no_longer(stack):
    handle = Drip().enqueue(delay=timedelta(days=60), tags=["t"])
    stack.travel(timedelta(days=59))
    assert [status.id for status in erelong.tagged("t")] == [handle.id]
    stack.travel(timedelta(days=17))
    assert boto3.client("dynamodb").scan(TableName=stack.settings["table"])["Count"] == 0


def test_a_tag_pages_through_many_jobs(jobs):
    enqueue_all(Drip().set(tags=["all"]) for _ in range(1200))
    assert len(set(erelong.cancel_tagged("all"))) == 1200
    jobs.assert_not_enqueued()


def groups(faults):
    sends = [call.params for call in faults.calls if call.operation.startswith("SendMessage")]
    entries = [entry for sent in sends for entry in sent.get("Entries", [sent])]
    calls = [one for one in entries if re.search('"id":"(?!window)', one["MessageBody"])]
    return [entry.get("MessageGroupId") for entry in calls]


def test_the_tenant_is_the_message_group_after_a_long_wait_and_a_retry(stack, faults):
    Drip(shop=42, fails=True).enqueue(delay=timedelta(days=1))
    stack.travel(timedelta(days=2))
    assert groups(faults) == ["42", "42", None]  # the last is the dead letter


def test_a_tenant_that_sqs_could_not_take_is_encoded(stack, faults):
    enqueue_all([Drip(shop="Café Zoë"), Drip(shop="Café Zoë"), Drip()])
    first, second, none = groups(faults)
    assert (first, none) == (second, None)
    assert re.fullmatch("[!-~]{1,128}", first)


def test_a_long_wait_keeps_the_tenants_name_only_in_the_jobs_record(stack):
    handle = Drip(shop="ann-7").enqueue(delay=timedelta(days=40))
    rows = boto3.client("dynamodb").scan(TableName=stack.settings["table"])["Items"]
    assert [row["pk"]["S"] for row in rows if "ann-7" in str(row)] == [handle.id]


def test_a_flows_tags_are_added_to_each_jobs_own(jobs):
    members = erelong.batch([Drip().set(tags=["own"])], on_success=Drip(), tags=["batch"])
    erelong.chain(Drip(), members, tags=["chain"]).enqueue(tags=["sent"])
    assert sorted(status.tags for status in erelong.tagged("sent")) == [
        ["batch", "chain", "sent"],
        ["chain", "sent"],
        ["own", "batch", "chain", "sent"],
    ]
