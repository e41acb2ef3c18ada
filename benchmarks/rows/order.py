"""How fast one key's jobs run in order, what many keys cost, and what a debounced burst costs."""

from collections.abc import Iterator

from benchmarks.report import Row, verdict
from benchmarks.rig import Rig

HEADING = (
    *("Order and debounce", "Enqueues", "Each second", "Requests each", "Write units each"),
    "Messages delivered",
)

_LEAST_SPEED = 28


def one_key(rig: Rig) -> Iterator[Row]:
    found = _measure(rig, "listed", 300, 1)
    name, count, speed, *rest = _row("One key, empty jobs", 300, found)
    target = verdict(f"at least {_LEAST_SPEED}", 300 / found["seconds"] >= _LEAST_SPEED)
    yield name, count, f"{speed} ({target})", *rest


def many_keys(rig: Rig) -> Iterator[Row]:
    """Every key has the same number of jobs, since a long line shares its reads among them."""
    few = _measure(rig, "listed", 20, 10)
    yield _row("10 keys, two jobs each", 20, few)
    most, singly = (10_000, 500) if rig.full else (1000, 200)
    many = _measure(rig, "listed", 2 * most, most)
    name, count, speed, requests, *rest = _row(f"{most:,} keys, two jobs each", 2 * most, many)
    target = verdict("no more than ten", many["requests"] / most <= few["requests"] / 10)
    yield name, count, speed, f"{requests} ({target})", *rest
    for keys in (10, singly):
        found = _measure(rig, "one_by_one", singly, keys)
        yield _row(f"{keys} keys, an `enqueue` for each job", singly, found)


def burst(rig: Rig) -> Iterator[Row]:
    count = 1000 if rig.full else 200
    yield _row("A debounced burst, which makes one run", count, _measure(rig, "burst", count))


def _measure(rig: Rig, case: str, *counts: int) -> dict[str, float]:
    with rig.fresh_entrant("erelong_order") as entrant:
        entrant("run", "listed", 20, 10)  # imports and connections
        found: dict[str, float] = entrant("run", case, *counts)
    return found


def _row(name: str, count: int, found: dict[str, float]) -> Row:
    each = (f"{found[what] / count:.1f}" for what in ("requests", "write units"))
    return name, f"{count:,}", f"{count / found['seconds']:.0f}", *each, f"{found['deliveries']:,}"
