"""A job with steps and a cursor never repeats what it has saved."""

import erelong
from erelong.engine.run import attempt
from erelong.model.directives import OutOfTime
from erelong.util.clock import SECOND
from simulation import jobs
from simulation.feature import Feature
from simulation.jobs import Plain


class Resumable(Plain, timeout=8):
    def work(self, run):
        run.slow = True
        saved = jobs.world.state.setdefault(("saved", run.id), set())

        def do(part):
            if part in saved:
                jobs.world.journal.violation("resumable", f"{run.id} did {part} again")
            jobs.take_time(2 * SECOND)
            return part

        for part in "ab":
            saved.add(erelong.step(part, lambda part=part: do(part)))
        cursor = erelong.Cursor("rows", 0)
        for row in range(cursor.value, 6):
            do(row)
            try:
                cursor.save(row + 1)
            except OutOfTime:
                saved.update(range(cursor.value))
                raise
            saved.add(row)
        return super().work(run)


def take_a_stuck_job_for_stopped(patch):
    """It shows only where long jobs keep a process alive after one of them has timed out."""
    patch.setattr(attempt.Claim, "overran", property(lambda _: False, lambda *_: None), False)


FEATURE = Feature(kinds=(Resumable,), breakages={take_a_stuck_job_for_stopped: "overlapping"})
