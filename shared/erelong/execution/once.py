"""Running each class's hook exactly once, whether or not another hook calls it by `super()`."""

import contextlib
import contextvars
import functools
import inspect
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Self

from erelong.execution import awaiting, secrets
from erelong.model.errors import InvalidDefinition
from erelong.util import contexts

Hook = Callable[..., Any]

_originals: weakref.WeakKeyDictionary[Hook, weakref.ref[Hook]] = weakref.WeakKeyDictionary()
_current: contextvars.ContextVar["Run"] = contextvars.ContextVar("erelong.hooks")
_open: dict["Run", None] = {}  # for a thread that a hook starts, which has no context


class Run:
    """What has run in one enqueue, attempt or death of a job. Call hooks inside its `with`."""

    def __init__(self, job: object) -> None:
        self.job = job
        self.results: dict[Hook, Any] = {}

    def __enter__(self) -> Self:
        self._token, _open[self] = _current.set(self), None
        return self

    def __exit__(self, *raised: object) -> None:
        del _open[self]
        _current.reset(self._token)

    def bound(self, hook: Hook) -> Hook:
        """`hook`, as a plain function that does nothing if it has already run."""

        @functools.wraps(hook, assigned=("__qualname__",))
        def call(*args: object) -> Any:
            if hook not in self.results:
                self.results[hook] = None
                self.results[hook] = awaiting.call(hook, *args)
            return self.results[hook]

        return call

    def enter(self, hooks: list[Hook], stack: contextlib.ExitStack) -> None:
        for hook in hooks:
            if hook not in self.results:
                self.results[hook] = None
                with secrets.remembered_on_error(self.job):
                    self.results[hook] = stack.enter_context(as_context(hook)(self.job))


def as_context(hook: Hook) -> Callable[[Any], contextlib.AbstractContextManager[Any]]:
    bare = inspect.unwrap(hook)
    if not inspect.isgeneratorfunction(bare):
        raise InvalidDefinition(
            f"{hook.__name__} must be a plain `def` with one `yield` where the work happens."
        )
    make = contextlib.contextmanager(hook) if inspect.isgeneratorfunction(hook) else hook
    return lambda job: contexts.Intact(partial(make, job))


def untracked(hook: Hook) -> Hook:
    return (hook in _originals and _originals[hook]()) or hook


def tracked(hook: Hook) -> Hook:
    """A stand-in for a base class's hook. A second call in a run gives the first one's result."""
    if hook in _originals:
        return hook
    bare = inspect.unwrap(hook)

    def plain(job: object, *args: Any, **kwargs: Any) -> Any:
        results, first = _begin(hook, job)
        if first:
            results[hook] = hook(job, *args, **kwargs)
        return results[hook]

    async def awaited(job: object, *args: Any, **kwargs: Any) -> Any:
        results, first = _begin(hook, job)
        if first:
            result = hook(job, *args, **kwargs)
            results[hook] = await result if inspect.isawaitable(result) else result
        return results[hook]

    def generator(job: object) -> Iterator[Any]:
        results, first = _begin(hook, job)
        if first:
            yield from hook(job)
        else:
            yield results[hook]

    def manager(job: object) -> Any:
        results, first = _begin(hook, job)
        return hook(job) if first else contextlib.nullcontext(results[hook])

    chosen: Hook = plain
    if inspect.isgeneratorfunction(bare):
        chosen = generator if inspect.isgeneratorfunction(hook) else manager
    elif inspect.iscoroutinefunction(hook) or inspect.iscoroutinefunction(bare):
        chosen = awaited
    _originals[functools.update_wrapper(chosen, hook)] = weakref.ref(hook)
    return chosen


def _begin(hook: Hook, job: object) -> tuple[dict[Hook, Any], bool]:
    """The results of the job's run, and whether `hook` is new to it. Outside a run it always is."""
    runs = (_current.get(None), *reversed(_open.copy()))
    results = next((run.results for run in runs if run and run.job is job), {})
    first = hook not in results
    results.setdefault(hook, None)
    return results, first
