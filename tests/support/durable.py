"""One-off durable jobs for tests."""

from erelong import Job


def job_of(perform, **options):
    return type(
        "Durable", (Job,), {"perform": perform, "__module__": perform.__module__}, **options
    )()


def ended(jobs, perform, **options):
    handle = job_of(perform, **options).enqueue()
    jobs.perform_enqueued(allow_dead=True)
    return handle.status()
