"""Once faults stop, every job ends in a time that its limits explain."""

from collections import defaultdict
from itertools import pairwise

from erelong.model.states import State
from erelong.util.clock import DAY, HOUR, MINUTE, SECOND

_SLACK = 2 * MINUTE  # before each attempt, for messages, whole seconds and clocks that differ
_AFTER_A_DEPLOY = HOUR  # in which the sweeper must have freed the jobs that wait on an old rule
_TO_FIND_A_LOST_JOB = 30 * MINUTE


def liveness(world):
    """A job that is due may wait for its queue, for a feature, or for recovery from a fault."""
    common = [
        (0, world.weather.recovered_at),
        *((one.began, one.ended + _AFTER_A_DEPLOY) for one in world.deploys.history),
        *world.journal.backlogs,
    ]
    busy = defaultdict(list)
    for story in world.journal.stories.values():
        for claim in story.claims:
            busy[claim.record.queue].append(claim.span)
    for ticket in world.journal.tickets:
        for job_id in dict.fromkeys(job_id for job_id, *_ in ticket.accepted):
            story = world.journal.stories[job_id]
            # A timer may be lost during the faults, and be missed only when it is due, long after.
            early = (record for at, record in story.records if at < world.weather.recovered_at)
            lost = [(record.due_at, record.due_at + _TO_FIND_A_LOST_JOB) for record in early]
            for waits in _waits(story, world.kernel.now + DAY):
                if _uncovered(waits, common) <= _SLACK:
                    continue
                explained = [s for f in world.features for s in f.explains(world, ticket, story)]
                idle = _uncovered(waits, [*common, *lost, *busy[story.last.queue], *explained])
                if idle > _SLACK:
                    yield f"{job_id} waited {idle // SECOND:,} s for which nothing accounts"


def _waits(story, end):
    """Before each attempt, the spans in which the job was blocked or overdue."""
    spans = []
    for (at, record), (until, _) in pairwise([*story.records, (end, None)]):
        since = at if record.blocked else max(at, record.due_at)
        if record.state is State.RUNNING and spans:
            yield spans
            spans = []
        if since < until and not record.finished_at:
            spans.append((since, until))
    yield spans


def _uncovered(spans, covers):
    total, covers = 0, sorted(covers)
    for since, until in spans:
        reached = since
        for first, last in covers:
            if first < until and last > reached:
                total, reached = total + max(first - reached, 0), last
        total += max(until - reached, 0)
    return total
