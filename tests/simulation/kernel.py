"""Processes and threads that take turns in simulated time, so that a seed fixes every race."""

import contextvars
import heapq
import itertools
import random
from dataclasses import dataclass

from greenlet import GreenletExit, getcurrent, greenlet

from erelong.model.directives import Interrupted
from erelong.util.clock import DAY, SECOND

START = 1_800_000_000 * SECOND
_END = START + 5000 * DAY  # long after the longest delay


@dataclass(eq=False)
class Process:
    name: str
    skew: int  # how far its clock is ahead
    began: int
    sheltered: bool = False  # spared the faults of calls, so that long tasks can finish too
    release: object = None  # the job classes that it has
    ending: str = ""  # "crash", "deadline", or "exit" when it ends itself
    gave_up_at: int = 0  # when an error last made it hand a message back


class Thread:
    """Stands in for `threads.Task`."""

    def __init__(self, kernel, process, work, context):
        self.kernel, self.process, self.work, self.context = kernel, process, work, context
        self.greenlet = self.value = self.error = None
        self.done = False
        self.turn = 0  # a wake-up that names an earlier turn is stale
        self.waiters = []
        self.interruptible = False  # it is in a pause that an interrupt ends at once
        self.interrupt = None  # the exception to raise when it next runs a job's code

    def run(self):
        try:
            self.value = self.context.run(self.work)
        except BaseException as error:
            self.error = error
        self.done = True
        for waiter in self.waiters:
            self.kernel.after(0, self.kernel.resume, *waiter)

    def wait(self, timeout=None):
        if not self.done:
            self.waiters.append((self.kernel.current, self.kernel.current.turn))
            self.kernel.block(None if timeout is None else max(int(timeout * SECOND), 0))
        return self.done

    def result(self):
        self.wait()
        if self.error:
            raise self.error
        return self.value


class Interrupter:
    """Stands in for `interrupts.Interrupter`."""

    thread = awaited = None
    held_up = False

    def __init__(self, kernel):
        self._kernel, self._target, self._sent = kernel, None, False

    def call(self, work):
        self._target = self._kernel.current
        try:
            return work()
        finally:
            self._target = None

    def interrupt(self, insist):
        if (target := self._target) and not self._sent:
            target.interrupt, self._sent = Interrupted, True
            if target.interruptible:
                self._kernel.after(0, self._kernel.resume, target, target.turn)


class MainThread:
    """Stands in for `main_thread.MainThread`. Any thread will do here."""

    def __init__(self, kernel):
        self._kernel, self.is_lent = kernel, False

    def reserve(self, patience=0, *, alone=False):
        return self._kernel.spawn if self.is_lent else None

    def lend(self, work):
        self.is_lent = True
        return work()


class Kernel:
    def __init__(self, seed, trace=None):
        self.random = random.Random(seed)
        self.now = START
        self.current = None
        self.late = False  # a call is landing after its caller gave up on it
        self.trace = trace
        self._events, self._order = [], itertools.count()
        self._hub = getcurrent()
        self._greenlets, self._idle = [], []
        self._closed = False

    @property
    def process(self):
        return self.current and self.current.process

    def clock(self):
        """The time as the running process reads it."""
        return self.now + (self.current.process.skew if self.current else 0)

    def between(self, low, high):
        """A span in which each order of magnitude is equally likely."""
        return int(low * (high / low) ** self.random.random())

    def note(self, *words):
        if self.trace and not self._closed:
            who = self.process.name if self.current else "aws"
            self.trace(f"{(self.now - START) / SECOND:.6f} {who} {' '.join(map(str, words))}")

    def after(self, wait, action, *arguments):
        heapq.heappush(self._events, (self.now + wait, next(self._order), action, arguments))

    def later(self, wait, action):
        """`after`, in the name of the running thread, even if that has ended by then."""

        def act(thread):
            self.current, self.late = thread, True
            action()
            self.current, self.late = None, False

        self.after(wait, act, self.current)

    def run(self, most):
        """Returns whether everything came to rest within `most` events."""
        for _ in range(most):
            if not self._events or self.now > _END:
                return not self._events
            self.now, _, action, arguments = heapq.heappop(self._events)
            action(*arguments)
        return False

    def spawn(self, work, process=None):
        context = contextvars.Context() if process else contextvars.copy_context()
        thread = Thread(self, process or self.process, work, context)
        self.after(self.random.getrandbits(6), self.resume, thread, 0)
        return thread

    def block(self, wait=None):
        if self._closed:
            raise GreenletExit
        if wait is not None:
            self.after(wait, self.resume, self.current, self.current.turn)
        self._hub.switch()

    def work(self, wait, *, interruptible=True):
        """A job's own code. If it is not interruptible it is one blocking call, as into C."""
        thread = self.current
        if not thread.interrupt:
            thread.interruptible = interruptible
            self.block(wait)
            thread.interruptible = False
        if error := thread.interrupt:
            thread.interrupt = None
            raise error

    def resume(self, thread, turn):
        if thread.turn != turn or thread.process.ending:
            return
        thread.turn += 1
        if thread.greenlet is None:
            thread.greenlet = self._idle.pop() if self._idle else greenlet(self._serve, self._hub)
        self.current = thread
        thread.greenlet.switch()
        self.current = None

    def kill(self, process, ending):
        """Its threads never get another turn, so none of its `finally` blocks can do anything."""
        self.note(ending, process.name)
        process.ending = process.ending or ending
        if process is self.process:
            self.block()

    def close(self):
        """Free the threads' stacks. Whatever would block, such as a call to AWS, raises."""
        self._closed = True
        self.current = Thread(self, Process("closing", 0, 0), None, None)
        for one in self._greenlets:
            one.throw()

    def _serve(self):
        self._greenlets.append(getcurrent())
        while not self._closed:
            self.current.run()
            self._idle.append(getcurrent())
            self.block()
