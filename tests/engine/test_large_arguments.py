from datetime import timedelta

import boto3
import pytest

from erelong import EnqueueError, Job
from erelong.model import bounds

TEXT = "x" * bounds.INLINE_ARGUMENT_BYTES


class Measure(Job):
    text: str

    def perform(self):
        return len(self.text)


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
