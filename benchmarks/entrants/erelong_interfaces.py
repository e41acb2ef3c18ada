"""Erelong's other interfaces. Each case takes a number of jobs and the text of their argument."""

import json
from datetime import timedelta
from typing import Any

import erelong
from benchmarks.entrants import work
from benchmarks.entrants.erelong_jobs import Work
from benchmarks.entrants.erelong_meter import assert_each_ran_once, drain, measured, reading
from benchmarks.entrants.harness import aws
from erelong.handlers import producer
from erelong.local import api
from erelong.testing import capture_jobs, local_stack


class Doomed(Work, alert=False):
    def perform(self) -> None:
        raise erelong.Fail("on purpose")


def run(case: str, count: int, size: int) -> dict[str, float]:
    return reading(globals()[case], count, work.TEXT.ljust(size - 25, "x"))


def enqueue_all(count: int, text: str) -> None:
    with measured():
        erelong.enqueue_all(_jobs(count, text))
    assert _states() == {"queued": count}


def consume(count: int, text: str) -> None:
    erelong.enqueue_all(_jobs(count, text))
    with measured():
        drain()
    assert_each_ran_once(count)


def http_single(count: int, text: str) -> None:
    _post("/jobs", [_body(n, text) for n in range(count)], count)


def http_batch(count: int, text: str) -> None:
    _post("/jobs/batch", [{"jobs": [_body(n, text) for n in range(count)]}], count)


def cancel(count: int, text: str) -> None:
    handles = erelong.enqueue_all(_jobs(count, text))
    with measured():
        assert all(handle.cancel() for handle in handles)


def cancel_batch(count: int, text: str) -> None:
    handle = erelong.batch(_jobs(count, text)).enqueue()
    with measured():
        assert handle.cancel()
    assert _states() == {"closing": count + 2}  # the members, and the two gates


def redrive(count: int, text: str) -> None:
    erelong.enqueue_all([Doomed(number=n, text=text) for n in range(count)])
    drain()
    with measured():
        erelong.redrive(all=True)
    assert _states() == {"queued": count}


def helpers(count: int, text: str) -> None:
    with measured(), capture_jobs() as jobs:
        for job in _jobs(count, text):
            job.enqueue()
        jobs.assert_enqueued(Work, count=count)
        jobs.perform_enqueued()
    assert_each_ran_once(count)


def travel(count: int, text: str) -> None:
    month = timedelta(days=30)
    with measured(), local_stack() as stack:
        for number, job in enumerate(_jobs(count, text), 1):
            job.enqueue(delay=month * number / count)
        stack.travel(month + timedelta(seconds=1))
    assert_each_ran_once(count)


def _jobs(count: int, text: str) -> list[Work]:
    return [Work(number=n, text=text) for n in range(count)]


def _body(number: int, text: str) -> dict[str, Any]:
    return {"job": "Work", "data": {"number": number, "text": text}}


def _post(path: str, bodies: list[Any], count: int) -> None:
    headers = {"content-type": "application/json"}
    events = [api._event("POST", path, path, "", json.dumps(b).encode(), headers) for b in bodies]
    with measured():
        for event in events:
            answer = producer.handler(event, work.Context())
            assert answer["statusCode"] == 202, answer
    assert _states() == {"queued": count}


def _states() -> dict[str, int]:
    """Without the row that lists an hour's large arguments."""
    return {lane: count for lane, count in aws.ask("states").items() if lane != "attachments"}
