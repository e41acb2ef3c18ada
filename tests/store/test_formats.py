"""What an earlier release stored or sent still opens whole, and runs.

Each file in formats/ is a stack caught in the middle of its work. Never edit one. A release that
changes a format adds another:
`PYTHONPATH=shared:tests/support python tests/store/test_formats.py NAME`.
"""

import importlib
import json
import pkgutil
import sys
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from unittest import mock

import boto3
import msgspec
import pytest
import time_machine

import erelong
import snapshots
from erelong import Cron, Job, Limit, Rate, State, current_job, engine, features, http
from erelong.aws.table import to_item, to_row
from erelong.engine import pauses
from erelong.engine.attachments import Attachment
from erelong.engine.recovery import markers, sweeper
from erelong.execution.ordering import Debounce, InOrder
from erelong.features.order import lines
from erelong.features.schedules.feature import HandedOut
from erelong.features.steps import history
from erelong.model import bounds, formats, messages
from erelong.model.document import Document, from_row, next_version
from erelong.model.record import Record
from erelong.store import ledger
from erelong.testing import local_stack
from erelong.util import clock

FOLDER = Path(__file__).parents[1] / "formats"
START = datetime(2026, 1, 1, 12, tzinfo=UTC)
RENAMED = {"QueueProgress": "Probe", "OldFlowKey": "Flow"}
ran = []


class Pay(Job, backoff=600):
    label: str
    amount: Decimal = Decimal("1.10")
    due: datetime = START

    def perform(self):
        ran.append((self.label, self.amount, self.due))
        if self.label == "done":
            return "a result that the sample keeps in S3"
        if self.label == "dead" or (self.label == "retrying" and current_job().attempt == 1):
            raise (erelong.Fail if self.label == "dead" else OSError)("declined")
        return None


class Single(Pay, concurrency=Limit(1), rate_limit=Rate(10), tenant="label"):
    pass


class Unique(Pay, unique_for=timedelta(days=1)):
    pass


class Ordered(Pay, order=InOrder()):
    pass


class Debounced(Pay, debounce=Debounce(60)):
    pass


class Daily(Pay, cron=Cron("0 0 * * *")):
    label: str = "cron"


class QuickChild(Job):
    n: int = 1  # small enough to stay in the record, until it is trimmed

    def perform(self) -> None:
        pass


class Child(Job):
    def perform(self) -> Decimal:
        erelong.sleep("rest", 3600)
        return Decimal("1.10")


class Durable(Job):
    def perform(self):
        def first() -> str:
            assert not current_job().record.suspended, "a saved step ran again"
            return "a value that the sample keeps in S3"

        assert erelong.step("first", first).endswith("S3")
        erelong.run("quick", QuickChild())
        assert erelong.run("child", Child()) == erelong.wait_for("amount", returns=Decimal)


def post(stack):
    body = '{"job": "Pay", "data": {"label": "http"}, "delay": 60}'
    return stack.request("POST", "/jobs", body, {"Idempotency-Key": "order-1"})


def work(stack):
    """Leave a job in each state, and a document and a message of each kind."""
    Durable().enqueue().signal("amount", Decimal("1.10"), idempotency_key="k")
    with (
        mock.patch.object(bounds, "INLINE_ARGUMENT_BYTES", 10),
        mock.patch.object(history, "TAIL_BYTES", 0),
    ):
        stack.drain()
    crashed = Single(label="crashed").enqueue()
    stack.crash_next_attempt(crashed, when="before")
    stack.drain()
    with erelong.context(request="r-1"):
        erelong.enqueue_all([Pay(label="retrying"), Pay(label="dead"), Single(label="parked")])
    members = [Pay(label="done"), Pay(label="member").set(delay=60)]
    erelong.chain(
        erelong.batch(members, on_success=Pay(label="callback")), Pay(label="link")
    ).enqueue()
    with mock.patch.object(bounds, "CHEAP_RESULT_BYTES", 10):
        stack.drain()
    Pay(label="dead").enqueue()
    stack.poller("default").poll()
    with mock.patch.object(bounds, "INLINE_ARGUMENT_BYTES", 10):
        Pay(label="large").enqueue(delay=60, tags=["user:1"], deadline=START + timedelta(days=1))
        Debounced(label="debounced").enqueue()
    with mock.patch.object(lines, "_MOST_RECENT", 1):
        erelong.enqueue_all([Ordered(label="ordered")] * 2)
        Ordered(label="ordered").enqueue()
    Pay(label="keyed").enqueue(idempotency_key="k")
    Unique(label="unique").enqueue()
    Pay(label="timer").enqueue(delay=timedelta(hours=3))
    erelong.enqueue_all([Pay(label="bundled").set(delay=timedelta(hours=6))] * 2)
    post(stack)
    foreign = '{"job": "Pay", "data": {"label": "foreign"}, "maxTries": 3}'
    boto3.client("sqs").send_message(QueueUrl=stack.queue_url("low"), MessageBody=foreign)
    erelong.schedule("noon", Pay(label="scheduled"), Cron("0 13 * * *"))
    ledger.overwrite([HandedOut(until=clock.now())])
    pauses.mark("low")
    markers.consumed_until("default", "", clock.now())
    ledger.overwrite([sweeper.Bookmark(duty="waiting", cursor="0" * 17)])


