"""How durable jobs plug into the engine."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from erelong.engine import trimming
from erelong.engine.extensions import Feature
from erelong.engine.run.attempt import Claim
from erelong.execution import groups
from erelong.execution.current import current_job
from erelong.execution.spec import spec_of
from erelong.features.steps import children, history, journal, mailbox
from erelong.features.steps.children import Family
from erelong.features.steps.history import Kind
from erelong.model import bounds
from erelong.model.directives import Fail, OutOfTime
from erelong.model.errors import quoted
from erelong.model.record import Record
from erelong.model.states import State
from erelong.util import clock, contexts, threads


class Steps(Feature):
    blocks = (Kind.SLEEP, Kind.SIGNAL, Kind.CHILDREN)

    def around_perform(self, claim: Claim, perform: Callable[[], Any]) -> Any:
        if claim.record.attached:  # read here, since the job's first step may be on the event loop
            journal.patiently(journal.current)
        try:
            result = perform()
        except BaseException as error:
            if own := current_job().journal:
                _on_error(own, error)
            raise
        if own := current_job().journal:
            for name in filter(None, own.unawaited.values()):
                raise Fail(f"The job did not wait for {quoted(name)}. In `async def`, await it.")
        return result

    def on_suspend(self, record: Record) -> Record:
        """The signal may have come since the job looked for it."""
        return mailbox.woken(record, clock.now())

    def recheck(self, records: Sequence[Record]) -> None:
        threads.each(children.recheck, records)

    def explain(self, record: Record) -> str:
        assert record.blocked
        if found := children.awaited(record):
            return "waits for its child" if found[1].size == 1 else "waits for its children"
        return "sleeps" if record.blocked.kind == Kind.SLEEP else "waits for a signal"

    def dependents(self, record: Record) -> Sequence[str]:
        return [job_id for group in Family.of(record).groups.values() for job_id in group.ids()]

    def has_secrets(self, record: Record) -> bool:
        return history.History.of(record).secret

    def on_cancel(self, record: Record, stop_at: int | None) -> None:
        if own := journal.running.get(record.id):
            own.seen_at = 0
        children.cancel(record, stop_at)

    def on_erase(self, record: Record) -> None:
        if record.attached:
            history.empty(record)

    def on_death(self, record: Record) -> None:
        if Family.of(record).parent:
            children.on_end(record)

    def clean_up(self, record: Record) -> Record:
        if record.attached:
            history.shelve(record)
            if record.deleted:
                history.erase(record)
        if record.erased:
            children.erase(record)
        elif record.state is State.CANCELLED:
            children.cancel(record)
        if not Family.of(record).parent:
            return record
        children.on_end(record)
        if record.deleted:
            return record
        # Its parent may be waiting for other children, or be dead, long after it has finished.
        kept = record.but(kept_for=bounds.LONG_RETENTION)
        trimming.plan(kept)
        return kept


def _on_error(own: journal.Journal, error: BaseException) -> None:
    with contextlib.suppress(OutOfTime):  # the job was cancelled, which its outcome will show
        for begun in own.sleeps:
            own.save(begun)
        causes = _causes(error)
        if keys := tuple(key for failed, key in own.failures if id(failed) in causes):
            died_of = keys, own.record.redriven_at
            own.edit(lambda record: Family.of(record).but(died_of=died_of).on(record))
    if own.unawaited and type(error) in (AttributeError, TypeError) and "coroutine" in str(error):
        raise Fail(f"A durable call gave an awaitable, which needs `await`: {error}") from error
    # A retry would only find the child as it is now, so unless the class has a rule, there is none.
    ruled = any(groups.is_a(error, rule.errors) for rule in spec_of(own.job.claim.job).error_rules)
    if not ruled and any(failed is error for failed, _ in own.failures):
        raise Fail from error


def _causes(error: BaseException) -> set[int]:
    """The ids of the error, of those in its group, and of those that were being handled then."""
    found, todo = set[int](), [error]
    while todo:
        for one in groups.members(todo.pop()):
            if id(one) not in found:
                found.add(id(one))
                earlier = (contexts.slot(one, name) for name in ("__cause__", "__context__"))
                todo += [cause for cause in earlier if cause is not None]
    return found
