"""A person's jobs are erased while they wait, run, fail and die, and nothing of them comes back."""

from dataclasses import dataclass, field

import erelong
from erelong import Job
from erelong.model import transitions
from erelong.util.clock import MINUTE, SECOND
from erelong.util.text import to_json
from simulation import jobs
from simulation.feature import Feature
from simulation.journal import Ticket

_SHARE = 0.2  # of episodes
_ENDINGS = ("returns", "returns", "raises", "raises", "dies")


@dataclass
class Person:
    name: str  # in its jobs' tag, arguments, steps, results and errors
    job_ids: list = field(default_factory=list)
    erased_at: int = 0


class Personal(Job, max_attempts=3, backoff=jobs.BACKOFF):
    person: str
    repeats: int
    ending: str

    def perform(self):
        def work(run):
            run.slow = True
            jobs.take_time(5 * SECOND)
            try:
                erelong.step("look up", lambda: self.person * self.repeats)
            except erelong.Fail:
                if jobs.world.journal.stories[run.id].last.erased:  # with what the step saved
                    run.end = "die"
                raise
            jobs.take_time(5 * SECOND)
            if self.ending == "returns":
                return self.person * self.repeats
            if self.ending == "dies":
                run.end = "die"
                raise erelong.Fail(self.person)
            run.end, run.wait = "fail", jobs.BACKOFF * SECOND
            raise jobs.Broken(self.person)

        return jobs.observed(self, Ticket(Personal, {}, []), work)


def start(world):
    kernel, random = world.kernel, world.kernel.random
    people = world.state["erasure"] = []

    def until_done(call):
        while True:
            try:
                return call()
            except (erelong.ServiceError, erelong.EnqueueError):
                kernel.block(10 * SECOND)

    def live_and_leave(person):
        for _ in range(random.randint(2, 8)):
            repeats, ending = random.choice((1, 400, 9000)), random.choice(_ENDINGS)
            job = Personal(person=person.name, repeats=repeats, ending=ending)
            job = job.set(tags=[person.name], delay=random.choice((0, 0, 20, 2000)))
            person.job_ids.append(until_done(job.enqueue).id)
        kernel.block(kernel.between(10_000, random.choice((10 * SECOND, MINUTE, 60 * MINUTE))))
        world.weather.injected["erase"] += 1
        until_done(lambda: erelong.erase(tag=person.name))
        person.erased_at = kernel.now
        kernel.note("erased", person.name)

    if world.focus == [FEATURE] or random.random() < _SHARE:
        people += [Person(f"person-{letter}") for letter in "abc"]
        for person in people:
            at = random.randrange(MINUTE)
            kernel.after(at, world.start, "producer", lambda one=person: live_and_leave(one))


def erased(world):
    """Once `erase` returns, no record holds the name or is claimed. At the end, no row holds it."""
    written = (row for rows in world.journal.documents.values() for row in rows)
    rows = {key: body for _, key, body in written}
    for person in (person for person in world.state["erasure"] if person.erased_at):
        for job_id in person.job_ids:
            story = world.journal.stories[job_id]
            then = [record for at, record in story.records if at <= person.erased_at][-1:]
            later = [record for at, record in story.records if at > person.erased_at]
            if any(person.name in to_json(record.stored()) for record in then + later):
                yield f"{job_id} held {person.name} after the erasure"
            if any(claim.at > person.erased_at for claim in story.claims):
                yield f"{job_id} was claimed after the erasure"
            if not story.last.deleted:
                yield f"{job_id} was erased, and ended {story.last.state}"
        for key, body in rows.items():
            if person.name in (body or ""):
                yield f"the row {key} still holds {person.name}"


def let_a_running_job_store_its_outcome(patch):
    settled = transitions.settled
    patch.setattr(transitions, "settled", lambda r, *a, **k: settled(r.but(erased=False), *a, **k))


FEATURE = Feature(
    start=start, checks=(erased,), breakages={let_a_running_job_store_its_outcome: "erased"}
)
