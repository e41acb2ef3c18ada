"""Faults on the wire, below botocore's retries."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import EndpointConnectionError
from urllib3 import HTTPResponse

import erelong
from benchmarks.standin import remote
from erelong import EnqueueError, Job, State
from erelong.aws import blips, clients
from stand_in import pointed_at


class Note(Job):
    text: str = ""

    def perform(self): ...


WAYS = [
    lambda: [Note().enqueue()],
    lambda: [Note().enqueue(delay=60, tags=["a"])],
    lambda: [Note().enqueue(delay=86_400)],
    lambda: [Note().enqueue(idempotency_key="once")],
    lambda: [Note(text="x" * 40_000).enqueue()],
    lambda: erelong.enqueue_all([Note() for _ in range(300)]),  # more than botocore's retry quota
]


@pytest.fixture(scope="module")
def server():
    with remote.started(0) as running:
        yield running


@pytest.fixture(autouse=True)
def _on_the_stand_in(server):
    with pointed_at(server):
        yield


def refusal(status, code):
    def refuse(request):
        body = f'{{"__type": "{code}"}}'.encode()
        return AWSResponse(
            request.url, status, {}, HTTPResponse(io.BytesIO(body), preload_content=False)
        )

    return refuse


def unreachable(request):
    raise EndpointConnectionError(endpoint_url=request.url)


def fail(fault, seconds, services=("dynamodb", "sqs", "s3", "stepfunctions")):
    """Returns the list that the failed requests are added to."""
    made, failed = [clients.client(service) for service in services], []
    until = time.monotonic() + seconds

    def intercept(request, **_):
        if time.monotonic() >= until:
            return None
        failed.append(request)
        return fault(request)

    for client in made:
        client.meta.events.register("before-send", intercept)
    return failed


@pytest.mark.parametrize("fault", [refusal(503, "ServiceUnavailable"), unreachable])
def test_every_way_to_enqueue_outlasts_two_seconds(fault):
    failed = fail(fault, 2)
    with ThreadPoolExecutor(len(WAYS)) as pool:
        handles = [handle for some in pool.map(lambda way: way(), WAYS) for handle in some]
    assert failed
    assert {handle.status().state for handle in handles} == {State.QUEUED, State.SCHEDULED}


def test_a_refusal_is_not_repeated():
    failed = fail(refusal(400, "AccessDeniedException"), 60, ["sqs"])
    with pytest.raises(EnqueueError, match="AccessDenied"):
        Note().enqueue()
    assert len(failed) == 1


def test_an_outage_is_waited_for_once_and_a_later_blip_again(monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    monkeypatch.setattr("erelong.util.clock.sleep", lambda seconds: None)
    monkeypatch.setattr(blips, "PATIENCE", 10)
    failed = fail(unreachable, 600, ["sqs"])

    def requests_in_one_call():
        failed.clear()
        with pytest.raises(erelong.ServiceError):
            clients.call("sqs", "get_queue_url", QueueName="jobs")
        return len(failed)

    assert requests_in_one_call() > 4
    assert requests_in_one_call() <= 4
    blips._gave_up["sqs"] -= 10
    assert requests_in_one_call() > 4
