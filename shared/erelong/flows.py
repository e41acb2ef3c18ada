"""Chains and batches."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from erelong.admin import queries
from erelong.admin.views import Status
from erelong.engine.enqueue import options
from erelong.enqueueing import EnqueueError
from erelong.execution.current import current_job
from erelong.execution.snapshots import snapshot
from erelong.features.workflows import batches, planning
from erelong.features.workflows.batches import Progress
from erelong.features.workflows.flow_keys import LONE_BATCH, Flow
from erelong.features.workflows.links import GATE, Links
from erelong.features.workflows.planning import BatchPlan
from erelong.handle import Handle
from erelong.job import Job
from erelong.model import bounds, checks
from erelong.model.errors import ErelongError, InvalidJob, JobNotFound, ResultNotKept, ServiceError
from erelong.store import backend, ledger
from erelong.util import clock, ids, threads
from erelong.util.chunks import chunks

H = TypeVar("H")
Tags = Sequence[str] | None


class BatchHandle(Handle[list[Any]]):
    """`status()` is the batch's as a whole: `scheduled` until every member has succeeded.

    `cancel()` cancels the members that are waiting, and `on_success`. `result()` waits for them
    all and gives their typed results in order, or raises `JobFailed` as soon as one is dead.
    """

    def progress(self) -> Progress:
        size = self._size()
        return batches.progress(batches.lowest_nodes(self.id, size), size)

    def members(self) -> list[Handle]:
        return [Handle(batches.member_id(self.id, index)) for index in range(self._size())]

    def statuses(self) -> Iterator[Status]:
        """The members' statuses, in order. One that was deleted shows as cancelled."""
        for page in chunks(self.members(), 500):
            yield from threads.each(self._member_status, page, 32)

    def results(self) -> list[Any]:
        """What the members returned, in order. It is None for those that have not succeeded."""
        return [_result(status) for status in self.statuses()]

    def _size(self) -> int:
        record = queries.find(self.id)
        if record.job != GATE:
            raise JobNotFound(f"{self.id} is a job, not a batch.")
        return Links.of(record).size

    def _member_status(self, member: Handle) -> Status:
        if record := ledger.record(member.id):
            return Status.of(record)
        raise JobNotFound(
            f"The batch {self.id} has outlasted the record of its member {member.id}. Members are "
            "kept as long as other finished jobs, or for 400 days if the batch has a callback."
        )


def _result(status: Status) -> Any:
    if status.result_error:
        raise ResultNotKept(f"The job {status.id} has no result. {status.result_error}")
    return status.result


@dataclass(frozen=True)
class ChainHandle:
    id: str  # the last link's
    created: bool
    links: Sequence[Handle]  # a `BatchHandle` for each batch

    def status(self) -> Status:
        """The last link's, which succeeds only when the whole chain has."""
        return self.links[-1].status()

    def result(self, timeout: clock.Duration | None = None) -> Any:
        """The last link's. Raises `JobFailed` also if an earlier link is dead."""
        return self.links[-1].result(timeout)

    async def aresult(self, timeout: clock.Duration | None = None) -> Any:
        return await self.links[-1].aresult(timeout)

    def cancel(self) -> bool:
        """Cancel the links that have not run. True if the chain now never reaches its end."""

        def cancel(link: Handle) -> bool:
            try:
                return link.cancel()
            except JobNotFound:  # an early link of a long chain
                return False

        return threads.each(cancel, self.links)[-1]


