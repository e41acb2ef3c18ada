"""A process that runs jobs: `python -m erelong.worker.child pool|solo SOCKET SETTINGS`."""

import os
import queue
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection

import msgspec
from botocore import exceptions

from erelong.aws import secrets
from erelong.engine import telemetry, wakeups
from erelong.engine.run import consume, intake
from erelong.engine.run.consume import Verdict
from erelong.execution import registry
from erelong.model import messages
from erelong.model.errors import ErelongError, NotConfigured, ServiceError
from erelong.model.ports import Delivery
from erelong.store import backend
from erelong.util import clock, threads
from erelong.worker import code, offspring
from erelong.worker.link import Broken, Dealt, Link, Ready, Retiring
from erelong.worker.pool import Pool
from erelong.worker.resident import Resident, end_now
from erelong.worker.settings import Settings

_STANDARD_QUEUES = ("high", "default", "low")
_UNREACHABLE = (exceptions.ConnectionError, exceptions.HTTPClientError)
_ASK_AGAIN_IN = 10 * clock.SECOND
_TO_EXIT = 5  # seconds for the application's atexit handlers and its own threads


class Child:
    def __init__(self, link: Link, settings: Settings) -> None:
        self._link, self._settings = link, settings
        self._host = Resident(settings.lease)
        self._given: queue.SimpleQueue[Delivery | None] = queue.SimpleQueue()
        self._asked: dict[Delivery, queue.SimpleQueue[Verdict | None]] = {}
        self._orphaned = False

    def run(self, role: str) -> None:
        offspring.end_with_this_process()
        offspring.handle_signals(self._stop)
        threads.spawn(self._listen)
        threading.Thread(target=self._host.keep_leases, daemon=True).start()
        try:
            _load(self._settings.jobs)
            pool = self._connect() if role == "pool" else None
        except ErelongError as error:
            self._link.send(Broken(str(error)))
            sys.exit(1)
        self._host.one_at_a_time = role == "solo" or self._settings.threads == 1
        self._host.main_thread.lend(lambda: self._work(pool))
        signal.alarm(_TO_EXIT)

    def _work(self, pool: Pool | None) -> None:
        if pool:
            pool.run(lambda: self._link.send(Retiring()))
        else:
            self._work_alone()
        if self._host.overran:
            end_now()

    def _stop(self) -> None:
        self._host.stopping = True
        self._given.put(None)

    def _listen(self) -> None:
        for message in self._link:
            if isinstance(message, Dealt):
                self._asked.pop(message.delivery).put(message.verdict)
            elif isinstance(message, Delivery):
                self._given.put(message)
        self._orphaned = True
        self._stop()
        for answer in list(self._asked.values()):
            answer.put(Verdict(again_in=0))

    def _connect(self) -> Pool | None:
        while not self._host.stopping:
            try:
                queues = _queues(self._settings)
                pool = Pool(queues, self._settings, self._host, self._run_alone)
            except ServiceError as error:
                if not isinstance(error.__cause__, _UNREACHABLE):
                    raise
                telemetry.logger().warning("cannot reach the stack", extra={"error": str(error)})
                time.sleep(1)
            else:
                self._link.send(Ready(queues, len(registry.public())))
                return pool
        return None

    def _work_alone(self) -> None:
        while not self._host.overran and (delivery := self._given.get()):
            verdict = consume.deliver(delivery, self._host, alone=True)
            if self._host.overran:
                self._link.send(Retiring())
            self._link.send(Dealt(delivery, verdict))

    def _run_alone(self, delivery: Delivery) -> Verdict:
        answer = self._asked[delivery] = queue.SimpleQueue()
        self._link.send(delivery)
        verdict = Verdict(again_in=0) if self._orphaned else answer.get()
        return verdict or _postpone(delivery)


def _postpone(delivery: Delivery) -> Verdict:
    """With a new message, since one that is handed back too often goes to the dead-letter queue."""
    message = messages.parse(delivery.body)
    assert isinstance(message, messages.Call | messages.Foreign)
    if record := intake.record_for(delivery, message):
        wakeups.send([record.but(available_at=clock.now() + _ASK_AGAIN_IN)])
    return Verdict()


def _load(jobs: str) -> None:
    code.add_to_path()
    secrets.load()
    try:
        registry.load(jobs)
    except (Exception, SystemExit) as error:
        if missing := code.explain_missing(error, code.packages(jobs)):
            raise NotConfigured(missing) from None
        trace = "".join(traceback.format_exception(error)).rstrip()
        raise NotConfigured(f"The job code cannot be imported.\n{trace}") from None
    if not registry.public():
        raise NotConfigured(f"There is no job class in {jobs}. Name your packages with --jobs.")


def _queues(settings: Settings) -> list[str]:
    stack = backend.current()
    named = sorted({spec.queue for spec in registry.public()} - set(_STANDARD_QUEUES))
    wanted = settings.queues or (*_STANDARD_QUEUES, *named)
    found = [name for name in wanted if stack.queues.exists(name)]
    for name in settings.queues if found else wanted:
        if name not in found:
            raise NotConfigured(
                f"The stack {stack.stack} has no queue {name!r}. Check --queues, or add the queue "
                "to the settings and deploy."
            )
    return found


def main(role: str, socket: str, settings: str) -> None:
    os.set_inheritable(int(socket), False)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    child = Child(Link(Connection(int(socket))), msgspec.json.decode(settings, type=Settings))
    child.run(role)


if __name__ == "__main__":
    main(*sys.argv[1:])
