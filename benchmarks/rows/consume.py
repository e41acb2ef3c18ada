"""The Lambda consumer, warm and cold, beside one made of Powertools."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

from benchmarks import certificate
from benchmarks.report import Row, at_least, duration, verdict
from benchmarks.rig import Rig, medians
from benchmarks.standin.remote import QUEUE, ROOT

_LAMBDA = {"AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand"}


def warm(rig: Rig) -> Iterator[Row]:
    def run(producer: str, consumer: str, call: str, state: str, ms: int) -> float:
        rig.aws.ask("reset")
        with rig.aws.undelayed():
            rig.entrant(producer)("enqueue", 10, ms)
        seconds: float = rig.entrant(consumer)(call)
        assert rig.aws.ask("states") == {state: 10}
        return seconds

    powertools = partial(run, "boto3_raw", "powertools_warm")
    for work, ms, target in (("Ten jobs that each block 50 ms", 50, 7), ("Ten empty jobs", 0, 5)):
        runs = {
            "own": partial(run, "erelong_core", "erelong_core", "batch", "succeeded", ms),
            "peer": partial(powertools, "batch", "COMPLETED", ms),
            "threaded": partial(powertools, "threaded_batch", "COMPLETED", ms),
        }
        own, peer, threaded = medians(runs, 9 if rig.full else 5).values()
        yield work, duration(own), "Powertools", duration(peer), *at_least(peer / own, target)
        pooled = "Powertools, with a pool of ten threads"
        yield work, duration(own), pooled, duration(threaded), *at_least(threaded / own, None)


def start(
    rig: Rig, producer: str, handler: str, path: str, count: int, more: dict[str, str]
) -> tuple[float, float]:
    """The seconds from a cold start until `count` jobs are done, and the peak megabytes."""
    rig.aws.ask("reset")
    with rig.aws.undelayed():
        rig.entrant(producer)("enqueue", count)
    # As on Lambda: one bare interpreter for all, and code that is read-only.
    output = subprocess.check_output(
        [sys.executable, "-S", "-B", "-m", "benchmarks.entrants.cold", handler],
        input=json.dumps(rig.aws.ask("take", QUEUE, count)).encode(),
        env=rig.environment(PYTHONPATH=f"{path}:{ROOT}", **_LAMBDA, **more),
    )
    assert rig.aws.ask("states") in ({"succeeded": count}, {"COMPLETED": count})
    seconds, peak = json.loads(output.splitlines()[-1])
    return seconds, peak


def compile_entrants() -> None:
    subprocess.run([sys.executable, "-m", "compileall", "-q", ROOT / "benchmarks"], check=True)


def cold(rig: Rig) -> Iterator[Row]:
    # Both get botocore and Powertools from the layer. The peer's pydantic is found after it.
    libraries = next(rig.peers.glob("lib/*/site-packages"))
    peaks: dict[str, float] = {}

    def run(producer: str, module: str, path: str, count: int, more: dict[str, str]) -> float:
        seconds, peaks[module] = start(rig, producer, f"{module}.handler", path, count, more)
        return seconds

    compile_entrants()
    erelong = "erelong_core", "consumer", f"{ROOT / 'functions'}:{rig.layer}"
    powertools = "boto3_raw", "benchmarks.entrants.powertools_consumer", f"{rig.layer}:{libraries}"
    bundle = str(rig.folder / certificate.BUNDLE)
    tls = {"AWS_ENDPOINT_URL": rig.aws.tls_url, "AWS_CA_BUNDLE": bundle}
    floor = "boto3_raw", "benchmarks.entrants.botocore_consumer", str(rig.layer)

    def compare(entrants: list[tuple[str, str, str]], count: int, more: dict[str, str]) -> Any:
        runs = {who[1]: partial(run, *who, count, more) for who in entrants}
        return medians(runs, 11 if rig.full else 7).values()

    own, peer, least = compare([erelong, powertools, floor], 1, {})
    work = "Cold start to first job done"
    yield work, duration(own), "Powertools", duration(peer), *at_least(peer / own, 2)
    yield work, duration(own), "botocore alone", duration(least), *at_least(least / own, None)
    own, peer, _ = peaks.values()
    ratio = at_least(peer / own, None)[0], verdict("at most 50 MB", own <= 50)
    yield "Its peak memory", f"{own:.0f} MB", "Powertools", f"{peer:.0f} MB", *ratio
    for work, count in (("The same over TLS", 1), ("The same over TLS, ten jobs", 10)):
        own, peer = compare([erelong, powertools], count, tls)
        yield work, duration(own), "Powertools", duration(peer), *at_least(peer / own, None)
