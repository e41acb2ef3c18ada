"""`step`: work that is done once, however often its job is replayed."""

import contextlib
import inspect
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import Any, TypeVar, cast, overload

from erelong.execution.fields.codec import Mismatch
from erelong.execution.fields.containers import JSON
from erelong.features.steps import awaitables, values
from erelong.features.steps.history import Kind, Step, key_of
from erelong.features.steps.journal import Journal, current, inside_step
from erelong.features.steps.values import UNTYPED, Type
from erelong.model.directives import Fail, OutOfTime
from erelong.model.errors import quoted
from erelong.util import clock, contexts

T = TypeVar("T")


def step(name: str, work: Callable[[], T], *, returns: Any = Any) -> T:
    """Run `work` unless an earlier attempt finished it. Either way, return its saved value.

    The value's type is `returns`, or else the return annotation of `work`, or else plain JSON.
    If `work` returns an awaitable, so does this. In `async def`, any step can be awaited.
    """
    journal, name = current(), f"{name}"
    if not callable(work):
        raise Fail(
            f"The step {quoted(name)} needs a function to call, not a {type(work).__name__}. "
            "Pass `work` or `lambda: work(...)`, and not the result of calling it."
        )
    kind = values.declared(name, returns, work)
    if awaitables.is_wanted(surely=True):
        return cast(T, _step(journal, name, partial(_awaited, work), kind))
    return cast(T, _step(journal, name, work, kind))


@overload
async def astep(name: str, work: Callable[[], Awaitable[T]], *, returns: Any = Any) -> T: ...
@overload
async def astep(name: str, work: Callable[[], T], *, returns: Any = Any) -> T: ...
async def astep(name: str, work: Callable[[], Any], *, returns: Any = Any) -> Any:
    """`step` that never blocks the event loop: a plain function runs on a thread."""
    import asyncio

    kind = values.declared(name, returns, work)
    if not inspect.iscoroutinefunction(work):
        work = partial(asyncio.to_thread, work)
    return await _step(current(), f"{name}", partial(_awaited, work), kind)


async def _awaited(work: Callable[[], Any]) -> Any:
    result = work()
    while inspect.isawaitable(result):
        result = await result
    return result


def _step(journal: Journal, name: str, work: Callable[[], Any], kind: Type) -> Any:
    key, is_async = journal.meet(Kind.STEP, name), inspect.iscoroutinefunction(work)
    for old, awaited in ((f"step:{name}", is_async), (f"async step:{name}", True)):
        if old in journal.progress:  # where format 1 keeps steps
            value = JSON.dump(journal.progress[old], 0)
            return awaitables.ready(value) if awaited else value
    on_loop = awaitables.on_loop()
    if saved := journal.steps.get(key):
        load = partial(_replayed, journal, saved, kind)
        if not (is_async or (saved.awaited and on_loop)):
            return load()
        if saved.blob or kind.has_records:
            return awaitables.in_thread(load, has_records=kind.has_records)
        return awaitables.ready(load())
    if not (on_loop and journal.working):  # or it is left to the awaitable, which can wait for them
        journal.stop_if_late()
    if not (on_loop or is_async):
        journal.stop_if_cancelled()
    with _working(journal, name):
        result = work()
    if inspect.isawaitable(result):
        journal.unawaited[key] = ""
        return _saved_when_done(journal, name, result, kind)
    return _save(journal, name, result, kind, awaited=False)


async def _saved_when_done(journal: Journal, name: str, pending: Awaitable[Any], kind: Type) -> Any:
    import asyncio

    del journal.unawaited[key_of(Kind.STEP, name)]
    done = asyncio.get_running_loop().create_future()
    journal.working.add(done)
    try:
        try:
            journal.stop_if_late()
            if journal.may_be_stale:
                await awaitables.in_thread(journal.refresh)
            with _working(journal, name):
                result = await pending
            save = partial(_save, journal, name, result, kind, awaited=True)
            return await awaitables.in_thread(save, has_records=kind.has_records)
        finally:
            journal.working.discard(done)
            done.set_result(None)
            if inspect.iscoroutine(pending):
                pending.close()
    except OutOfTime as suspension:
        await awaitables.suspend(journal, suspension)


@contexts.contextmanager
def _working(journal: Journal, name: str) -> Iterator[None]:
    """Work that raises may be tried again, under the same name."""
    token = inside_step.set((journal.job, name))
    try:
        yield
    except BaseException:
        journal.met.discard(key_of(Kind.STEP, name))
        raise
    finally:
        inside_step.reset(token)


def _save(journal: Journal, name: str, result: Any, kind: Type, *, awaited: bool) -> Any:
    """Returns the value as a replay will, so that the two cannot differ."""
    data, used = _dumped(name, result, kind)
    saved = Step(
        name=name,
        at=clock.now(),
        awaited=awaited,
        secret=kind.secret,
        untyped=used is not kind,
        **journal.stored(data),
    )
    journal.save(saved)
    journal.passed(saved.key)
    return _loaded(name, data, used)


def _dumped(name: str, result: Any, kind: Type) -> tuple[bytes, Type]:
    try:
        return kind.dump(result), kind
    except Mismatch as error:  # no retry: it would do the work again, and fail again
        if not kind.binding:
            with contextlib.suppress(Mismatch):
                return UNTYPED.dump(result), UNTYPED
        hint = " Annotate what the work returns, or pass returns=." if kind.codec is JSON else ""
        raise Fail(f"step:{name}{error.path} cannot be saved: {error.problem}{hint}") from None


def _replayed(journal: Journal, saved: Step, kind: Type) -> Any:
    return _loaded(saved.name, journal.read(saved), UNTYPED if saved.untyped else kind)


def _loaded(name: str, data: bytes, kind: Type) -> Any:
    try:
        return kind.load(data)
    except Mismatch as error:
        raise Fail(
            f"The saved value of step:{name}{error.path} no longer fits its type: {error.problem} "
            "Change the type back, or rename the step to run it again."
        ) from None
