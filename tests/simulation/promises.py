"""The promises, as checks on an episode's journal. Each yields a sentence for every breach."""

from itertools import pairwise

from erelong.features.workflows.links import is_held
from erelong.model.states import State
from erelong.util.clock import SECOND
from simulation.producers import SECRET

_STOPPED = (State.CANCELLED, State.DISCARDED)
_LOST_ATTEMPT = ("crash", "deadline")


def lost(world):
    stories = world.journal.stories
    for ticket in world.journal.tickets:
        before = [stories[one.accepted[0][0]].last for one in ticket.after if one.accepted]
        states = {record.state for record in before if record}
        for job_id in dict.fromkeys(job_id for job_id, *_ in ticket.accepted):
            record, ends = stories[job_id].last, {run.end for run in stories[job_id].runs}
            if record is None or not record.job:
                yield f"{job_id} was accepted, and has no record"
            elif not {
                State.SUCCEEDED: "done" in ends,
                State.DISCARDED: "discard" in ends or ticket.unloadable,
                State.CANCELLED: ticket.may_cancel or states.intersection(_STOPPED),
                State.DEAD: record.reported,
                State.SCHEDULED: is_held(record) and State.DEAD in states,
            }.get(record.state):
                yield f"{job_id} was accepted, and ended {record.state} for no reason"


def early(world):
    """By the clock of the process that ran the job."""
    for job_id, story in world.journal.stories.items():
        for run in story.runs[:1]:
            if run.ticket.accepted and run.began + run.process.skew < run.ticket.due:
                yield f"{job_id} ran before it was due"
        for run, following in _successive(story):
            due = run.ended + run.process.skew + run.wait
            waits = _settled(run) or (run.end == "stopped" and _stopped_in_time(run))
            if waits and run.wait and following.began + following.process.skew < due:
                yield f"{job_id} ran again before its wait was over"


def overlapping(world):
    for run in world.journal.runs:
        if any(other.id == run.id for other in run.beside):
            yield f"{run.id} ran beside itself"


def unstopped(world):
    """A timeout stops a job that can be stopped, and then its lease does not hold up the retry."""
    for run in world.journal.runs:
        if run.stoppable and _timed_out(run.claim) and not _stopped_in_time(run):
            yield f"{run.id} could be stopped, but kept its lease"
        if _stopped_in_time(run) and not run.ended:
            yield f"{run.id} gave up its lease while it was running"


def repeated(world):
    for ticket in world.journal.tickets:
        job_ids = {run.id for run in ticket.runs} | {job_id for job_id, *_ in ticket.accepted}
        if len(job_ids) > 1 and ticket.one_job:
            yield f"one job had the ids {sorted(job_ids)}"
    for job_id, story in world.journal.stories.items():
        for run, _ in _successive(story):
            if _settled(run):
                if run.end not in ("fail", "snooze"):
                    yield f"{job_id} ran again after its outcome, {run.end}, was stored"
            elif run.job._spec.bury_on_crash:
                yield f"{job_id} ran again, though its outcome was unknown"
            elif not (_timed_out(run.claim) or run.process.ending in _LOST_ATTEMPT):
                yield f"{job_id} ran again with no crash or timeout"


def attempts(world):
    for job_id, story in world.journal.stories.items():
        used, life = 0, ()
        for claim in story.claims:
            record, outcome = claim.record, claim.outcome
            if record.redriven_at != life:
                used, life = 0, record.redriven_at
            number = claim.run.seen.attempt if claim.run else record.attempts
            if number != used + 1 or number > record.max_attempts:
                yield f"{job_id} had attempt {number} after using {used}"
            if outcome:
                charged, used = outcome.attempts > used, outcome.attempts
                if problem := _unfair(world, claim, charged):
                    yield f"{job_id}, in attempt {number}, {problem}"
        for _, death in deaths(story):
            error = death.errors[-1]
            spent = death.attempts >= death.max_attempts > 0
            fair = error.type in ("Fail", "Undeliverable") or _lacked_class(story, death)
            if not (spent or error.outcome_unknown or fair):
                yield f"{job_id} died of {error.type} with attempts left"


def stalled(world):
    """With nothing lost and nobody crashing, no job has to wait for the sweeper."""
    calm = world.weather.mild and not any(run.process.ending for run in world.journal.runs)
    # A job that is passed on to the back of a backlog is overtaken by the sweeper's marker.
    calm = calm and not world.journal.backlogs
    for job_id, story in world.journal.stories.items():
        if calm and any(record.sweeps for _, record in story.records):
            yield f"{job_id} was left for the sweeper"


