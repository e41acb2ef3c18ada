"""`enqueue` and `enqueue_all`: what the caller is told when some jobs are accepted and some not."""

from collections.abc import Awaitable, Collection, Coroutine, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

from erelong.engine.enqueue import drafts, submit
from erelong.engine.enqueue.drafts import Draft, Receipt
from erelong.execution import snapshots
from erelong.handle import Handle, Performs
from erelong.model import bounds
from erelong.model.errors import ErelongError, InvalidJob, ServiceError
from erelong.store import backend

if TYPE_CHECKING:
    from erelong.job import Job

R = TypeVar("R")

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


@overload
def enqueue_all(jobs: Iterable[Performs[Awaitable[R]]]) -> list[Handle[R]]: ...
@overload
def enqueue_all(jobs: Iterable[Performs[R]]) -> list[Handle[R]]: ...
def enqueue_all(jobs: Iterable[Any]) -> list[Handle]:
    """Handles, in order. A list is checked whole first; a generator is enqueued as it goes."""
    if not isinstance(jobs, Iterable):
        raise InvalidJob(
            f"enqueue_all takes a list or a generator of jobs, not a {type(jobs).__name__}."
        )
    if isinstance(jobs, Collection):
        return enqueue_drafts([_numbered(index, job) for index, job in enumerate(jobs)])
    return _enqueue_stream(iter(jobs))


@overload
def aenqueue_all(
    jobs: Iterable[Performs[Awaitable[R]]],
) -> Coroutine[Any, Any, list[Handle[R]]]: ...
@overload
def aenqueue_all(jobs: Iterable[Performs[R]]) -> Coroutine[Any, Any, list[Handle[R]]]: ...
@snapshots.returns_coroutine
def aenqueue_all(jobs: Iterable[Any]) -> Coroutine[Any, Any, list[Handle]]:
    """`enqueue_all`, without blocking the event loop."""
    import asyncio

    if isinstance(jobs, Collection):
        return snapshots.in_thread(enqueue_all, jobs)
    return asyncio.to_thread(enqueue_all, jobs)


def enqueue_drafts(
    given: Sequence[Draft],
    accepted: list[Handle] | None = None,
    receipts: list[Receipt] | None = None,
) -> list[Handle]:
    """Adds to `accepted` and `receipts`. It stops at the first window in which AWS refuses any."""
    accepted = [] if accepted is None else accepted
    receipts = [] if receipts is None else receipts
    todo = [_as_second_try(draft) for draft in given]
    refused: list[Receipt] = []
    error = None
    try:
        drafts.check_queues(todo)
        while len(receipts) < len(todo) and not refused:
            window = submit.submit(todo[len(receipts) : len(receipts) + submit.WINDOW])
            receipts += window
            submit.announce(receipt.draft.job for receipt in window if receipt.is_new)
            accepted += [Handle(one.record.id, one.created) for one in window if not one.error]
            refused = [receipt for receipt in window if receipt.error]
    except ServiceError as raised:
        error = raised
    except Exception as raised:  # an unknown queue, or an `around_enqueue` hook
        rest = [
            _for_second_try(draft, draft.record.id) if draft.first_tried_at else _as_given(draft)
            for draft in todo[len(receipts) :]
        ]
        if not accepted:
            raise
        message = f"{len(accepted):,} jobs were accepted, and then: {raised}"
        raise EnqueueError(message, accepted, rest) from raised
    if error := error or next((receipt.error for receipt in refused), None):
        rejected = [_for_second_try(receipt.draft, receipt.record.id) for receipt in refused]
        rejected += [_for_second_try(draft, draft.record.id) for draft in todo[len(receipts) :]]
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


def _as_second_try(draft: Draft) -> Draft:
    job = draft.job
    if job is None or not job._refused:
        return draft
    (job_id, tried_at), job._refused = job._refused[0], job._refused[1:]
    same_job = draft if draft.known_id else draft.with_record(id=job_id)
    return same_job.but(known_id=True, first_tried_at=tried_at)


def _as_given(draft: Draft) -> Any:
    """Its caller may have changed the job since, as a generator that reuses one object does."""
    return draft.job and snapshots.as_stored(draft.job, draft.blob or bytes(draft.record.data))


def _for_second_try(draft: Draft, job_id: str) -> Any:
    """Its send may have gone through after all, so a second try must be the same job."""
    if (job := _as_given(draft)) is not None:
        job._refused = (*job._refused, (job_id, draft.first_tried_at or draft.record.enqueued_at))
    return job
