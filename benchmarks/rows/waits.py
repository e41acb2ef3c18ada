"""How many Step Functions executions long waits take."""

import contextlib
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.report import Row, duration
from benchmarks.rig import Rig

HEADING = ("Long waits", "Executions", "Also")

_MODULE = "erelong_waits"
_DAY = 86_400
_PROCESSES = 4


def tomorrow(rig: Rig) -> Iterator[Row]:
    count, midnight = 10_000, (int(time.time()) // _DAY + 1) * _DAY
    start = max(midnight, int(time.time()) + 3600)
    rig.aws.ask("reset")
    with contextlib.ExitStack() as stack, rig.aws.undelayed(), ThreadPoolExecutor() as pool:
        producers = [stack.enter_context(rig.fresh_entrant(_MODULE)) for _ in range(_PROCESSES)]
        shares = [
            pool.submit(producer, "one_by_one", count // _PROCESSES, start, seed)
            for seed, producer in enumerate(producers)
        ]
        due = {job_id: at for share in shares for job_id, at in share.result().items()}
        assert len(due) == count
        assert producers[0]("end_waits") == due
    counts = rig.aws.counts()
    yield (
        f"{count:,} jobs due over tomorrow, enqueued one by one from {_PROCESSES} processes",
        len(rig.aws.ask("executions")),
        f"{counts['StartExecution']} calls to start them. Each job is woken on its own second",
    )


def in_memory(rig: Rig) -> Iterator[Row]:
    for name, count, what in (
        ("failing", 20_000 if rig.full else 2000, "that fail through ten attempts"),
        ("paced", 10_000, "behind `Rate(100, per=600)`"),
        ("sleeping", 10_000, "that sleep for up to a day"),
    ):
        yield f"{count:,} jobs {what}", rig.entrant(_MODULE)(name, count), "In memory"


def quota(rig: Rig) -> Iterator[Row]:
    count, days = 5000, 90
    for used_up, what in ((False, ""), (True, ", while others use up the quota")):
        rig.aws.ask("reset")
        rig.aws.ask("use_up_starts", used_up)
        with rig.fresh_entrant(_MODULE) as producer:
            seconds = producer("spread", count, days)
        assert rig.aws.ask("states")["scheduled"] == count
        started = len(rig.aws.ask("executions"))
        assert (started == 0) is used_up
        yield (
            f"`enqueue_all` of {count:,} jobs due over {days} days{what}",
            f"{started} at first",
            f"All accepted in {duration(seconds)}",
        )
