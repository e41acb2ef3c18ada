"""The application. Each job follows its ticket's script, and writes down what it sees."""

from datetime import datetime
from decimal import Decimal
from unittest import mock

import erelong
from erelong import Cron, Job, Limit, Rate
from erelong.execution import registry
from erelong.model.bounds import LONG_RETENTION
from erelong.model.directives import Interrupted, OutOfTime
from erelong.util.clock import DAY, SECOND
from simulation.journal import Run, Ticket

BACKOFF = 3
world = None  # the episode's


class Broken(Exception):
    pass


with mock.patch.dict(registry._specs, clear=True):  # other tests must not meet these classes

    class Plain(Job, max_attempts=3, backoff=BACKOFF):
        number: int
        key: str
        text: str
        amount: Decimal
        pair: tuple[int, datetime]

        def perform(self):
            ticket = world.journal.tickets[self.number]
            seen = {name: getattr(self, name) for name in ticket.arguments}
            if repr(seen) != repr(ticket.arguments):
                world.journal.violation("arguments", f"{erelong.current_job().id} saw others")
            return _observed(ticket, self.work)

        def work(self, run):
            script = run.ticket.script
            _act(run, script[min(len(world.journal.stories[run.id].runs), len(script)) - 1])
            return self.number

    class Urgent(Plain, queue="high", timeout=8): ...

    class Once(Plain, max_attempts=1): ...

    class Payment(Plain, on_crash="bury", timeout=8): ...

    class Unique(Plain, unique_for=600): ...

    class Limited(Plain, concurrency=Limit(2, key="key"), timeout=8): ...

    class Paced(Plain, rate_limit=Rate(3, per=40)): ...

    class Narrow(Once, concurrency=Limit(1), rate_limit=Rate(5, per=20)): ...

    class Tenanted(Plain, tenant="key", queue="low"): ...

    class Report(Plain):
        """A batch's on_success."""

        def work(self, run):
            run.slow = True
            age = world.kernel.now - run.claim.record.enqueued_at
            if age < LONG_RETENTION - DAY:
                results = erelong.current_batch().results()
                if results != [member.arguments["number"] for member in run.ticket.after_end_of]:
                    world.journal.violation("batch", f"{run.id} read the results {results}")
            return super().work(run)

    class Resumable(Plain, timeout=8):
        def work(self, run):
            run.slow = True
            saved = world.saved.setdefault(run.id, set())

            def do(part):
                if part in saved:
                    world.journal.violation("resumable", f"{run.id} did {part} again")
                _work(2 * SECOND)
                return part

            for part in "ab":
                saved.add(erelong.step(part, lambda part=part: do(part)))
            cursor = erelong.Cursor("rows", 0)
            for row in range(cursor.value, 6):
                do(row)
                try:
                    cursor.save(row + 1)
                except OutOfTime:
                    saved.update(range(cursor.value))
                    raise
                saved.add(row)
            return super().work(run)

    class Minutely(Job, cron=Cron("* * * * *"), backoff=BACKOFF):
        def perform(self):
            return _observed(Ticket(Minutely, {}, []), lambda run: _work(SECOND))

    SPECS = dict(registry._specs)


def _observed(ticket, work):
    kernel, journal, seen = world.kernel, world.journal, erelong.current_job()
    story = journal.stories[seen.id]
    claim = next(claim for claim in reversed(story.claims) if claim.process is kernel.process)
    run = claim.run = Run(seen.id, ticket, kernel.process, claim, seen, kernel.now)
    kernel.note("run", seen.id, seen.job, "attempt", seen.attempt)
    run.beside = [other for other in journal.runs if other.live]
    for runs in (journal.runs, story.runs, ticket.runs):
        runs.append(run)
    try:
        result = work(run)
        run.end = "done"
        return result
    except OutOfTime:
        run.end = "snooze"
        raise
    except Interrupted:
        run.end, run.wait = "stopped", BACKOFF * SECOND
        raise
    except Exception as error:
        if not run.end:
            journal.raised(error.__cause__ if isinstance(error, erelong.EnqueueError) else error)
            run.end, run.wait = "fail", BACKOFF * SECOND
        raise
    finally:
        run.ended = kernel.now
        kernel.note("ran", seen.id, run.end)


def _work(longest):
    world.kernel.work(world.kernel.between(longest // 100, longest))
    if world.weather.strikes("crash in a job"):
        world.kernel.kill(world.kernel.process, "crash")


def _act(run, action):
    kernel = world.kernel
    _work(kernel.random.choice((10_000, 3 * SECOND)))
    wait = kernel.between(1, kernel.random.choice((60, 60, 3600, DAY // SECOND)))
    endings = {
        "fail": ("fail", BACKOFF, Broken("as planned")),
        "retry": ("fail", wait, erelong.Retry(after=wait)),
        "snooze": ("snooze", wait, erelong.Snooze(wait)),
        "discard": ("discard", 0, erelong.Discard("as planned")),
        "die": ("die", 0, erelong.Fail("as planned")),
    }
    if action in endings:
        run.end, seconds, error = endings[action]
        run.wait = seconds * SECOND
        raise error
    run.slow = run.slow or action != "succeed"
    if action == "crash":
        world.weather.injected["job ends its process"] += 1
        kernel.kill(kernel.process, "crash")
    elif action == "hang":
        run.stoppable = kernel.random.random() < 0.5
        world.weather.injected["job hangs" if run.stoppable else "job hangs unstoppably"] += 1
        kernel.work(kernel.between(8 * SECOND, 2000 * SECOND), interruptible=run.stoppable)
    elif action == "enqueue":
        world.producers.submit([world.producers.ticket(Plain, ["succeed"])])
