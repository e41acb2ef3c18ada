"""The application. Each job follows its ticket's script, and writes down what it sees."""

from datetime import datetime
from decimal import Decimal

import erelong
from erelong import Job
from erelong.execution import registry
from erelong.model.directives import Interrupted, OutOfTime
from erelong.util.clock import DAY, SECOND
from simulation.feature import REMOVED, Feature
from simulation.journal import Run

BACKOFF = 3
SPECS = []  # kept out of the registry, since other tests must not meet these classes
world = None  # the episode's


class Broken(Exception):
    pass


with registry.staging(SPECS):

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
            return observed(self, ticket, self.work)

        def work(self, run):
            script = run.ticket.script
            _act(run, script[min(len(world.journal.stories[run.id].runs), len(script)) - 1])
            return run.ticket.result

    class Urgent(Plain, queue="high", timeout=8): ...

    class Once(Plain, max_attempts=1): ...

    class Payment(Plain, on_crash="bury", timeout=8): ...


CORE = Feature(
    kinds=(Plain, Urgent, Once, Payment),
    variants={Urgent: [{}, {"queue": "low"}, {"name": "Pressing", "aliases": "Urgent"}, REMOVED]},
    constants={"erelong.engine.enqueue.submit.WINDOW": (30,)},  # small lists have several windows
)


def observed(job, ticket, work):
    """Call `work(run)`, and write the run in the journal."""
    kernel, journal, seen = world.kernel, world.journal, erelong.current_job()
    story = journal.stories[seen.id]
    claim = next(claim for claim in reversed(story.claims) if claim.process is kernel.process)
    run = claim.run = Run(seen.id, job, ticket, kernel.process, claim, seen, kernel.now)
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


def take_time(longest):
    world.kernel.work(world.kernel.between(longest // 100, longest))
    if world.weather.strikes("crash in a job"):
        world.kernel.kill(world.kernel.process, "crash")


def _act(run, action):
    kernel = world.kernel
    take_time(kernel.random.choice((10_000, 3 * SECOND)))
    wait = kernel.between(1, kernel.random.choice((60, 60, 3600, DAY // SECOND)))
    if action in ("crash", "hang") and world.weather.calm:
        action = "fail"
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
