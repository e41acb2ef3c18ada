"""The thread that ends a chain's link goes straight on to the next, with no trip through SQS.

One write both releases and claims the next link. Until that is stored the earlier link keeps its
need of a clean-up, so if the process dies, the clean-up releases the next link in the usual way.
"""

import contextlib
from functools import partial
from typing import Any

from erelong.engine import extensions, next_step, pauses
from erelong.engine.run.admission import Admission, Permit
from erelong.engine.run.host import prefers_main_thread
from erelong.execution import registry
from erelong.execution.spec import Spec
from erelong.features.workflows import successors
from erelong.features.workflows.links import GATE, HELD, Links
from erelong.model.errors import NewerFormat, ServiceError
from erelong.model.record import Record
from erelong.model.states import State
from erelong.store import ledger
from erelong.util import clock, threads


def is_free(spec: Spec) -> bool:
    """Whether nothing but its chain, such as a limit, decides when such a job may start."""
    return not any(feature.gates(spec) for feature in extensions.features)


class Handover(Permit):
    def __init__(self, admission: Admission, feature: extensions.Feature) -> None:
        self._admission, self._feature = admission, feature
        self._reads: tuple[threads.Task[Record | None], threads.Task[bool]] | None = None
        self._ended: Record | None = None  # a link whose clean-up this has taken over
        self._next: Record | None = None
        self._background: list[threads.Task[Any]] = []

    def claimed(self) -> None:
        """A link is about to run, so the one before it can be cleaned up beside it."""
        if ended := self._ended:
            self._ended = None
            self._track(threads.spawn(partial(next_step.finalize, ended, self._feature)))

    def look_ahead(self, record: Record) -> None:
        """The link has returned. What the next one needs is read while its outcome is written."""
        if next_job := Links.of(record).next_job:
            self._reads = (
                threads.spawn(partial(ledger.record, next_job)),
                threads.spawn(partial(pauses.is_paused, record.queue)),
            )
            for read in self._reads:
                self._track(read)

    def takes_over(self, record: Record) -> bool:
        reads, self._reads = self._reads, None
        if reads and record.state is State.SUCCEEDED and record.needs_cleanup:
            with contextlib.suppress(ServiceError, NewerFormat):  # then the clean-up sees to it
                held = reads[0].result()
                if held and held.waits_for == HELD and not reads[1].result():
                    released = successors.released(held, clock.now())
                    if self._can_run(released, record.queue):
                        self._ended, self._next = record, released
                        return True
        return False

    def next_job(self) -> Record | None:
        following, self._next = self._next, None
        return following

    def release(self) -> None:
        """If the next link was not run after all, the whole clean-up is still to do."""
        ended, self._ended = self._ended, None
        for task in self._background:
            task.wait()  # a clean-up that failed is left to the sweeper
        if ended:
            next_step.take(ended)

    def _can_run(self, record: Record, queue: str) -> bool:
        admission, spec = self._admission, registry.find(record.job)
        if record.job == GATE or record.queue != queue or not (spec and is_free(spec)):
            return False
        if prefers_main_thread(spec) and not admission.host.main_thread.is_lent:
            return False
        return len(admission.permits) == 1 and admission.can_start(record)

    def _track(self, task: threads.Task[Any]) -> None:
        self._background = [*(one for one in self._background if not one.wait(0)), task]
