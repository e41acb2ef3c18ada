"""Every death is counted once, and told of."""

import re
from collections import Counter
from itertools import pairwise

from erelong.engine.recovery import alerts as alerting
from simulation.feature import Feature
from simulation.promises import deaths


def alerts(world):
    counted = Counter()
    for history in world.journal.causes.values():
        born, marks = history[0][0], set()
        for (_, old), (at, new) in pairwise([(0, None), *history, (world.kernel.now, None)]):
            if new and not old:
                born, marks = at, set()
            if new and new.deaths > (old.deaths if old else 0):
                mark = new.latest.id, new.latest.at
                counted[mark] += 1
                if mark in marks:
                    yield f"{new.latest.id}'s death was counted twice"
                marks.add(mark)
            if old and not new and _told(world, old, born) != old.deaths:
                yield f"no alert told of all {old.deaths} {old.job} jobs that died of {old.error}"
    for job_id, story in world.journal.stories.items():
        for _, death in deaths(story):
            if death.reported and not counted[job_id, death.finished_at]:
                yield f"{job_id}'s death was never counted"


def _told(world, cause, since):
    """The highest count of this cause's deaths that an alert has given."""
    told = 0
    for at, text in world.journal.alerts:
        if at >= since and f"\nJob: {cause.job}\n" in text and f"\nError: {cause.error}:" in text:
            total, more = re.search(r"\((\d+) in all\)", text), re.search(r"(\d+) more ", text)
            told = max(told, int(total[1]) if total else 1 + int(more[1] if more else 0))
            if told == cause.deaths:
                break
    return told


def count_no_deaths(patch):
    patch.setattr(alerting, "count", lambda _: None)


FEATURE = Feature(checks=(alerts,), breakages={count_no_deaths: "alerts"})
