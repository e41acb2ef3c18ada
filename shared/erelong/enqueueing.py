"""`enqueue` and `enqueue_all`: what the caller is told when some jobs are accepted and some not."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from erelong.engine.enqueue import drafts, submit
from erelong.engine.enqueue.drafts import Draft
from erelong.handle import Handle
from erelong.model import bounds
from erelong.model.errors import ErelongError, InvalidJob, ServiceError
from erelong.store import backend

if TYPE_CHECKING:
    from erelong.job import Job

_WINDOW_BYTES = 32 * bounds.MIB


class EnqueueError(ErelongError):
    """Not every job was accepted. Enqueue `rejected` again, and each of them runs once."""

    def __init__(self, message: str, accepted: list[Handle], rejected: list[Any]) -> None:
        super().__init__(message, accepted, rejected)
        self.accepted, self.rejected = accepted, rejected

    def __str__(self) -> str:
        return str(self.args[0])


def enqueue(job: "Job") -> Handle:
    return enqueue_drafts([drafts.draft(job)])[0]


def enqueue_all(jobs: Iterable["Job"]) -> list[Handle]:
    """Handles, in order. A list is checked whole first; a generator is enqueued as it goes."""
    if not isinstance(jobs, Iterable):
        raise InvalidJob(
            f"enqueue_all takes a list or a generator of jobs, not a {type(jobs).__name__}."
        )
    if isinstance(jobs, Collection):
        return enqueue_drafts([_numbered(index, job) for index, job in enumerate(jobs)])
    return _enqueue_stream(iter(jobs))


async def aenqueue_all(jobs: Iterable["Job"]) -> list[Handle]:
    """`enqueue_all`, without blocking the event loop."""
    import asyncio

    return await asyncio.to_thread(enqueue_all, jobs)


def enqueue_drafts(todo: Sequence[Draft], accepted: list[Handle] | None = None) -> list[Handle]:
    """Adds to `accepted`, and stops at the first window of drafts in which AWS refuses any."""
    accepted = [] if accepted is None else accepted
    for draft in todo:
        _take_retry_id(draft)
    refused: list[Draft] = []
    done, error = 0, None
    try:
        drafts.check_queues(todo)
        while done < len(todo) and not refused:
            window = todo[done : done + submit.WINDOW]
            submit.submit(window)
            done += len(window)
            accepted += [Handle(d.record.id, d.created) for d in window if not d.error]
            refused = [draft for draft in window if draft.error]
    except ServiceError as raised:
        error = raised
    except Exception as raised:  # an unknown queue, or an `around_enqueue` hook
        for draft in todo[done:]:
            _keep_retry_id(draft, only_if_taken=True)
        if not accepted:
            raise
        message = f"{len(accepted):,} jobs were accepted, and then: {raised}"
        raise EnqueueError(message, accepted, [draft.job for draft in todo[done:]]) from raised
    if error := error or next((draft.error for draft in refused), None):
        rejected = [_keep_retry_id(draft) for draft in [*refused, *todo[done:]]]
        message = f"{len(rejected):,} rejected, {len(accepted):,} accepted. {error}"
        raise EnqueueError(message, accepted, rejected) from error
    if todo:
        backend.current().after_sending()
    return accepted


def _enqueue_stream(jobs: Iterator["Job"]) -> list[Handle]:
    accepted: list[Handle] = []
    window: list[Draft] = []
    queues: set[str] = set()
    size = 0
    while True:
        taken: list[Any] = []
        try:
            taken.append(next(jobs))
            draft = _numbered(len(accepted) + len(window), taken[0])
            if draft.record.queue not in queues:
                drafts.check_queues([draft])
                queues.add(draft.record.queue)
        except StopIteration:
            return enqueue_drafts(window, accepted)
        except Exception as error:  # a bad job, or the generator's own
            try:
                enqueue_drafts(window, accepted)
            except EnqueueError as refusal:
                refusal.rejected += taken
                raise
            message = f"Stopped with {len(accepted):,} jobs accepted. {error}"
            raise EnqueueError(message, accepted, taken) from error
        window.append(draft)
        size += len(draft.blob) + len(draft.record.data)
        if len(window) == submit.WINDOW or size > _WINDOW_BYTES:
            enqueue_drafts(window, accepted)
            window, size = [], 0


def _numbered(index: int, job: "Job") -> Draft:
    try:
        return drafts.draft(job)
    except InvalidJob as error:
        raise type(error)(f"jobs[{index}]: {error}") from None


def _take_retry_id(draft: Draft) -> None:
    job = draft.job
    if job is not None and job._retry_ids:
        retry_id, job._retry_ids = job._retry_ids[0], job._retry_ids[1:]
        if not draft.known_id:
            draft.record, draft.known_id, draft.retried = draft.record.but(id=retry_id), True, True


def _keep_retry_id(draft: Draft, *, only_if_taken: bool = False) -> Any:
    """Its send may have gone through after all, so a second try must be the same job."""
    job = draft.job
    if job is not None and (draft.retried or not only_if_taken):
        job._retry_ids = (*job._retry_ids, draft.record.id)
    return job
