"""Rows that belong to a job go when its record does, and no sooner."""

from datetime import timedelta

import boto3
import pytest

import erelong
from erelong import Job


class Part(Job):
    def perform(self): ...


def tag_rows(stack):
    items = boto3.client("dynamodb").scan(TableName=stack.settings["table"])["Items"]
    return sum(item["pk"]["S"].startswith("tag:") for item in items)


def test_the_tags_of_a_job_that_was_not_accepted_go_away(stack, faults):
    faults.fail("SendMessage", "SendMessageBatch", times=1000)
    with pytest.raises(erelong.EnqueueError):
        Part().enqueue(tags=["a", "b"])
    faults.heal()
    assert tag_rows(stack) == 2
    stack.travel(timedelta(days=2))
    assert tag_rows(stack) == 0


def test_a_tag_lasts_while_its_record_is_kept_for_a_batch(stack):
    erelong.batch([Part().set(tags=["user:7"])], on_success=Part()).enqueue()
    stack.travel(timedelta(days=20))
    assert [status.state for status in erelong.tagged("user:7")] == ["succeeded"]
