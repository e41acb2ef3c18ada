"""Rate limits: slow, split between windows, beside a concurrency limit, and changed by deploys."""

import json

from erelong import Limit, Rate
from erelong.features.rate_limit import feature, window
from erelong.util import clock
from simulation.feature import Feature
from simulation.features.concurrency import by_plan, count_for
from simulation.jobs import Once, Plain


class Paced(Plain, rate_limit=Rate(3, per=40)): ...


class Slow(Plain, rate_limit=Rate(2, per=1200)): ...


class Fast(Plain, rate_limit=Rate(7, per=2)): ...


class Narrow(Once, concurrency=Limit(1), rate_limit=Rate(5, per=20)): ...


class Metered(Plain, rate_limit=Rate(by_plan, per=30, key="key")): ...


_KINDS = (Paced, Slow, Fast, Narrow, Metered)


def backlog(producers, at):
    producers.backlog(at, [producers.random.choice((*_KINDS, Slow, Slow))])


def rate(world):
    """A start is counted between the beginning of its process and the beginning of its run."""
    for kind in _KINDS:
        runs = [run for run in world.journal.runs if run.ticket.kind is kind]
        for first in runs:
            if limit := first.job._spec.rate_limit:
                opens = first.process.began
                closes = opens + clock.span(limit.per) - world.skew
                inside = [r for r in runs if opens <= r.process.began and r.began < closes]
                rivals = [r.id for r in inside if _key(limit, r) == _key(limit, first)]
                specs = {release.spec(kind) for release in world.deploys.live(opens, closes)}
                if len(rivals) > count_for(limit, first.job) and len(specs) == 1:
                    yield f"{rivals} started in one period"


def turns(world, ticket, story):
    """Each start, and each booked time even if it goes unused, explains one period."""
    if ticket.kind not in _KINDS:
        return
    for at, record in story.records:
        # A class that is gone may be one that only workers have, so its jobs keep their bookings.
        live = world.deploys.live(at, record.available_at) if record.waits_for else ()
        if any(record.job not in release.specs for release in live):
            yield at, record.available_at
    starts = [run.began for run in world.journal.runs if run.ticket.kind is ticket.kind]
    windows = [json.loads(body) for *_, body in world.journal.documents["rate"] if body]
    periods = {_period(release, ticket.kind) for release in world.deploys.live(0, world.kernel.now)}
    booked, horizons = [], {}
    for one in (w for w in windows if w["per"] in periods):  # one write can make several bookings
        horizon, spacing = one.get("horizon", 0), one["per"] // one["count"]
        booked += [*range(horizons.get(one["name"]) or horizon, horizon, spacing), horizon]
        horizons[one["name"]] = horizon
    for at in (*starts, *booked):
        period = max(_period(release, ticket.kind) for release in world.deploys.live(at, at))
        yield at - period, at + period


def _period(release, kind):
    limit = release.spec(kind).rate_limit
    return clock.span(limit.per) if limit else 0


def _key(limit, run):
    return limit.key and getattr(run.job, limit.key)


def forget_starts(patch):
    patch.setattr(window.Window, "started", lambda self, now: self)


def keep_old_bookings(patch):
    patch.setattr(feature.RateLimit, "recheck", lambda *_: None)


FEATURE = Feature(
    kinds=(Paced, Fast, Narrow, Metered),
    ways=(backlog,),
    variants={
        Paced: [{"rate_limit": Rate(1, per=40)}, {"rate_limit": Rate(3, per=40, key="key")}],
        Slow: [
            {"rate_limit": Rate(20, per=10)},
            {"rate_limit": None},
            {"name": "Leisurely", "aliases": "Slow"},
        ],
        Fast: [{"rate_limit": Rate(2, per=2)}, {"rate_limit": Rate(11, per=2)}],
        Metered: [
            {"rate_limit": Rate(2, per=30, key="key")},
            {"rate_limit": Rate(lambda job: 4 - by_plan(job), per=30, key="key")},
        ],
        Narrow: [{"concurrency": None}, {"rate_limit": None}],
    },
    # `Fast` is then split between three windows, as a rate of hundreds a second is.
    constants={
        "erelong.features.rate_limit.turns._STARTS_A_SECOND": (1,),
        "erelong.features.rate_limit.turns._LEAST_SHARE": (2,),
    },
    checks=(rate,),
    explains=turns,
    breakages={forget_starts: "rate", keep_old_bookings: "liveness"},
)
