"""Bursts and streams of debounced enqueues, from producers that race with the runs."""

from erelong.engine.enqueue import replacing
from erelong.execution.ordering import Debounce
from erelong.features.debounce import key
from erelong.model.states import State
from erelong.util.clock import MINUTE, SECOND
from simulation.feature import Feature
from simulation.features.order import occupied
from simulation.jobs import Plain


class Debounced(Plain, debounce=Debounce(2, key="key", max_wait=10), timeout=8): ...


def burst(producers, at):
    tickets = [producers.ticket(Debounced) for _ in range(producers.random.randint(2, 15))]
    for ticket in tickets:
        _share_a_job(ticket)
    longest = producers.random.choice((SECOND, 5 * SECOND, MINUTE))

    def enqueue():
        for ticket in tickets:
            producers.submit([ticket])
            producers.kernel.block(producers.kernel.between(1000, longest))

    producers.start(at, enqueue)


def during_a_run(producers, at):
    """The last enqueue of a key comes while its job runs, so no later one can make up for it."""
    first, last = (producers.ticket(Debounced, ["succeed"]) for _ in range(2))
    for ticket in (first, last):
        _share_a_job(ticket)
        ticket.arguments["key"] = f"only {first.arguments['number']}"

    def enqueue():
        producers.submit([first])
        for _ in range(100):
            if first.runs:
                break
            producers.kernel.block(SECOND // 10)
        producers.submit([last])

    producers.start(at, enqueue)


def _share_a_job(ticket):
    ticket.options.pop("delay", None)
    ticket.options.pop("tags", None)
    # Tickets share a job, so an operator may cancel it on another's account.
    ticket.one_job, ticket.may_cancel = False, True
    ticket.due = 0  # the job that takes it may be due already, by any clock


def fresh(world):
    """An enqueue is followed by a run with its arguments, or with some that are no older."""
    tickets = [ticket for ticket in world.journal.tickets if ticket.kind is Debounced]
    runs = [run for ticket in tickets for run in ticket.runs]
    for ticket in tickets:
        for job_id, began, _ in ticket.accepted:
            story = world.journal.stories[job_id]
            # A job can die without starting, and is then alerted.
            excused = story.last.state is State.CANCELLED or any(
                record.state is State.DEAD and at > began for at, record in story.records
            )
            followed = any(
                run.began > began and _key(run.ticket) == _key(ticket) and _no_older(run, began)
                for run in runs
            )
            if not (followed or excused):
                yield f"no run with fresh arguments followed an enqueue of {job_id}"


def apart(world):
    if all(one.release.classes[Debounced] is Debounced for one in world.deploys.history):
        for run in world.journal.runs:
            for other in run.beside if run.ticket.kind is Debounced else ():
                if other.ticket.kind is Debounced and _key(other.ticket) == _key(run.ticket):
                    yield f"{run.id} ran beside {other.id}"


def waits_behind(world, ticket, story):
    return occupied(world, story, ["Debounced"]) if ticket.kind is Debounced else ()


def _key(ticket):
    return ticket.arguments["key"]


def _no_older(run, began):
    return all(returned >= began for _, _, returned in run.ticket.accepted)


def keep_the_first_arguments(patch):
    patch.setattr(replacing, "_REPLACED", ())


def replace_a_running_jobs_arguments(patch):
    is_open = key._is_open
    patch.setattr(key, "_is_open", lambda record: record.state is State.RUNNING or is_open(record))


FEATURE = Feature(
    ways=(burst, during_a_run),
    variants={Debounced: [{}, {}, {"debounce": None}]},
    checks=(fresh, apart),
    explains=waits_behind,
    breakages={keep_the_first_arguments: "fresh", replace_a_running_jobs_arguments: "fresh"},
)
