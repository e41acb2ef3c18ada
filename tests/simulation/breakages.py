"""Deliberate faults in the engine, each with the check that must notice it."""

from erelong.aws import table
from erelong.engine import objects, releasing
from erelong.engine.recovery import sweeper
from erelong.engine.run import attempt, consume
from erelong.execution import judge
from erelong.handlers import invocation
from erelong.model import record
from erelong.store import backend
from erelong.util import clock
from simulation.kernel import Interrupter


def claim_without_a_condition(patch):
    put = table.DynamoTable.put

    def careless(self, row, expected):
        if row.shard.startswith("running"):
            return self._call("put_item", Item=table.to_item(row))
        return put(self, row, expected)

    patch.setattr(table.DynamoTable, "put", careless)


def acknowledge_before_sending(patch):
    deliver = consume.deliver

    def hasty(delivery, *others, **options):
        consume.guarded(delivery, lambda: backend.current().queues.delete([delivery]))
        return deliver(delivery, *others, **options)

    patch.setattr(consume, "deliver", hasty)


def ignore_the_due_time(patch):
    patch.setattr(record.Record, "due_at", property(lambda self: self.lease_until))


def end_leases_early(patch):
    patch.setattr(invocation.Invocation, "lease", lambda _: clock.now() + clock.SECOND)


def never_interrupt(patch):
    patch.setattr(Interrupter, "interrupt", lambda *_, **__: None)


def never_sweep(patch):
    patch.setattr(sweeper, "_wake_lost", lambda _: None)


def release_windows_empty(patch):
    patch.setattr(releasing, "_send_page", lambda progress: progress.but(done=True))


def charge_batch_mates(patch):
    recover = attempt.recover
    patch.setattr(attempt, "recover", lambda crashed: recover(crashed.but(alone=True)))


def show_arguments(patch):
    describe = judge.describe
    patch.setattr(judge, "describe", lambda job, *_, **__: describe(None, OSError(job)))


def keep_arguments_of_no_job(patch):
    patch.setattr(objects, "_review", lambda _: 0)


BREAKAGES = {
    claim_without_a_condition: "repeated",
    acknowledge_before_sending: "handover",
    ignore_the_due_time: "early",
    end_leases_early: "overlapping",
    never_interrupt: "unstopped",
    never_sweep: "lost",
    release_windows_empty: "stalled",
    charge_batch_mates: "attempts",
    show_arguments: "leaked",
    keep_arguments_of_no_job: "littered",
}
