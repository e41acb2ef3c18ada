"""The process that `erelong work` starts. It runs no job code, so no job can crash it."""

import signal
import threading
import time
from functools import partial

from erelong.engine import telemetry
from erelong.model.errors import NotConfigured
from erelong.model.ports import Delivery
from erelong.util import threads
from erelong.worker.link import Broken, Dealt, Ready, Retiring
from erelong.worker.processes import Process
from erelong.worker.settings import Settings
from erelong.worker.solo import Solos

_STEADY = 30  # seconds: a process that lived this long is started again at once
_LONGEST_BACKOFF = 15
_MOST_RETIRING = 4  # for each working process. Each is kept by a timed-out job and a long one


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._solos = Solos(settings.solo_processes, partial(self._start, "solo"))
        self._processes: list[Process] = []
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._signals: list[tuple[int, float]] = []
        self._ready: Ready | None = None
        self._problem = ""

    def run(self) -> int:
        """Returns the exit status."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda got, _: self._signals.append((got, time.monotonic())))
        for _ in range(self._settings.processes):
            threading.Thread(target=self._keep_one_running, daemon=True).start()
        while not (self._signals or self._problem):
            self._solos.trim()
            time.sleep(0.05)
        self._stopping.set()
        if self._signals:
            telemetry.logger().info("finishing the running jobs; a second signal ends them at once")
        for process in self._alive():
            process.stop()
        forced = False
        while alive := self._alive():
            # `make` and `uv run` pass on a signal that the whole group has just been sent.
            forced = bool(self._signals) and self._signals[-1][1] - self._signals[0][1] > 0.1
            for process in alive if forced or self._problem else ():
                process.kill()
            time.sleep(0.02)
        if self._problem:
            raise NotConfigured(self._problem)
        return 128 + self._signals[-1][0] if forced else 0

    def _alive(self) -> list[Process]:
        with self._lock:
            return [process for process in self._processes if not process.exit.wait(0)]

    def _start(self, role: str) -> Process | None:
        with self._lock:
            if self._stopping.is_set():
                return None
            process = Process(role, self._settings)
            self._processes = [process, *(one for one in self._processes if not one.exit.wait(0))]
            return process

    def _keep_one_running(self) -> None:
        backoff = 0.0
        retiring: list[Process] = []
        while process := self._start("pool"):
            began = time.monotonic()
            if problem := self._follow(process):
                steady = time.monotonic() - began > _STEADY
                backoff = 0 if steady else min(2 * backoff or 0.25, _LONGEST_BACKOFF)
                self._report(problem)
                self._stopping.wait(backoff)
                continue
            threads.spawn(partial(self._follow, process))
            retiring.append(process)
            while len(retiring := [p for p in retiring if not p.exit.wait(0)]) > _MOST_RETIRING:
                time.sleep(0.5)

    def _follow(self, process: Process) -> str:
        """Until it retires, or else ends. Then this returns why."""
        problem = ""
        for message in process.link:
            match message:
                case Delivery():
                    threads.spawn(partial(self._lend_solo, process, message))
                case Ready():
                    self._announce(message)
                case Broken():
                    problem = message.problem
                case Retiring():
                    return ""
        return problem or f"Process {process.pid} ended with status {process.exit.result()}."

    def _report(self, problem: str) -> None:
        if self._stopping.is_set():
            return
        if self._ready:
            telemetry.logger().error("restarting a process", extra={"error": problem})
        else:  # it has never worked, so trying again would only hide the mistake
            self._problem = problem

    def _lend_solo(self, process: Process, delivery: Delivery) -> None:
        verdict = None
        try:
            verdict = self._solos.run(delivery)
        finally:
            process.link.send(Dealt(delivery, verdict))

    def _announce(self, ready: Ready) -> None:
        with self._lock:
            first, self._ready = not self._ready, ready
        if first:
            size = {"processes": self._settings.processes, "threads": self._settings.threads}
            telemetry.logger().info("working", extra={**ready._asdict(), **size})