class _Flow(Generic[H]):
    _retry_key = ""  # left by an enqueue that AWS refused

    def __init__(self, links: list[Job | BatchPlan], shape: str) -> None:
        self.links, self._shape = links, shape
        self._tries: list[str] = []

    def enqueue(self, *, idempotency_key: str | None = None, tags: Tags = None) -> H:
        """All or nothing. After an `EnqueueError`, enqueue this same object again."""
        given, links = self._retry_key, _tagged(self.links, tags)
        if idempotency_key is not None:
            checks.text("idempotency_key", idempotency_key, bounds.MAX_KEY_LENGTH)
            given = ids.derived(type(self).__name__, idempotency_key)
        key = given or ids.random()
        try:
            flow, created = planning.enqueue(
                links, self._shape, key, new_key=not given, tries=self._tries
            )
        except ServiceError as error:
            self._retry_key, self.links = key, links
            raise EnqueueError(f"Nothing was accepted. {error}", [], [self]) from error
        self._retry_key = ""
        backend.current().after_sending()
        return self._handle(flow, created)

    async def aenqueue(self, *, idempotency_key: str | None = None, tags: Tags = None) -> H:
        import asyncio

        return await asyncio.to_thread(self.enqueue, idempotency_key=idempotency_key, tags=tags)

    def _handle(self, flow: Flow, created: bool) -> H:
        raise NotImplementedError


class Batch(_Flow[BatchHandle]):
    def _handle(self, flow: Flow, created: bool) -> BatchHandle:
        return BatchHandle(flow.flow_id, created)


class Chain(_Flow[ChainHandle]):
    def _handle(self, flow: Flow, created: bool) -> ChainHandle:
        handles = [
            (Handle if kind == "j" else BatchHandle)(link_id, created)
            for link_id, kind in zip(flow.link_ids(), flow.shape, strict=True)
        ]
        return ChainHandle(handles[-1].id, created, handles)


def chain(*links: Job | Batch | Chain, tags: Tags = None) -> Chain:
    """Each link starts when the one before it has succeeded. Every job in it gets `tags`."""
    flat = [
        one
        for link in links
        for one in (link.links if isinstance(link, _Flow) else [snapshot(link)])
    ]
    checks.count("The number of a chain's links", len(flat), bounds.MAX_CHAIN_LINKS)
    shape = "".join("b" if isinstance(link, BatchPlan) else "j" for link in flat)
    return Chain(_tagged(flat, tags), shape)


def batch(
    jobs: Iterable[Job],
    *,
    on_success: Job | None = None,
    on_complete: Job | None = None,
    tags: Tags = None,
) -> Batch:
    """`on_complete` runs when every job has finished or died; `on_success`, when all succeeded.

    The members and the callbacks all get `tags`.
    """
    if not isinstance(jobs, Iterable):
        raise InvalidJob(f"batch takes a list or a generator of jobs, not a {type(jobs).__name__}.")
    members = []
    for job in jobs:
        members.append(snapshot(job))
        if len(members) > bounds.MAX_BATCH_JOBS:
            raise InvalidJob(f"A batch holds at most {bounds.MAX_BATCH_JOBS:,} jobs.")
    plan = BatchPlan(members, snapshot(on_success), snapshot(on_complete))
    return Batch(_tagged([plan], tags), LONE_BATCH)


def _tagged(links: list[Job | BatchPlan], tags: Tags) -> list[Job | BatchPlan]:
    """The links, with `tags` added to each job's own."""
    added = options.merged({}, {"tags": tags}).get("tags", ())

    def one(link: Any) -> Any:
        if isinstance(link, BatchPlan):
            return BatchPlan(list(map(one, link.jobs)), one(link.on_success), one(link.on_complete))
        if not isinstance(link, Job):  # no callback, or something that the enqueue will refuse
            return link
        return link.set(tags=list(dict.fromkeys([*link._options.get("tags", ()), *added])))

    return list(map(one, links)) if added else links


def find_batch(batch_id: str) -> BatchHandle:
    return BatchHandle(str(batch_id).strip())


def current_batch() -> BatchHandle:
    """The batch that the running job is a member or a callback of."""
    record = current_job().record
    if batch_id := record and Links.of(record).batch_id:
        return BatchHandle(batch_id)
    raise ErelongError("current_batch() works only in a batch's members and callbacks.")
