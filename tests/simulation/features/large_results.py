"""A large result is in S3 for as long as its job's record lasts, and no longer."""

from erelong.engine import results
from erelong.model import bounds
from simulation.feature import Feature


def start(world):
    def stored(_, record):
        # The job's own write must find the object there. A tombstone's clean-up removes it.
        blob = record.result_blob
        if blob and not record.deleted and blob not in world.s3.objects:
            world.journal.violation("large_results", f"{record.id} has lost its result")

    world.journal.on_record.append(stored)


def large_results(world):
    jobs = {
        story.last.result_blob: story.last for story in world.journal.stories.values() if story.last
    }
    for at, key in world.s3.deletions:
        if (job := jobs.get(key)) and not job.deleted and at < job.expires_at() - world.skew:
            yield f"{job.id} lost its result before its record expired"


def keep_results_for_ever(patch):
    patch.delattr(results.LargeResult, "discard")


def take_results_for_orphans(patch):
    patch.setattr(results.LargeResult, "is_part_of", lambda *_: False)


FEATURE = Feature(
    # At 10 bytes, the results of all but the first ten tickets are large.
    constants={"erelong.model.bounds.INLINE_RESULT_BYTES": (10, *[bounds.INLINE_RESULT_BYTES] * 4)},
    start=start,
    checks=(large_results,),
    breakages={keep_results_for_ever: "littered", take_results_for_orphans: "large_results"},
)
