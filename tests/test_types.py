"""A user's mistakes are mypy errors in their own code."""

from pathlib import Path

import pytest

import erelong

PROGRAM = """
from datetime import timedelta
from decimal import Decimal
from typing import Any, assert_type
import erelong
from erelong import Handle, batch, chain, find, task
from erelong import Job, Limit, RetryOn, Sensitive, State, enqueue_all, step

class Base(Job, queue="high", retry_on=[RetryOn(OSError, attempts=3)], concurrency=Limit(5)):
    retries: int = 0

class Welcome(Base, max_attempts=3, backoff=lambda attempt: attempt * 2, discard_on=KeyError):
    email: str
    token: Sensitive[str] = ""

    async def perform(self) -> int:
        return step("count", lambda: len(self.token))

    def around_perform(self) -> object:
        yield

job = Welcome(email="a")
state: State = job.enqueue(delay=timedelta(1), tags=["a"]).status().state
email: str = job.set(delay=5).email
enqueue_all([job, job.set(queue="low")])

Welcome()  # error
Welcome(email=1)  # error
Welcome(email="a", emial="a")  # error
Welcome(email="a", token=5)  # error
Welcome("a")  # error
job.enqueue(dealy=5)  # error
job.enqueue(delay="5")  # error
job.set(at=5)  # error
enqueue_all([Welcome])  # error
class A(Job, max_atempts=3): ...  # error
class B(Job, max_attempts="3"): ...  # error
class C(Job, on_crash="ignore"): ...  # error

class Price(Job):
    def perform(self) -> Decimal:
        return Decimal(1)

class Anything(Job):
    def perform(self) -> Any: ...

@task
def resize(key: str, width: int = 800) -> Decimal:
    return Decimal(width)

@task(queue="low")
async def fetch(*urls: str, retries: int = 0) -> bytes:
    return b""

@task
async def ping() -> None: ...

async def results(unknown: Job, bare: Handle) -> None:
    assert_type(job.enqueue().result(timeout=3), int)
    assert_type(Price().set(delay=1).enqueue().result(), Decimal)
    assert_type(await (await job.aenqueue()).aresult(), int)
    assert_type(await (await Price().aenqueue()).aresult(), Decimal)
    assert_type(enqueue_all([Price()])[0].result(), Decimal)
    assert_type(enqueue_all(job for _ in range(2))[0].result(), int)
    assert_type(resize("a"), Decimal)
    assert_type(resize.enqueue("a", width=2).result(), Decimal)
    assert_type(resize.job("a").enqueue(delay=1).result(), Decimal)
    assert_type(await fetch("a"), bytes)
    assert_type((await fetch.aenqueue("a", "b", retries=1)).result(), bytes)
    assert_type(ping.enqueue().result(), None)
    assert_type(bare.result(), Any)
    assert_type(erelong.step("a", Decimal), Decimal)
    assert_type(await erelong.astep("a", job.perform), int)
    assert_type(erelong.wait_for("a", returns=Decimal), Decimal)
    assert_type(await erelong.await_for("a", returns=Decimal), Decimal)
    assert_type(erelong.run("a", Price()), Decimal)
    assert_type(await erelong.arun_all("a", [job]), list[int])
    Anything().enqueue().result().whatever()
    unknown.enqueue().result().whatever()
    find("id").result().whatever()
    handles: list[Handle] = enqueue_all([job, Price(), resize.job("a"), unknown])
    chain(resize.job("a"), batch([job, fetch.job()])).enqueue().result()
    print(handles)

resize.enqueue(1)  # error
resize.enqueue()  # error
resize.job("a", wdith=1)  # error
fetch.enqueue(b"a")  # error
wrong: str = Price().enqueue().result()  # error
task(qeueu="low")  # error
"""


@pytest.mark.slow
def test_mypy_flags_exactly_the_wrong_lines(tmp_path, monkeypatch):
    from mypy import api

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MYPYPATH", str(Path(erelong.__file__).parent.parent))
    Path("program.py").write_text(PROGRAM)
    report, _, _ = api.run(["--strict", "--follow-imports=silent", "program.py"])
    flagged = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert flagged == {n for n, line in enumerate(PROGRAM.splitlines(), 1) if "# error" in line}, (
        report
    )
