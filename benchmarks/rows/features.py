"""What each feature costs, from the enqueue until the last job has ended."""

from collections.abc import Iterator

from benchmarks.report import Row, duration
from benchmarks.rig import Rig

_PER_JOB = ("requests", "write units", "read units", "deliveries")
HEADING = ("Feature", "Count", "Time", *map(str.capitalize, _PER_JOB), "Hottest key")
LARGE_HEADING = ("In memory", "Count", "Time", "Result")

_CASES = {
    "plain": ("No feature", 50),
    "unique": ("`unique_for`", 50),
    "unique_twice": ("`unique_for`, each enqueued twice", 20),
    "limit_of_one": ("`Limit(1)`", 5),
    "limit_of_ten": ("`Limit(10)`, 50 ms jobs", 20),
    "rate": ("`Rate(20, per=1)`", 15),
    "tags": ("A tag on two jobs, one cancelled by it", 20),
    "erase": ("A tag on two jobs, one erased by it", 20),
    "cron": ("Cron classes: a first tick, then one that is due", 10),
    "schedules": ("Schedules made at run time: each saved, then one tick", 100),
    "reschedule": ("`reschedule`, from a day's wait to none", 20),
    "chain": ("A chain's links", 5),
    "batch": ("A batch's members", 100),
    "checkpoints": ("One job's checkpoints", 20),
}


def features(rig: Rig) -> Iterator[Row]:
    for case, (name, usual) in _CASES.items():
        with rig.fresh_entrant("erelong_features") as entrant:
            entrant("run", "plain", 50)  # imports and connections
            for count in (usual, 10 * usual):
                found = entrant("run", case, count)
                each = (f"{found.get(what, 0) / count:.1f}" for what in _PER_JOB)
                yield name, f"{count:,}", duration(found["seconds"]), *each, found["hottest key"]


def large(rig: Rig) -> Iterator[Row]:
    for case, name, most, result in (
        ("batch", "A batch, from enqueue to callback", 100_000, "{} writes to its hottest key"),
        ("generator", "`enqueue_all` of a generator", 1_000_000, "{:.0f} B a job at the peak"),
    ):
        for count in (most // 10, most) if rig.full else (most // 100, most // 10):
            with rig.fresh_entrant("erelong_large") as entrant:
                seconds, figure = entrant(case, count)
            yield name, f"{count:,}", duration(seconds), result.format(figure)
