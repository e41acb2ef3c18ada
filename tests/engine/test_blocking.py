"""Every blocked job is explained, and one that is due counts as lag."""

import pytest

from erelong import Job, Limit, Rate, enqueue_all
from erelong.admin import queries
from erelong.engine import actions, blocking, telemetry
from erelong.util import clock


class Export(Job, concurrency=Limit(1)):
    def perform(self): ...


class Geocode(Job, rate_limit=Rate(1, per=3600)):
    def perform(self): ...


def test_a_job_behind_a_limit_counts_as_lag(fleet, monkeypatch):
    ages = []
    monkeypatch.setattr(telemetry, "oldest_due", ages.append)
    monkeypatch.setattr(Export, "perform", lambda _: fleet.work(800))
    handles = fleet.call(lambda: enqueue_all([Export(), Export()]))
    fleet.run(600)
    fleet.sweep()
    assert ages[-1] >= 600 * clock.SECOND
    reasons = {blocking.reason(queries.find(handle.id)) for handle in handles}
    assert reasons == {"", "waits for a concurrency slot"}


def test_a_block_cannot_be_cut_short_but_can_be_cancelled(jobs):
    _, booked = enqueue_all([Geocode(), Geocode()])
    jobs.perform_enqueued(within=0)
    with pytest.raises(actions.WrongState, match="rate limit"):
        actions.run_now(queries.find(booked.id))
    assert booked.cancel()
    assert blocking.reason(queries.find(booked.id)) == ""
