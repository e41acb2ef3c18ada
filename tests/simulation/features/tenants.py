"""A tenant's jobs are sent in its own message group."""

from simulation.feature import Feature
from simulation.jobs import Plain


class Tenanted(Plain, tenant="key", queue="low"): ...


def tenant(world):
    for job_id, story in world.journal.stories.items():
        for run in story.runs[:1]:
            named = run.ticket.kind is Tenanted and not story.last.foreign
            if story.groups - {run.ticket.arguments["key"] if named else ""}:
                yield f"{job_id} was sent in the groups {sorted(story.groups)}"


FEATURE = Feature(kinds=(Tenanted,), checks=(tenant,))
