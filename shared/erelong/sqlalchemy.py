"""Erelong for SQLAlchemy: models as arguments, and enqueueing when a session commits."""

import asyncio
import sys
from collections.abc import Coroutine
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

import msgspec
from sqlalchemy import event, inspect
from sqlalchemy.orm import Mapper, Session, SessionTransaction
from sqlalchemy.util import await_only
from sqlalchemy.util.concurrency import in_greenlet

from erelong import commits
from erelong.commits import Pending
from erelong.engine.enqueue.options import Options
from erelong.execution import awaiting, globalid, snapshots
from erelong.handle import Handle
from erelong.job import Job
from erelong.model.errors import InvalidDefinition, InvalidJob, quoted

if TYPE_CHECKING:
    from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker
    from sqlalchemy.orm import scoped_session, sessionmaker

__all__ = ["aenqueue_on_commit", "enqueue_on_commit", "register_models"]


def register_models(
    base: Any, sessions: "sessionmaker[Any] | async_sessionmaker[Any] | scoped_session[Any]"
) -> None:
    """Let jobs take instances of `base`'s models, present and future. They arrive detached."""
    # Closing a scoped session would close the one that the caller's thread is using.
    make = getattr(sessions, "session_factory", sessions)
    if not callable(make):
        raise InvalidDefinition(f"register_models takes a sessionmaker, not {quoted(sessions)}.")

    def register(mapper: Mapper[Any], model: type) -> None:
        table = getattr(mapper.base_mapper.local_table, "name", "app")
        globalid.register_locator(model, partial(_find, make, mapper), identify=_key, app=table)

    event.listen(base, "after_mapper_constructed", register, propagate=True)
    for mapper in base.registry.mappers:
        register(mapper, mapper.class_)


def _key(instance: object) -> globalid.Id:
    state: Any = inspect(instance)
    if state.identity is None:
        raise InvalidJob(f"this {type(instance).__name__} has no id yet. Flush the session first.")
    for column, value in zip(state.mapper.primary_key, state.identity, strict=True):
        if _kind(column) is object and type(value) is not str:
            raise InvalidJob(f"give {type(column.type).__name__}, its key's type, a python_type.")
    parts = [str(part) for part in msgspec.to_builtins(state.identity)]
    # A GlobalID cannot have an empty part, so a composite key with one is written as JSON.
    return tuple(parts) if all(parts) or len(parts) == 1 else msgspec.json.encode(parts).decode()


def _kind(column: Any) -> Any:
    try:
        return column.type.python_type
    except NotImplementedError:  # SQLAlchemy 2.0
        return object


def _find(make: Any, mapper: Mapper[Any], given: globalid.Id) -> Any:
    kinds = tuple(_kind(column) for column in mapper.primary_key)
    try:
        parts: Any = given
        if isinstance(given, str):
            parts = [given] if len(kinds) == 1 else msgspec.json.decode(given)
        key = msgspec.convert(parts, tuple[kinds], strict=False)  # type: ignore[valid-type]
    except msgspec.DecodeError:  # no row can have such a key
        return None
    session = make()

    def load(sync: Session) -> Any:
        with sync:
            if (found := sync.get(mapper, key)) is not None and type(found) is not mapper.class_:
                sync.refresh(found)  # a subclass's own columns, which cannot load once detached
            return found

    return load(session) if isinstance(session, Session) else awaiting.call(session.run_sync, load)


def enqueue_on_commit(
    session: "Session | scoped_session[Any]", job: Job, **options: Unpack[Options]
) -> Handle:
    """Check the job now, and enqueue it if the session commits. Like `add`, this autobegins."""
    return _hold(session, commits.prepare([job.set(**options)]))


@snapshots.returns_coroutine
def aenqueue_on_commit(
    session: "AsyncSession", job: Job, **options: Unpack[Options]
) -> Coroutine[Any, Any, Handle]:
    """`enqueue_on_commit`, for an async session. The commit does not block the event loop."""
    taken = snapshots.snapshot(job.set(**options))

    async def hold() -> Handle:
        return _hold(session, await asyncio.to_thread(commits.prepare, [taken]))

    return hold()


@dataclass
class _Held:
    jobs: list[Pending] = field(default_factory=list)
    committed: bool = False


def _hold(given: Any, prepared: list[Pending]) -> Handle:
    current = given() if hasattr(given, "session_factory") else given
    session: Session = getattr(current, "sync_session", current)
    if not event.contains(session, "after_commit", _committed):
        event.listen(session, "after_commit", _committed)
        event.listen(session, "after_transaction_end", _ended)
    _held(session, _innermost(session) or session.begin()).jobs += prepared
    return commits.handles(prepared)[0]


def _held(session: Session, transaction: SessionTransaction | None) -> _Held:
    held: _Held = session.info.setdefault(("erelong", transaction), _Held())
    return held


def _innermost(session: Session) -> SessionTransaction | None:
    return session.get_nested_transaction() or session.get_transaction()


def _committed(session: Session) -> None:
    """Also called when a savepoint is released. An error here would leave the session unusable."""
    _held(session, _innermost(session)).committed = True


def _ended(session: Session, transaction: SessionTransaction) -> None:
    held = session.info.pop(("erelong", transaction), None)
    if not (held and held.committed and held.jobs):
        return
    if transaction.nested:
        _held(session, _innermost(session)).jobs += held.jobs
    elif sys.modules.get("greenlet") and in_greenlet():  # which raises if greenlet is not installed
        await_only(asyncio.to_thread(commits.send, held.jobs))
    else:
        commits.send(held.jobs)