def kinds():
    """By the name that the samples give them."""
    for top in (engine, features, http):
        for module in pkgutil.walk_packages(top.__path__, f"{top.__name__}."):
            importlib.import_module(module.name)
    found = {*Document.__subclasses__(), *Attachment.__subclasses__()} - {Attachment}
    return {RENAMED.get(kind.__name__, kind.__name__): kind for kind in found}


def freeze(name):
    written = {}

    def noting(old, new):
        written[new.key()] = RENAMED.get(type(new).__name__, type(new).__name__)
        return next_version(old, new)

    with (
        time_machine.travel(START, tick=False),
        local_stack(cron=True) as stack,
        mock.patch.object(ledger, "next_version", noting),
    ):
        work(stack)
        sample = snapshots.take(stack)
    sample["items"] = [[written.get(to_row(item).key, "Record"), item] for item in sample["items"]]
    parts = [
        f'"{part}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]"
        for part, rows in sample.items()
    ]
    with (FOLDER / f"{name}.json").open("x") as file:
        # Tracebacks name this checkout's folder.
        file.write("{" + ",\n".join(parts).replace(str(FOLDER.parents[1]), "") + "}\n")


@pytest.fixture(params=sorted(FOLDER.glob("stack-*.json")), ids=lambda path: path.stem)
def sample(request):
    return json.loads(request.param.read_text())


def test_there_is_a_sample_of_every_kind_of_document():
    samples = [json.loads(path.read_text()) for path in FOLDER.glob("stack-*.json")]
    assert {kind for sample in samples for kind, _ in sample["items"]} >= kinds().keys()


def test_every_document_opens_whole_and_belongs_where_it_is(sample):
    for kind, item in sample["items"]:
        document = from_row(kinds()[kind], to_row(item))
        again = to_item(next_version(document, document)[1])
        stored, rewritten = (json.loads(one["body"]["S"]) for one in (item, again))
        rewritten.pop("kept_for", None), stored.pop("kept_for", None)  # the item's expiry shows it
        if stored.pop("parked", False):  # the one field that a later format spells otherwise
            stored.update(v=2, blocked={"kind": "concurrency", "key": stored.pop("slots")})
        assert rewritten | {"version": 0, "writer": ""} == stored | {"version": 0, "writer": ""}
        assert again | {"body": "", "etag": ""} == item | {"body": "", "etag": ""}


def test_a_record_with_every_field_set_opens_whole():
    text = (FOLDER / "record-1.json").read_text()
    stored = json.loads(text)
    del stored["parked"], stored["slots"]  # a job that is also held waits for no slot
    stored["kept_for"] = bounds.LONG_RETENTION
    assert json.loads(msgspec.json.encode(Record.from_stored(text).stored())) == stored


def test_every_message_is_read_as_what_it_is(sample):
    bodies = [body for _, body in sample["messages"]]
    parsed = list(map(messages.parse, bodies + [json.loads(t)["body"] for t in sample["inputs"]]))
    kinds = {type(one).__name__ for one in parsed}
    assert kinds ^ {"Call", "Marker", "Foreign"} in ({"Bundle"}, {"WindowDue"})
    calls = {(m.dead_letter, bool(m.copy)) for m in parsed if isinstance(m, messages.Call)}
    assert calls == {(False, False), (False, True), (True, False)}


@pytest.mark.parametrize("later", [0, 1], ids=["this format", "the next format"])
def test_a_stack_frozen_at_work_goes_on_to_finish_it(sample, later, monkeypatch):
    monkeypatch.setattr(formats, "LATEST", formats.LATEST + later)
    ran.clear()
    with time_machine.travel(START, tick=False), local_stack(cron=True) as stack:
        snapshots.restore(stack, {**sample, "items": [item for _, item in sample["items"]]})
        assert not Pay(label="keyed").enqueue(idempotency_key="k").created
        assert not Unique(label="unique").enqueue().created
        assert post(stack).json()["created"] is False
        assert len(list(erelong.tagged("user:1"))) == 1
        stack.travel(timedelta(hours=12))
        labels = "bundled bundled callback crashed cron foreign http keyed large link member"
        labels += " parked retrying timer unique"
        if any(kind == "StoredSchedule" for kind, _ in sample["items"]):
            ran.remove(("scheduled", Decimal("1.10"), START))
        if any(kind == "Line" for kind, _ in sample["items"]):
            labels += " debounced ordered ordered ordered"
        assert sorted(ran) == [(label, Decimal("1.10"), START) for label in sorted(labels.split())]
        unfinished = [r.state for r in stack.ledger.records() if r.state is not State.SUCCEEDED]
        assert unfinished == [State.DEAD] * 2
        assert any("1 more Pay job died" in alert for alert in stack.alerts)


if __name__ == "__main__":
    freeze(f"stack-{sys.argv[1]}")
