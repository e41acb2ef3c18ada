from datetime import timedelta

import boto3
import pytest

from erelong import Job
from erelong.admin import queries
from erelong.engine import actions
from erelong.model.bounds import INLINE_RESULT_BYTES, MAX_RESULT_BYTES

_QUOTES = 2


class Render(Job):
    size: int  # of the result as JSON

    def perform(self) -> str:
        return "x" * (self.size - _QUOTES)


def stored_results(stack):
    found = boto3.client("s3").list_objects_v2(Bucket=stack.settings["bucket"])
    return len(found.get("Contents", []))


@pytest.mark.parametrize("size", [INLINE_RESULT_BYTES, INLINE_RESULT_BYTES + 1, MAX_RESULT_BYTES])
def test_a_result_is_kept_whole(jobs, size):
    handle = Render(size=size).enqueue()
    jobs.perform_enqueued()
    assert len(handle.status().result) == size - _QUOTES


def test_a_result_that_is_too_large_is_not_replaced_by_something_else(jobs):
    handle = Render(size=MAX_RESULT_BYTES + 1).enqueue()
    jobs.perform_enqueued()
    status = handle.status()
    assert (status.state, status.attempts, status.result) == ("succeeded", 1, None)
    assert "32 MiB" in status.result_error


def test_a_large_result_goes_when_its_job_is_deleted(stack):
    handle = Render(size=100_000).enqueue()
    stack.drain()
    assert stored_results(stack) == 1
    actions.delete(queries.find(handle.id))
    stack.drain()
    assert stored_results(stack) == 0


def test_a_large_result_lasts_as_long_as_its_record(stack):
    handle = Render(size=100_000).enqueue()
    stack.travel(timedelta(days=14))
    assert len(handle.status().result) == 100_000 - _QUOTES
    stack.travel(timedelta(days=2))
    assert stored_results(stack) == 0


def test_a_program_that_may_not_read_the_result_still_gets_the_state(stack):
    def denied(call, proceed):
        if call.operation == "GetObject":
            raise call.refusal("AccessDenied", "as under release 0.1.0's policy")
        return proceed()

    handle = Render(size=100_000).enqueue()
    stack.drain()
    stack.gate.middleware.insert(0, denied)
    status = handle.status()
    assert (status.state, status.result) == ("succeeded", None)
    assert "lacks the permission" in status.result_error
