"""Jobs for the worker's tests. They note what they do in the working directory."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import erelong
from erelong import Cursor, Job, current_job


def note(event, label):
    with Path("events").open("a") as events:
        events.write(f"{event} {label} {os.getpid()}\n")


def wait_for(label):
    while not Path(f"release-{label}").exists():
        time.sleep(0.02)


class Quick(Job):
    label: str

    def perform(self):
        note("ran", self.label)


class Held(Job, backoff=0):
    label: str

    def perform(self):
        note("began", self.label)
        wait_for(self.label)
        note("ran", self.label)


class HeldOnce(Held, max_attempts=1):
    pass


class Overruns(Held, timeout=0.5, max_attempts=2):
    pass


class Stuck(Overruns):
    def perform(self):
        note("began", self.label)
        while True:
            with contextlib.suppress(BaseException):
                time.sleep(120)


class NeedsMainThread(Quick):
    def perform(self):
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        super().perform()


class Isolated(NeedsMainThread, isolated=True):
    pass


class TerminatesItsForks(Job):
    def perform(self):
        forks = multiprocessing.get_context("fork")
        children = [forks.Process(target=time.sleep, args=(60,)) for _ in range(5)]
        for child in children:
            child.start()
            child.terminate()
            child.join(10)
        return [child.exitcode for child in children]


class Forks(Job):
    def perform(self):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(120,))
        child.start()
        note("began", f"program-{child.pid}")
        child.join()


class Reports(Quick, queue="reports"):
    pass


class Crashes(Job, max_attempts=2, backoff=0):
    def perform(self):
        note("began", "crash")
        os._exit(3)


class StartsAProgram(Job):
    def perform(self):
        program = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
        note("began", f"program-{program.pid}")
        program.wait()


class HoldsTheGil(Job):
    def perform(self):
        note("began", "gil")
        ctypes.PyDLL(None).sleep(120)


class Counts(Job):
    def perform(self):
        cursor = Cursor("count", 0)
        note("began", f"attempt-{current_job().attempt}-at-{min(cursor.value, 1)}")
        while not Path("release-count").exists():
            cursor.save(cursor.value + 1)
            time.sleep(0.1)


class Approves(Job, max_attempts=1):
    async def perform(self):
        await erelong.sleep("rest", 1)
        note("began", "waiting")
        return [await erelong.wait_for("go"), await erelong.run("child", Doubles(n=4))]


class Doubles(Job):
    n: int

    def perform(self) -> int:
        return 2 * self.n


class Naps(Job):
    seconds: float

    def perform(self):
        note("began", "nap")
        time.sleep(self.seconds)
        note("ran", "nap")