def cancel(world):
    for run in world.journal.runs:
        if run.ticket.called_off:
            yield f"{run.id} ran, though its batch was cancelled"
    for job_id, story in world.journal.stories.items():
        for at, stopped in story.cancels:
            if stopped and any(run.began > at for run in story.runs):
                yield f"{job_id} ran after cancel() returned True"
            if not any(deaths(story)) and any(claim.at > at for claim in story.claims):
                yield f"{job_id} was tried after it was cancelled"


def leaked(world):
    for text in (world.logs.getvalue(), *(text for _, text in world.journal.alerts)):
        if SECRET in text:
            yield f"an argument was shown: {text[max(text.index(SECRET) - 200, 0) :][:300]}"


def littered(world):
    """In the end only dead jobs, and the jobs that they hold, have anything stored."""
    left = {job_id: story.last for job_id, story in world.journal.stories.items() if story.last}
    left = {job_id: record for job_id, record in left.items() if not record.expires_at()}
    shelves = {f"steps:{record.id}:{record.enqueued_at}" for record in left.values()}
    rows = [key for key in world.dynamodb.stored_keys() if key[0] in shelves]
    blobs = {record.blob for record in left.values()} | {i.removeprefix("blob#") for _, i in rows}
    for key in sorted(world.s3.objects.keys() - blobs):
        yield f"the object {key} has outlasted its job"
    folders = {f"objects:{key.rsplit('/', 2)[0]}/" for key in blobs}
    rows += [key for key in world.dynamodb.stored_keys() if key[0] in folders]
    for partition, item in sorted(set(world.dynamodb.stored_keys()) - set(rows)):
        prefix = partition.partition(":")[0]
        if not (partition in left or item in left or prefix in ("batch", "cron", "sweeper")):
            yield f"the row {partition} {item} has outlasted its job"


def deaths(story):
    """When each happened, and the record as that death left it."""
    found = {}
    for at, record in story.records:
        if record.state is State.DEAD:
            found[record.redriven_at] = found.get(record.redriven_at, (at,))[0], record
    return found.values()


def _lacked_class(story, death):
    """Whether the process that buried the job had no class for it."""
    written = zip(story.records, story.writers, strict=True)
    burier = next(writer for (_, r), writer in written if r.finished_at == death.finished_at)
    return death.errors[-1].type == "UnknownJob" and death.job not in burier.release.specs


def _successive(story):
    """Each run with the next, unless a redrive came between them."""
    for run, following in pairwise(story.runs):
        if run.claim.record.redriven_at == following.claim.record.redriven_at:
            yield run, following


def _timed_out(claim):
    added = claim.outcome and claim.outcome.errors[len(claim.record.errors) :]
    return bool(added) and added[-1].type == "JobTimeout"


def _stopped_in_time(run):
    return _timed_out(run.claim) and not run.claim.outcome.lease_until


def _settled(run):
    return run.claim.stored and not _timed_out(run.claim)


def _unloadable(record):
    return bool(record.errors) and record.errors[-1].type == "RecordNotFound"


def _unfair(world, claim, charged):
    run = claim.run
    if claim.outcome.erased:  # its errors, which would say how it ended, are gone
        return ""
    if _timed_out(claim):
        slow = run.slow if run else claim.record.attached  # it was reading its saved steps
        return "" if slow else "was started without time to finish"
    if claim.stored and not run and _unloadable(claim.outcome):
        return ""
    if claim.stored:
        return "" if charged == bool(run and run.end != "snooze") else "was miscounted"
    if not charged or claim.outcome.errors[-1].type == "Undeliverable":
        return ""
    if not run and claim.process.gave_up_at - claim.process.began > 20 * SECOND:
        return ""  # an outage hid its claim's answer for as long as the invocation could wait
    if claim.process.ending not in _LOST_ATTEMPT:
        return "was charged for a crash that never happened"
    mates = (r for r in world.journal.runs if r.process is claim.process and r is not run)
    return "was charged for a crash that it shared" if any(not r.ended for r in mates) else ""


CHECKS = (
    lost,
    early,
    overlapping,
    unstopped,
    repeated,
    attempts,
    stalled,
    cancel,
    leaked,
    littered,
)
