"""Enqueueing when a Django transaction commits."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Unpack

from django.db import transaction

from erelong import commits
from erelong.commits import Pending
from erelong.engine.enqueue.options import Options
from erelong.enqueueing import EnqueueError
from erelong.handle import Handle
from erelong.job import Job


def enqueue_on_commit(job: Job, *, using: str | None = None, **options: Unpack[Options]) -> Handle:
    """Check the job now, and enqueue it if the transaction commits: at once, if there is none."""
    return enqueue_all_on_commit([job.set(**options)], using=using)[0]


def enqueue_all_on_commit(jobs: Iterable[Job], *, using: str | None = None) -> list[Handle]:
    """`enqueue_on_commit` for many jobs, which are sent together."""
    prepared = commits.prepare(jobs)
    connection: Any = transaction.get_connection(using)
    if connection.in_atomic_block:
        report = _Report(connection.run_on_commit)
        connection.on_commit(partial(report.send, prepared))
        # Outside every savepoint, so that the transaction's last report is sure to be called.
        connection.run_on_commit.append((set(), report, False))
    else:
        connection.on_commit(partial(commits.send, prepared))
    return commits.handles(prepared)


class _Report:
    """Raises once all of a transaction's jobs were tried: Django calls nothing after an error."""

    def __init__(self, callbacks: Sequence[tuple[Any, ...]]) -> None:
        self._is_last = True
        self._accepted: list[Handle] = []
        self._rejected: list[Job] = []
        self._errors: list[Exception] = []
        for _, earlier, _ in reversed(callbacks):
            if isinstance(earlier, _Report):
                vars(self).update(vars(earlier))
                earlier._is_last = False
                break

    def send(self, prepared: Sequence[Pending]) -> None:
        try:
            commits.send(prepared)
            self._accepted += commits.handles(prepared)
        except EnqueueError as error:
            self._accepted += error.accepted
            self._rejected += error.rejected
            self._errors.append(error)
        except Exception as error:  # from an `around_enqueue` hook
            self._rejected += [pending.draft.job for pending in prepared]
            self._errors.append(error)

    def __call__(self) -> None:
        if self._is_last and self._errors:
            cause = self._errors[0].__cause__ or self._errors[0]
            message = f"The transaction committed, but not all its jobs were enqueued. {cause}"
            raise EnqueueError(message, self._accepted, self._rejected) from cause
