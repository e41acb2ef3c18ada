"""Processes for jobs that must run alone, so that the pools need not empty themselves for one."""

import threading
import time
from collections.abc import Callable

from erelong.engine import telemetry
from erelong.engine.run.consume import Verdict
from erelong.model.ports import Delivery
from erelong.worker.link import Broken, Dealt, Retiring
from erelong.worker.processes import Process

_IDLE_FOR = 300  # seconds that a process is kept for another job
_PATIENCE = 2  # seconds with no job ending, after which a long line is sent away
_AFTER_A_CRASH = 10  # seconds


class Solos:
    def __init__(self, most: int, start: Callable[[], Process | None]) -> None:
        self._start = start
        self._idle: list[tuple[float, Process]] = []
        self._turns = threading.Semaphore(most)
        self._line = threading.Semaphore(2 * most)
        self._moved_at = 0.0

    def run(self, delivery: Delivery) -> Verdict | None:
        """None if the wait looks long. Each job that waits keeps one of a pool's threads idle."""
        while not self._line.acquire(timeout=0.1):
            if time.monotonic() - self._moved_at > _PATIENCE:
                return None
        try:
            with self._turns:
                self._moved_at = time.monotonic()
                return self._run(delivery)
        finally:
            self._line.release()

    def trim(self) -> None:
        for since, process in list(self._idle):
            if time.monotonic() - since > _IDLE_FOR and self._take((since, process)):
                process.stop()

    def _run(self, delivery: Delivery) -> Verdict:
        idle = (one for one in self._idle[::-1] if self._take(one) and not one[1].exit.wait(0))
        process = next((process for _, process in idle), None) or self._start()
        if process is None:
            return Verdict(again_in=0)
        process.link.send(delivery)
        reusable = True
        for message in process.link:
            if isinstance(message, Retiring):
                reusable = False
            elif isinstance(message, Broken):
                telemetry.logger().error("cannot run a job alone", extra={"error": message.problem})
            elif isinstance(message, Dealt) and message.verdict:
                if reusable:
                    self._idle.append((time.monotonic(), process))
                return message.verdict
        return Verdict(again_in=_AFTER_A_CRASH if process.exit.result() else 0)

    def _take(self, idle: tuple[float, Process]) -> bool:
        try:
            self._idle.remove(idle)
        except ValueError:
            return False
        return True
