"""Results and kept arguments are in S3 for as long as their record lasts, and no longer."""

from erelong.engine import objects
from erelong.model import bounds
from erelong.model.record import Record
from simulation.feature import Feature


def start(world):
    def stored(_, record):
        # The job's own write must find the object there. Deleting or erasing removes it.
        blob = record.result_blob
        if blob and not (record.deleted or record.erased) and blob not in world.s3.objects:
            world.journal.violation("large_results", f"{record.id} has lost its result")

    world.journal.on_record.append(stored)


def large_results(world):
    records = (story.last for story in world.journal.stories.values() if story.last)
    jobs = {key: r for r in records for key in (r.result_blob, r.keeps_blob and r.blob)}
    for at, key in world.s3.deletions:
        if (job := jobs.get(key)) and not job.deleted and at < job.expires_at() - world.skew:
            yield f"{job.id} lost {key} before its record expired"


def keep_results_for_ever(patch):
    patch.setattr(objects, "_review", lambda _: 0)


def take_results_for_orphans(patch):
    patch.setattr(Record, "needed_objects", property(lambda record: [record.blob]))


FEATURE = Feature(
    # At 10 bytes, the results of all but the first ten tickets are large.
    constants={
        "erelong.model.bounds.CHEAP_RESULT_BYTES": (10, *[bounds.CHEAP_RESULT_BYTES] * 4),
        "erelong.model.bounds.CHEAP_ARGUMENT_BYTES": (10, *[bounds.CHEAP_ARGUMENT_BYTES] * 3),
        "erelong.engine.objects._PAGE": (3, 500),
    },
    start=start,
    checks=(large_results,),
    breakages={keep_results_for_ever: "littered", take_results_for_orphans: "large_results"},
)
