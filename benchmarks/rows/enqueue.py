"""Enqueueing, beside the peers."""

from collections.abc import Iterator
from functools import partial

from benchmarks.report import Row, at_least, duration, times, verdict
from benchmarks.rig import Rig, medians

_JOBS = 2000
_SAMPLE = 50  # for the peers that send one message a request, and would take 25 s a round


def bulk(rig: Rig) -> Iterator[Row]:
    def run(module: str, count: int) -> float:
        rig.aws.ask("reset")
        seconds: float = rig.entrant(module)("enqueue", count)
        assert rig.aws.ask("depth") == count
        assert module != "erelong_core" or rig.aws.ask("states") == {"queued": count}
        return seconds * _JOBS / count

    runs = {
        "Erelong": partial(run, "erelong_core", _JOBS),
        "taskiq-aio-sqs, batching": partial(run, "taskiq_app", _JOBS),
        "dramatiq-sqs": partial(run, "dramatiq_app", _SAMPLE),
        "Celery": partial(run, "celery_app", _SAMPLE),
    }
    medians(runs, 1)  # imports and connections
    found = medians(runs, 5 if rig.full else 3)
    own = found.pop("Erelong")
    for peer, seconds in found.items():
        ratio = at_least(seconds / own, 5 if seconds == min(found.values()) else None)
        yield f"`enqueue_all`, {_JOBS:,} jobs", duration(own), peer, duration(seconds), *ratio


def single(rig: Rig) -> Iterator[Row]:
    rig.aws.ask("reset")
    modules = "erelong_core", "boto3_raw"
    own, floor = medians({m: partial(rig.entrant(m), "enqueue_one") for m in modules}, 101).values()
    assert (rig.aws.ask("depth"), rig.aws.ask("states")) == (202, {"queued": 101})
    ratio = f"{times(own / floor)} its time", verdict(f"at most {times(1.25)}", own <= 1.25 * floor)
    yield "One `enqueue`", duration(own), "boto3 `send_message`", duration(floor), *ratio
