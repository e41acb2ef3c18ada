"""A stack in memory with a stopped clock, on which ordered and debounced jobs are tested."""

import contextlib
import threading
from collections import Counter
from types import SimpleNamespace

import time_machine

from erelong.adapters import MemoryAdapter
from erelong.engine.recovery import sweeper
from erelong.model.errors import ServiceError
from erelong.store import backend
from erelong.util import clock


class Died(BaseException):
    """The process ended."""


class World:
    def __init__(self, traveller):
        self.adapter, self._traveller = MemoryAdapter(), traveller
        self.calls, self.before = Counter(), lambda name, *arguments: None
        self._lock = threading.Lock()
        table = SimpleNamespace(shard=self.adapter.table.shard)
        for port, names in (
            (table, ("get", "get_many", "put", "put_many", "partition", "delete")),
            (self.adapter.transport, ("send", "start")),
        ):
            for name in names:
                real = self.adapter.table if port is table else port
                setattr(port, name, self._watched(name, getattr(real, name)))
        self.adapter.backend = self.adapter.backend._replace(table=table)

    def run(self, seconds=0, *, sweeping=False):
        """Run what is due in the next `seconds`. The sweeper, if asked for, runs each minute."""
        end, tick = clock.now() + clock.span(seconds), clock.now() + clock.MINUTE
        while True:
            self.adapter.run_due()
            at = min(self.adapter.transport.next_at() or end, tick if sweeping else end, end)
            if at <= clock.now():
                return
            self.shift((at - clock.now()) / clock.SECOND)
            if sweeping and at == tick:
                self.sweep()
                tick += clock.MINUTE

    def sweep(self):
        for duty in sweeper.duties():
            sweeper.sweep(duty)

    def shift(self, seconds):
        self._traveller.shift(seconds)

    def lasting(self):
        """The kinds of row that nothing will ever remove."""
        rows = self.adapter.table.rows.values()
        return {row.key.partition.partition(":")[0] for row in rows if not row.expires_at}

    @contextlib.contextmanager
    def failing(self, number, error=ServiceError, *, times=1):
        """Fail calls from the one with this number on. Yields the calls that failed."""
        seen, failed = [], []

        def before(name, *arguments):
            if name == "send" and not arguments[1]:
                return
            seen.append(name)
            if number < len(seen) <= number + times:
                failed.append(name)
                raise error("injected")

        self.before = before
        try:
            yield failed
        finally:
            self.before = lambda *arguments: None

    def _watched(self, name, call):
        def watched(*arguments):
            try:
                with self._lock:
                    self.calls[name] += len(arguments[1]) if name == "send" else 1
                    self.before(name, *arguments)
            except ServiceError as error:
                if name != "send":
                    raise
                return dict.fromkeys(range(len(arguments[1])), error)
            return call(*arguments)

        return watched


@contextlib.contextmanager
def world():
    with time_machine.travel(2_000_000_000, tick=False) as traveller:
        made = World(traveller)
        with backend.using(made.adapter.backend):
            yield made
