"""The real code of release 0.1.0, run on what this release stored.

The old release runs this file as a script, so it imports only what both have.
"""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

import erelong
import snapshots
from erelong import Job, Limit, Rate
from erelong.testing import local_stack

pytestmark = pytest.mark.slow

RELEASE = "10e94da"
TESTS = Path(__file__).parents[1]
START = datetime(2026, 1, 1, 12, tzinfo=UTC)
ran = []


class Deliver(Job, backoff=600):
    label: str
    text: str = ""

    def perform(self):
        if self.label == "retrying" and erelong.current_job().attempt == 1:
            raise OSError("declined")
        ran.append(self.label)


class DeliverSingly(Deliver, concurrency=Limit(1)): ...


class DeliverSlowly(Deliver, rate_limit=Rate(1, per=600)): ...


@pytest.fixture
def run_old_release(tmp_path):
    git = ["git", "-C", TESTS.parent, "archive", RELEASE]
    archive = subprocess.run(git, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip(f"This checkout's history does not go back to {RELEASE}.")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)

    def run(snapshot):
        file = tmp_path / "snapshot.json"
        file.write_text(json.dumps(snapshot))
        path = os.pathsep.join(map(str, (tmp_path / "shared", TESTS / "support")))
        command = [sys.executable, __file__, file]
        environment = {**os.environ, "PYTHONPATH": path}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=240)
        after = json.loads(file.read_text())
        assert Path(after["code"]).is_relative_to(tmp_path)
        return after

    return run


def work(stack):
    stack.crash_next_attempt(DeliverSingly(label="holds the slot").enqueue(), when="before")
    stack.drain()
    DeliverSingly(label="waits for the slot").enqueue()
    DeliverSlowly(label="takes the turn").enqueue()
    Deliver(label="retrying").enqueue()
    stack.drain()
    DeliverSlowly(label="waits for a turn").enqueue()
    stack.drain()
    Deliver(label="plain").enqueue()
    Deliver(label="in S3", text="x" * 10_000).enqueue()
    Deliver(label="tagged").enqueue(tags=["user:1"], idempotency_key="k")
    Deliver(label="timer").enqueue(delay=timedelta(minutes=40))  # the old sweeper wakes it
    group = erelong.batch([Deliver(label="member")], on_success=Deliver(label="callback"))
    erelong.chain(group, Deliver(label="link")).enqueue()


def format_2(snapshot):
    return [item for item in snapshot["items"] if json.loads(item["body"]["S"])["v"] == 2]


def test_a_rollback_finishes_format_1_jobs_and_leaves_the_rest_for_the_upgrade(run_old_release):
    with time_machine.travel(START, tick=False), local_stack() as stack:
        work(stack)
        before = snapshots.take(stack)
    after = run_old_release(before)
    assert sorted(after["ran"]) == [
        "callback",
        "holds the slot",
        "in S3",
        "link",
        "member",
        "plain",
        "retrying",
        "tagged",
        "timer",
    ]
    assert after["alerts"] == []
    assert len(format_2(before)) == 2
    assert all(item in after["items"] for item in format_2(before))

    ran.clear()
    with time_machine.travel(START + timedelta(hours=1), tick=False), local_stack() as stack:
        snapshots.restore(stack, after)
        stack.travel(timedelta(hours=1))
        assert sorted(ran) == ["waits for a turn", "waits for the slot"]
        assert {record.state for record in stack.ledger.records()} == {erelong.State.SUCCEEDED}
        [in_s3] = [record for record in stack.ledger.records() if record.blob]
        assert "removed" in stack.request("GET", f"/jobs/{in_s3.id}").json()["arguments_note"]


if __name__ == "__main__":
    file = Path(sys.argv[1])
    with time_machine.travel(START, tick=False), local_stack() as stack:
        snapshots.restore(stack, json.loads(file.read_text()))
        stack.travel(3600)
        report = {"ran": ran, "alerts": stack.alerts, "code": erelong.__file__}
        file.write_text(json.dumps({**snapshots.take(stack), **report}))
