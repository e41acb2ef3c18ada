"""A short run of the fault simulation, and proof that it notices when the core is broken."""

from collections import Counter

import pytest

from erelong.aws import table
from erelong.engine.recovery import alerts, sweeper
from erelong.engine.run import attempt, consume
from erelong.execution import judge
from erelong.features.concurrency import holder
from erelong.features.rate_limit import window
from erelong.handlers import invocation
from erelong.model import record
from erelong.store import backend
from erelong.util import clock
from simulation import __main__ as soak
from simulation import episode, weather
from simulation.kernel import Interrupter, Kernel, Process


def test_every_promise_holds_under_every_fault():
    jobs, faults = 0, Counter()
    for seed in range(60):
        result = episode.run(seed)
        assert result.violations == [], f"See: python -m simulation --replay {seed}"
        jobs, faults = jobs + result.jobs, faults + result.faults
        if jobs > 800 and faults.keys() >= weather.FAULTS.keys():
            return
    pytest.fail(f"{jobs} jobs, and no {weather.FAULTS.keys() - faults.keys()}")


def test_a_seed_repeats_exactly():
    first, second = [], []
    assert episode.run(2, first.append) == episode.run(2, second.append)
    assert first == second
    assert len(first) > 500


def test_a_crashed_process_runs_none_of_its_cleanup():
    kernel, reached = Kernel(0), []

    def work():
        try:
            kernel.spawn(lambda: (kernel.block(10), reached.append("other thread")))
            kernel.kill(kernel.process, "crash")
        finally:
            kernel.block(1)  # as every call to AWS begins
            reached.append("finally")

    thread = kernel.spawn(work, Process("doomed", 0, 0))
    assert kernel.run(100)
    kernel.close()
    assert thread.process.ending == "crash"
    assert reached == []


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


def take_a_stuck_job_for_stopped(patch):
    patch.setattr(attempt.Claim, "overran", property(lambda _: False, lambda *_: None), False)


def never_sweep(patch):
    patch.setattr(sweeper, "_wake_lost", lambda _: None)


def charge_batch_mates(patch):
    recover = attempt.recover
    patch.setattr(attempt, "recover", lambda crashed: recover(crashed.but(alone=True)))


def count_no_deaths(patch):
    patch.setattr(alerts, "count", lambda _: None)


def give_everyone_a_slot(patch):
    patch.setattr(holder.Holder, "acquire", lambda *_, **__: None)


def forget_starts(patch):
    patch.setattr(window.Window, "started", lambda self, now: self)


def show_arguments(patch):
    describe = judge.describe
    patch.setattr(judge, "describe", lambda job, *_, **__: describe(None, OSError(job)))


@pytest.mark.parametrize(
    ("mutate", "noticed"),
    [
        (claim_without_a_condition, "repeated"),
        (acknowledge_before_sending, "handover"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                (ignore_the_due_time, "early"),
                (end_leases_early, "overlapping"),
                (never_interrupt, "unstopped"),
                (take_a_stuck_job_for_stopped, "overlapping"),
                (never_sweep, "lost"),
                (charge_batch_mates, "attempts"),
                (count_no_deaths, "alerts"),
                (give_everyone_a_slot, "concurrency"),
                (forget_starts, "rate"),
                (show_arguments, "leaked"),
            ]
        ),
    ],
)
def test_a_broken_core_is_caught(mutate, noticed, monkeypatch):
    mutate(monkeypatch)
    assert any(noticed in dict(episode.run(seed).violations) for seed in range(60))


@pytest.mark.slow
def test_the_soak_fails_on_a_violation_and_names_its_seed(monkeypatch, capsys):
    assert soak.main(["--replay", "1"]) == 0
    assert "0 lost, 0 early, 0 overlapping, 0 repeated, 0 other" in capsys.readouterr().out
    count_no_deaths(monkeypatch)
    assert soak.main(["--replay", "1"]) == 1
    assert "--replay 1: alerts: " in capsys.readouterr().out
