"""People who cancel, redrive and delete, timed to race with what the jobs are doing."""

import contextlib

import erelong
from erelong.admin import queries
from erelong.engine import actions
from erelong.model.states import State
from erelong.util.clock import HOUR, SECOND
from simulation.producers import TAGS


class Operators:
    def __init__(self, world):
        self._world, self._kernel, self._journal = world, world.kernel, world.journal
        random = world.kernel.random
        self._cancels, self._redrives = random.choice((0, 0.01, 0.05)), random.choice((0, 0.3, 0.6))
        world.journal.on_record.append(self._react)
        if random.random() < 0.3:
            self._soon("cancel by tag", self._cancel_tagged, random.choice(TAGS))

    def _react(self, old, record):
        roll = self._kernel.random.random()
        if record.state is State.DEAD and not (old and old.state is State.DEAD):
            if len(record.redriven_at) < 2 and roll < self._redrives:
                self._soon("redrive", erelong.redrive, record.id)
                self._soon(
                    "redrive", self._redrive_all if roll < 0.1 else erelong.redrive, record.id
                )
            elif roll > 0.95:
                self._soon("delete", self._delete, record.id)
        elif roll < self._cancels and not record.finished_at:
            self._soon("cancel", self._cancel, record.id)

    def _soon(self, name, action, argument):
        def act():
            self._world.weather.injected[name] += 1
            self._kernel.note(name, argument)
            with contextlib.suppress(erelong.JobNotFound, actions.WrongState):
                action(argument)

        wait = self._kernel.between(1000, self._kernel.random.choice((SECOND, HOUR)))
        self._kernel.after(wait, self._world.start, "operator", act)

    def _tickets(self, job_id):
        """Operators act only on ids that an enqueue has returned."""
        return [t for t in self._journal.tickets if any(job_id == one[0] for one in t.accepted)]

    def _cancel(self, job_id):
        for ticket in self._tickets(job_id):
            ticket.may_cancel = True
            stopped = erelong.find(job_id).cancel()
            self._cancelled(job_id, stopped)

    def _cancel_tagged(self, tag):
        tickets = [t for t in self._journal.tickets if tag in t.options.get("tags", ())]
        for ticket in tickets:
            ticket.may_cancel = True
        known = [job_id for ticket in tickets for job_id, *_ in ticket.accepted]
        stopped = erelong.cancel_tagged(tag)
        for job_id in known:
            self._cancelled(job_id, job_id in stopped)

    def _cancelled(self, job_id, stopped):
        story = self._journal.stories[job_id]
        story.cancels.append((self._kernel.now, stopped))
        if stopped and any(run.live for run in story.runs):
            self._journal.violation("cancel", f"{job_id} was running when cancel() returned True")

    def _redrive_all(self, _):
        erelong.redrive(all=True)

    def _delete(self, job_id):
        for ticket in self._tickets(job_id):
            # Deleting a job frees its key, so a producer that is still trying would run it anew.
            if not ticket.options.get("idempotency_key") and len(ticket.accepted) == 1:
                ticket.may_cancel = True
                actions.delete(queries.find(job_id))
