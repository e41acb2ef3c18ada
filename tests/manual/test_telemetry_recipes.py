"""The recipes in docs/telemetry.md, with the real SDKs and transports in memory."""

import json
import runpy
import threading
from pathlib import Path

import pytest

import erelong
from erelong import Job, Sensitive, current_job

pytestmark = pytest.mark.slow

RECIPES = Path(__file__).parents[2] / "docs/recipes"
both_running = threading.Barrier(2)


class Charge(Job, backoff=60):
    card: Sensitive[str]

    def perform(self):
        if current_job().attempt == 1:
            both_running.wait(30)
            raise ValueError(current_job().id)


class Naps(Job):
    def perform(self):
        raise erelong.Snooze(3600)


class Parent(Job):
    async def perform(self):
        Naps().enqueue()


class Hangs(Job, timeout=0.2, max_attempts=1):
    def perform(self):
        while True:
            threading.Event().wait(0.01)


@pytest.fixture
def sentry(stack):
    """Gives the items of one type that Sentry has been made to flush."""
    import sentry_sdk

    waiting, sent = [], []

    class Memory(sentry_sdk.Transport):
        def capture_envelope(self, envelope):
            waiting.extend(envelope.items)

        def flush(self, timeout, callback=None):
            sent[:] = waiting

    sentry_sdk.init(
        dsn="http://key@127.0.0.1/1",
        transport=Memory,
        traces_sample_rate=1,
        data_collection={"stack_frame_variables": False},
        auto_enabling_integrations=False,
    )
    runpy.run_path(RECIPES / "sentry_jobs.py")

    def flushed(kind):
        found = [json.loads(item.get_bytes()) for item in sent if item.type == kind]
        return [span for batch in found for span in batch["items"]] if kind == "span" else found

    yield flushed
    sentry_sdk.get_client().close()
    sentry_sdk.get_global_scope().set_client(None)


def test_sentry_gets_each_error_in_the_trace_that_enqueued_its_job(stack, sentry):
    import sentry_sdk

    card, requests = str(4 * 10**15), {}
    for _ in range(2):
        sentry_sdk.new_trace()
        with sentry_sdk.start_span(name="checkout") as request:
            requests[Charge(card=card).enqueue().id] = request
    stack.travel(60)

    events = sentry("event")
    assert sorted(event["tags"]["job_id"] for event in events) == sorted(requests)
    for event in events:
        job_id = event["tags"]["job_id"]
        assert event["exception"]["values"][-1]["value"] == job_id
        assert event["contexts"]["trace"]["trace_id"] == requests[job_id].trace_id
    assert card not in json.dumps(events)
    for request in requests.values():
        attempts = [
            span for span in sentry("span") if span.get("parent_span_id") == request.span_id
        ]
        assert [(span["name"], span["status"]) for span in attempts] == [
            ("Charge", "error"),
            ("Charge", "ok"),
        ]


def test_sentry_takes_a_snooze_for_no_error(stack, sentry):
    Naps().enqueue()
    stack.drain()
    assert [(span["name"], span["status"]) for span in sentry("span")] == [("Naps", "ok")]
    assert sentry("event") == []


def test_sentry_gets_a_timeout(stack, sentry):
    Hangs().enqueue()
    stack.drain()
    assert [event["exception"]["values"][-1]["type"] for event in sentry("event")] == ["JobTimeout"]


@pytest.fixture
def otel(stack, monkeypatch):
    """A tracer, and the exporter that spans reach only when they are flushed."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=3_600_000))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)  # the public setter works only once
    runpy.run_path(RECIPES / "otel_jobs.py")
    yield trace.get_tracer("shop"), exporter
    provider.shutdown()


def test_opentelemetry_makes_each_attempt_a_child_of_the_span_that_enqueued(stack, otel):
    tracer, exporter = otel
    requests = {}
    for _ in range(2):
        with tracer.start_as_current_span("checkout") as request:
            requests[Charge(card="4000").enqueue().id] = request.get_span_context()
    stack.travel(60)

    for job_id, request in requests.items():
        spans = exporter.get_finished_spans()
        failed, done = (
            span for span in spans if span.parent and span.parent.span_id == request.span_id
        )
        assert failed.attributes["messaging.message.id"] == job_id
        assert failed.context.trace_id == done.context.trace_id == request.trace_id
        assert [event.attributes["exception.message"] for event in failed.events] == [job_id]
        assert (failed.status.is_ok, done.status.is_ok) == (False, True)


def test_opentelemetry_follows_a_job_that_an_async_job_enqueues(stack, otel):
    Parent().enqueue()
    stack.drain()
    parent, child = otel[1].get_finished_spans()
    assert (child.name, child.parent.span_id) == ("Naps", parent.context.span_id)
    assert child.status.is_ok
