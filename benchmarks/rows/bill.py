"""What jobs use, and AWS's list prices for that and for a stack that has nothing to do."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from benchmarks.report import Row, verdict
from benchmarks.rig import Rig
from benchmarks.standin.remote import ROOT, STACK
from erelong.local.template import Template

BUDGET_HEADING = ("A job with 200 B of arguments that succeeds", "Counted", "Budget")
BUSY_HEADING = ("A million empty jobs", "Quantity", "Enqueued in bulk", "Quantity", "One by one")
TYPICAL_HEADING = ("A million jobs", "Enqueued in bulk", "One by one")
IDLE_HEADING = ("An idle month", "Quantity", "Cost")

# In dollars: us-east-1, arm64, and no free tier.
_PRICES = {
    "DynamoDB write units": 0.625e-6,
    "DynamoDB read units": 0.125e-6,
    "DynamoDB GB-months, with backups": 0.25 + 0.20,
    "S3 writes": 5e-6,
    "S3 reads": 0.40e-6,
    "S3 GB-months": 0.023,
    "SQS requests": 0.40e-6,
    "State transitions": 25e-6,
    "Lambda requests": 0.20e-6,
    "Lambda GB-seconds": 0.0000133334,
    "Log GB taken in": 0.50,
    "Custom metrics": 0.30,
    "Alarms": 0.10,
    "Dashboards": 3.00,
    "KMS keys": 1.00,
}
_JOBS = 200
_MONTH = 30 * 86400
_POLLERS, _LONG_POLL = 5, 20  # what Lambda keeps open on an idle queue, and for how many seconds
_PLATFORM_LOG = 600  # bytes of Lambda's own start and report lines for each invocation
_METRICS = 3  # Succeeded, Duration and Lateness
_KEPT = 0.5  # months for which a finished record is stored
_REVIEWS = 2  # reads of a record by the sweeper, before it removes the job's S3 object
_TRANSITIONS = 4  # of a timer's execution
_TYPICAL = {
    "Plain": ("plain", 200),
    "Delayed a day": ("delayed", 200),
    "Under a concurrency limit": ("limited", 200),
    "With five steps": ("stepped", 200),
    **{f"{size} KB of arguments": ("plain", size * 1000) for size in (3, 4, 10, 30, 1000)},
    **{f"A result of {size} KB": ("answered", size * 1000) for size in (6, 30)},
}


def budgets(rig: Rig) -> Iterator[Row]:
    enqueue, run = _lifetime(rig, _JOBS)
    for what, counted, most in (
        ("DynamoDB write units, index included", (enqueue + run)["write units"], 8),
        ("DynamoDB read units", (enqueue + run)["read units"], 0),
        ("Requests to enqueue it in bulk", enqueue["requests"], 0.15),
        ("Log lines", run["log lines"], 1),
    ):
        yield what, f"{counted / _JOBS:g}", verdict(f"at most {most}", counted / _JOBS <= most)


def million(rig: Rig) -> Iterator[Row]:
    """In bulk, an invocation has ten jobs. One by one, at worst, each has its own."""
    columns = [_usage(rig, at_once) for at_once in (_JOBS, 1)]
    return _priced(columns)


def typical(rig: Rig) -> Iterator[Row]:
    """Without the custom metrics, whose price is the same for any number of jobs."""
    entrant, log = rig.entrant("erelong_typical"), rig.log("erelong_typical")
    entrant("run", "plain", 10_000, 10, 10)  # imports and connections

    def of_a_million(kind: str, size: int, at_once: int) -> str:
        rig.aws.ask("reset")
        # Delayed jobs share executions, as those of a million a month would.
        count = (
            _JOBS
            if kind == "delayed"
            else 20
            if size > 100_000 or (at_once == 1 and not rig.full)
            else 50
        )
        logged = log.stat().st_size
        seconds = entrant("run", kind, size, count, min(at_once, count))
        counts = rig.aws.counts()
        counts.update({"seconds": seconds, "log bytes": log.stat().st_size - logged})
        counts["executions"] = len(rig.aws.ask("executions"))
        usage = used(counts, rig.aws.ask("stored_bytes"), rig.aws.ask("object_bytes"))
        return f"${price(usage) * 1e6 / count:.2f}"

    for name, case in _TYPICAL.items():
        yield name, *(of_a_million(*case, at_once) for at_once in (_JOBS, 1))


def idle(rig: Rig) -> Iterator[Row]:
    template = Template(ROOT / "template.yaml", STACK, {})
    mappings, alarms, dashboards, keys = (
        len(template.of_type(f"AWS::{kind}"))
        for kind in (
            "Lambda::EventSourceMapping",
            "CloudWatch::Alarm",
            "CloudWatch::Dashboard",
            "KMS::Key",
        )
    )
    rig.aws.ask("reset")
    seconds = statistics.median(rig.entrant("erelong_core")("tick") for _ in range(5))
    counts, ticks = rig.aws.counts(), _MONTH / 60
    usage = {
        "DynamoDB write units": ticks * counts["write units"] / 5,
        "DynamoDB read units": ticks * counts["read units"] / 5,
        "SQS requests": mappings * _POLLERS * _MONTH / _LONG_POLL,
        "Lambda requests": ticks,
        "Lambda GB-seconds": ticks * seconds * _gigabytes("Scheduler"),
        "Log GB taken in": ticks * _PLATFORM_LOG / 2**30,
        "Alarms": alarms,
        "Dashboards": dashboards,
        "KMS keys": keys,
    }
    return _priced([usage])


def _lifetime(rig: Rig, at_once: int) -> tuple[Counter[str], Counter[str]]:
    """The counts for enqueueing `_JOBS` jobs, so many at once, and for running them."""
    entrant, log = rig.entrant("erelong_core"), rig.log("erelong_core")
    entrant("enqueue", 10)
    entrant("consume")  # imports and connections
    rig.aws.ask("reset")
    logged = log.stat().st_size
    enqueue: Counter[str] = Counter()
    run: Counter[str] = Counter()
    for _ in range(_JOBS // at_once):
        entrant("enqueue", at_once)
        enqueue += rig.aws.counts()
        run["seconds"] += entrant("consume")
        run += rig.aws.counts()
    assert rig.aws.ask("states") == {"succeeded": _JOBS}
    lines = log.read_bytes()[logged:]
    run.update({"log lines": lines.count(b"\n"), "log bytes": len(lines)})
    return enqueue, run


def used(counts: Counter[str], stored_bytes: int, object_bytes: int = 0) -> dict[str, float]:
    """What AWS bills for, from the counts of some jobs' enqueues and runs."""
    invocations = counts["invocations"]
    return {
        "DynamoDB write units": counts["write units"],
        "DynamoDB read units": counts["read units"] + _REVIEWS * counts["S3 PUT"],
        "S3 writes": counts["S3 PUT"],
        "S3 reads": counts["S3 GET"],
        "S3 GB-months": object_bytes / 2**30 * _KEPT,
        "State transitions": _TRANSITIONS * counts["executions"],
        "DynamoDB GB-months, with backups": stored_bytes / 2**30 * _KEPT,
        "SQS requests": counts["SQS requests"] + 2 * invocations,  # a receive and a delete
        "Lambda requests": invocations,
        "Lambda GB-seconds": counts["seconds"] * _gigabytes("Consumer"),
        "Log GB taken in": (counts["log bytes"] + invocations * _PLATFORM_LOG) / 2**30,
    }


def price(usage: dict[str, float]) -> float:
    return sum(amount * _PRICES[what] for what, amount in usage.items())


def _usage(rig: Rig, at_once: int) -> dict[str, float]:
    enqueue, run = _lifetime(rig, at_once)
    counted = used(enqueue + run, rig.aws.ask("stored_bytes"))
    return {what: n * 1e6 / _JOBS for what, n in counted.items()} | {"Custom metrics": _METRICS}


def _gigabytes(function: str) -> float:
    template = Template(ROOT / "template.yaml", STACK, {})
    return int(template.properties(function)["MemorySize"]) / 1024


def _priced(columns: list[dict[str, float]]) -> Iterator[Row]:
    def row(name: str, cells: Iterable[tuple[str, float]]) -> Row:
        return [name, *(cell for amount, cost in cells for cell in (amount, f"${cost:.2f}"))]

    for what in (what for what in _PRICES if any(column.get(what) for column in columns)):
        amounts = (column[what] for column in columns)
        yield row(
            what, ((f"{n:,.0f}" if n >= 100 else f"{n:.2g}", n * _PRICES[what]) for n in amounts)
        )
    yield row("Total", (("", price(c)) for c in columns))
