"""Jobs that end or block their process. Each run adds a line to the file that RUNS names."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from pathlib import Path

from erelong import Job


def runs():
    return Path(os.environ["RUNS"]).read_text().split()


def note(label):
    with Path(os.environ["RUNS"]).open("a") as file:
        file.write(f"{label}\n")


def await_runs(label, count):
    while runs().count(label) < count:
        time.sleep(0.01)


def fill_memory():
    held = []
    with contextlib.suppress(MemoryError):
        while True:
            held.append(bytes(200 << 20))
    held.pop()  # or the interpreter itself could not go on
    note("full")
    await_runs("starved", 9)
    held.clear()
    raise MemoryError


def spin():
    while True:
        pass


def swallow():
    while True:
        with contextlib.suppress(BaseException):
            time.sleep(60)


DEEDS = {
    "sys.exit": lambda: sys.exit(1),
    "os._exit": lambda: os._exit(0),
    "segfault": lambda: ctypes.string_at(0),
    "sigkill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "memory": fill_memory,
    "block": lambda: threading.Event().wait(),
    "spin": spin,
    "swallow": swallow,
}


class Guilty(Job, max_attempts=2, backoff=0):
    deed: str

    def perform(self):
        note("guilty")
        await_runs("mate", 9)
        DEEDS[self.deed]()


class Mate(Job, max_attempts=2):
    """The first time, it is still running when the guilty job strikes."""

    deed: str

    def perform(self):
        first = runs().count("mate") < 9
        note("mate")
        if first and self.deed == "memory":
            await_runs("full", 1)
            try:
                bytes(500 << 20)
            finally:
                note("starved")
        elif first and self.deed != "sys.exit":
            threading.Event().wait()


class Overruns(Job, timeout=1, max_attempts=2, backoff=0):
    deed: str

    def perform(self):
        note(os.getpid())
        DEEDS[self.deed]()


class OverrunsAlone(Overruns, isolated=True):
    pass


class Quick(Job):
    def perform(self):
        note("quick")


class Charge(Job, on_crash="bury"):
    def perform(self):
        note("charge")
        DEEDS["block"]()
