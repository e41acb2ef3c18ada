"""Erelong's interfaces by themselves: by the size of the arguments, and at ten times the count."""

import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial

from benchmarks.report import Row, duration, times
from benchmarks.rig import Rig, medians

HEADING = ("Interface", "Jobs", "200 B", "Ten times the jobs", "Growth", "20 KB", "1 MB, two jobs")
START_HEADING = ("In a new process", "Time")

_CASES = {
    "enqueue_all": ("`enqueue_all`", 200),
    "consume": ("The consumer, five invocations at once", 50),
    "http_single": ("`POST /jobs`, one after another", 10),
    "http_batch": ("`POST /jobs/batch`", 100),
    "cancel": ("`cancel`, one after another", 10),
    "cancel_batch": ("`cancel` of a batch", 50),
    "redrive": ("`redrive(all=True)`", 20),
    "helpers": ("`capture_jobs`: enqueue, assert, perform", 100),
    "travel": ("`local_stack` and a 30-day `travel`", 3),
}
_STARTS = {
    "A bare interpreter": ("-c", "pass"),
    "`import erelong`": ("-c", "import erelong"),
    "`erelong --help`": ("-m", "erelong", "--help"),
    "`local_stack()`, to its first job done": (
        "-c",
        "from benchmarks.entrants import erelong_jobs, work\n"
        "from erelong.testing import local_stack\n"
        "with local_stack() as stack:\n"
        "    erelong_jobs.Work(number=7).enqueue()\n"
        "    stack.drain()\n"
        "assert work.done == [7]",
    ),
}


def sizes(rig: Rig) -> Iterator[Row]:
    def run(case: str, count: int, size: int) -> float:
        return float(rig.entrant("erelong_interfaces")("run", case, count, size)["seconds"])

    for case, (name, count) in _CASES.items():
        shapes = (count, 200), (10 * count, 200), (count, 20_000), (2, 1_000_000)
        run(case, 2, 20_000)  # imports and connections
        runs = {str(shape): partial(run, case, *shape) for shape in shapes}
        found = medians(runs, 3 if rig.full else 1)
        usual, more, *larger = found.values()
        growth = times(more / usual)
        yield name, count, duration(usual), duration(more), growth, *map(duration, larger)


def starts(rig: Rig) -> Iterator[Row]:
    def run(arguments: tuple[str, ...]) -> float:
        began = time.perf_counter()
        subprocess.check_output([sys.executable, *arguments], env=rig.environment())
        return time.perf_counter() - began

    found = medians({name: partial(run, arguments) for name, arguments in _STARTS.items()}, 3)
    return ((name, duration(seconds)) for name, seconds in found.items())
