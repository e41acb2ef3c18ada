"""Durable steps, beside Lambda's durable SDK."""

import statistics
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from benchmarks.report import Row, at_least, duration, times, verdict
from benchmarks.rig import Entrant, Rig, medians
from benchmarks.rows import bill

_SDK = "Lambda's durable SDK"
_OPERATION = 8e-6  # dollars, for a run and for each of its steps
_RUNS = 20


def steps(rig: Rig) -> Iterator[Row]:
    ours, theirs = rig.entrant("erelong_steps"), rig.entrant("lambda_durable")

    def mean(entrant: Entrant) -> float:
        began = entrant("steps", 100)
        return float((began[-1] - began[0]) / 100)

    found = medians(
        {"ours": partial(mean, ours), "theirs": partial(mean, theirs)}, 5 if rig.full else 3
    )
    figures = duration(found["ours"]), _SDK, duration(found["theirs"])
    yield "A step", *figures, *at_least(found["theirs"] / found["ours"], 1.4)

    taken = [end - began for began, end in pairwise(ours("steps", 1000))]
    first, last = statistics.mean(taken[:100]), statistics.mean(taken[-100:])
    figures = duration(last), "Its first hundred", duration(first)
    flat = verdict(f"at most {times(1.1)}", last <= 1.1 * first)
    yield "A step among the last hundred of 1,000", *figures, times(last / first), flat

    price, modelled = _prices(rig)
    figures = f"${price * 1e6:.2f}", _SDK, f"${modelled * 1e6:.2f}"
    yield "A million five-step runs, at list prices", *figures, *at_least(modelled / price, 4)


def _prices(rig: Rig) -> tuple[float, float]:
    """Of one run that has an invocation to itself. The SDK's stored data is left out."""
    ours, log = rig.entrant("erelong_steps"), rig.log("erelong_steps")
    rig.aws.ask("reset")
    logged = log.stat().st_size
    counts: Counter[str] = Counter()
    for _ in range(_RUNS):
        ours("enqueue", 5)
        counts["seconds"] += ours("consume")
    counts.update(rig.aws.counts())
    counts["log bytes"] = log.stat().st_size - logged
    price = bill.price(bill.used(counts, rig.aws.ask("stored_bytes"))) / _RUNS
    began = rig.entrant("lambda_durable")("steps", 5)
    invocation = bill.used(Counter(invocations=1, seconds=began[-1] - began[0]), 0)
    return price, 6 * _OPERATION + bill.price({**invocation, "SQS requests": 0})
