"""Many invocations at once on the memory backend, in simulated time and with no faults."""

import contextlib
import math
from collections import Counter, defaultdict
from unittest import mock

from erelong.engine.recovery import dead_letters, sweeper
from erelong.engine.run import consume
from erelong.engine.run.host import Host
from erelong.memory.stack import MemoryStack
from erelong.store import backend
from erelong.util import clock
from simulation.kernel import Interrupter, Kernel, MainThread, Process

SECOND = clock.SECOND
_SHORTEST_STEP = SECOND // 200  # between polls


class Invocation(Host):
    def __init__(self, log):
        super().__init__()
        self.log, self._ends = log, clock.now() + 900 * SECOND

    def time_left(self):
        return (self._ends - clock.now()) / SECOND

    def lease(self):
        return self._ends + 10 * SECOND


class Fleet:
    """Each request takes about 10 ms. Job code passes time with `work`."""

    def __init__(self, kernel):
        self.kernel, self.stack = kernel, MemoryStack("test")
        self.invocations, self.batch = 5, 10  # for each queue
        self.lag = {}  # seconds, by queue. Infinite for one that nothing consumes
        self.requests, self.units = Counter(), Counter()  # units: by partition and second
        self.starts, self.running, self.peak = [], Counter(), Counter()
        self._busy, self._ready = Counter(), defaultdict(list)
        self._serving = False
        for name in ("get", "put", "put_many", "delete", "partition"):
            self._slow_down(self.stack.table, name)
        self._slow_down(self.stack.transport, "send")

    @property
    def seconds(self):
        return self.kernel.now / SECOND

    def work(self, seconds, key=""):
        """Notes when the job started, and how many of its key were running then."""
        self.running[key] += 1
        self.starts.append((self.seconds, key, self.running[key]))
        self.peak[key] = max(self.peak[key], self.running[key])
        try:
            self.kernel.work(int(seconds * SECOND))
        finally:
            self.running[key] -= 1

    def call(self, action):
        """Run `action` in a process of its own, and return its result."""
        thread = self._spawn(action)
        while not thread.done:
            self.kernel.run(1)
        return thread.result()

    def run(self, seconds, until=lambda: False):
        """The sweeper does not run, so a job that only it would wake stays where it is."""
        end, step = self.kernel.now + int(seconds * SECOND), _SHORTEST_STEP
        while self.kernel.now < end and not until():
            self._poll()
            before = self.requests.total()
            self._pass(step)
            step = _SHORTEST_STEP if self.requests.total() > before else min(2 * step, SECOND)

    def sweep(self):
        self.call(lambda: [sweeper.sweep(duty) for duty in sweeper.duties()])

    def _pass(self, span):
        ended = []
        self.kernel.after(span, ended.append, True)
        while not ended:
            self.kernel.run(1)

    def _poll(self):
        while delivery := self.stack.transport.take(self.kernel.now):
            if (lag := self.lag.get(delivery.queue, 0)) < math.inf:
                self.kernel.after(int(lag * SECOND), self._ready[delivery.queue].append, delivery)
        for queue, ready in self._ready.items():
            while ready and self._busy[queue] < self.invocations:
                batch, ready[: self.batch] = ready[: self.batch], []
                self._busy[queue] += 1
                self._spawn(lambda queue=queue, batch=batch: self._invoke(queue, batch))

    def _invoke(self, queue, batch):
        handler = consume.consume if queue else dead_letters.report
        try:
            handler(batch, Invocation(self.kernel.random.randbytes(8).hex()))
        finally:
            self._busy[queue] -= 1

    def _spawn(self, action):
        return self.kernel.spawn(action, Process("process", 0, self.kernel.now))

    def _slow_down(self, service, name):
        real = getattr(service, name)

        def slow(*arguments):
            if self._serving or not self.kernel.current:  # the table calls itself, or a test looks
                return real(*arguments)
            self.requests[name] += 1
            if name in ("put", "put_many", "delete"):
                self._bill(name, arguments[0])
            self.kernel.block(self.kernel.random.randint(4000, 6000))
            self._serving = True
            try:
                return real(*arguments)
            finally:
                self._serving = False
                self.kernel.block(5000)

        setattr(service, name, slow)

    def _bill(self, operation, written):
        if operation == "delete":
            self.units[written.partition, int(self.seconds)] += 1
            return
        for row in written if operation == "put_many" else [written]:
            self.units[row.key.partition, int(self.seconds)] += (len(row.body) + 200) // 1024 + 1


@contextlib.contextmanager
def running_fleet(seed=0):
    kernel = Kernel(seed)
    replacements = {
        "erelong.util.clock.now": kernel.clock,
        "erelong.util.clock.sleep": lambda seconds: kernel.block(int(seconds * SECOND)),
        "erelong.util.threads.spawn": kernel.spawn,
        "erelong.execution.interrupts.Interrupter": lambda: Interrupter(kernel),
        "erelong.engine.run.host.MainThread": lambda: MainThread(kernel),
        "erelong.util.ids.random": lambda length=32: kernel.random.randbytes(length // 2).hex(),
    }
    with contextlib.ExitStack() as cleanup:
        for replacement in replacements.items():
            cleanup.enter_context(mock.patch(*replacement))
        fleet = Fleet(kernel)
        cleanup.enter_context(backend.using(fleet.stack.backend))
        cleanup.enter_context(contextlib.closing(kernel))
        yield fleet
