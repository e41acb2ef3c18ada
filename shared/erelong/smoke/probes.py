"""The probe jobs. `import erelong` registers them, so every consumer has them."""

from erelong.execution.current import current_job
from erelong.handle import find
from erelong.job import Job


class Probe(Job, name="erelong.Probe", max_attempts=2, alert=False):
    def perform(self) -> None:
        """Do nothing. The check is only that the job runs."""


class DyingProbe(Job, name="erelong.DyingProbe", max_attempts=1):
    """Dies, and succeeds once it is redriven."""

    def perform(self) -> None:
        job_id = current_job().id
        if not find(job_id).status().errors:
            # A unique error type makes the alert go out at once, and not later in a digest.
            error = type(f"SmokeTest{job_id[:8]}", (Exception,), {})
            raise error("`erelong smoke` raised this on purpose. There is nothing to do.")
