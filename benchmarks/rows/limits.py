"""How fast a backlog gets through a limit, and how hard that works the limit's keys."""

from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.report import Row, verdict
from benchmarks.rig import Rig

HEADING = (
    *("Limit", "Jobs", "Invocations", "Most at once", "Jobs a second", "Requests a job"),
    *("Failed writes a job", "Peak units a second on one key"),
)

_MOST_REQUESTS = 10
_MOST_UNITS = 500  # half of what a partition takes


class Backlog(NamedTuple):
    kind: str  # the job's class
    count: int
    ms: int
    invocations: int  # at once
    batch: int = 10  # messages in each. With one, no two slots are in the same invocation


def limit_of_one(rig: Rig) -> Iterator[Row]:
    yield _row(rig, "`Limit(1)`, empty jobs", Backlog("LimitOfOne", 100, 0, 5), 28)


def limit_of_ten(rig: Rig) -> Iterator[Row]:
    name = "`Limit(10)`, 50 ms jobs"
    yield _row(rig, name, Backlog("LimitOfTen", 500, 50, 5), 100)
    yield _row(rig, f"{name}, one message a batch", Backlog("LimitOfTen", 500, 50, 25, 1), 100)


def limit_of_hundred(rig: Rig) -> Iterator[Row]:
    yield _row(rig, "`Limit(100)`, 200 ms jobs", Backlog("LimitOfHundred", 1500, 200, 25))


def fast_rate(rig: Rig) -> Iterator[Row]:
    yield _row(rig, "`Rate(12000, per=60)`, empty jobs", Backlog("FastRate", 1500, 0, 25))
    yield _row(rig, "The same, already at its full rate", Backlog("BusyRate", 1500, 0, 25))


def _row(rig: Rig, name: str, backlog: Backlog, least_speed: int = 0) -> Row:
    """The round with the median time, but the highest peak of any round."""
    with rig.fresh_entrant("erelong_limits") as entrant:
        entrant("run", "Counted", 20 * backlog.invocations, *backlog[2:])  # imports and connections
        rounds = [entrant("run", *backlog) for _ in range(3 if rig.full else 1)]
    found = sorted(rounds, key=lambda one: one["seconds"])[len(rounds) // 2]
    speed, requests = backlog.count / found["seconds"], found["requests"] / backlog.count
    peak = max(one["peak units"] for one in rounds)
    units = f"{peak:,} ({verdict(f'at most {_MOST_UNITS}', peak <= _MOST_UNITS)})"
    each = f"{requests:.1f} ({verdict(f'at most {_MOST_REQUESTS}', requests <= _MOST_REQUESTS)})"
    target = verdict(f"at least {least_speed}", speed >= least_speed)
    return (
        name,
        f"{backlog.count:,}",
        backlog.invocations,
        max(one["at once"] for one in rounds),
        f"{speed:.0f} ({target})" if least_speed else f"{speed:.0f}",
        each if least_speed else f"{requests:.1f}",
        f"{found.get('failed writes', 0) / backlog.count:.1f}",
        f"{peak:,}" if least_speed else units,
    )
