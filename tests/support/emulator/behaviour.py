"""What every deployed stack must do. A test class inherits these, and provides `deployed`."""

from emulator.stacks import enqueue, reaches
from erelong.admin import producer


def most_at_once(spans):
    return max(sum(began <= moment < ended for began, ended, _ in spans) for moment, *_ in spans)


def on_each_queue(job, count, **data):
    """Each queue has invocations of its own, so these jobs are in several processes."""
    jobs = [
        {"job": job, "data": data, "queue": queue}
        for queue in ("high", "default", "low")
        for _ in range(count)
    ]
    return [reaches(one["id"]).result for one in producer.enqueue_all(jobs, job)]


class Behaviour:
    def test_doctor_finds_nothing_broken(self, deployed):
        checks = deployed.checks("doctor")
        assert [name for name, one in checks.items() if one["status"] != "ok"] in ([], ["alerts"])
        assert "allow for 800 database connections" in checks["concurrency"]["detail"]

    def test_smoke_passes(self, deployed):
        assert [one["status"] for one in deployed.checks("smoke").values()] == ["ok"] * 6

    def test_a_limit_holds_across_parallel_invocations(self, deployed, tmp_path):
        on_each_queue("MeetsTwoOthers", 1, folder=str(tmp_path))  # invocations do run in parallel
        limited = on_each_queue("Limited", 6, seconds=0.3)
        assert most_at_once(limited) == 2
        assert len({pid for *_, pid in limited}) > 1

    def test_a_killed_process_and_a_timeout_are_each_retried(self, deployed):
        jobs = {"JobCrashed": enqueue("KilledOnce", "high"), "JobTimeout": enqueue("HangsOnce")}
        for error, job_id in jobs.items():
            status = reaches(job_id, seconds=240)
            assert (status.attempts, [one.type for one in status.errors]) == (2, [error])
