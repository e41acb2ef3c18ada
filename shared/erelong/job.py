"""The class that users subclass."""

import copy
import itertools
import sys
from collections.abc import Awaitable, Coroutine, Mapping
from typing import Any, ClassVar, Self, TypeVar, Unpack, dataclass_transform, overload

from erelong import enqueueing
from erelong.engine.enqueue import options as enqueue_options
from erelong.engine.enqueue.options import Options
from erelong.execution import current, mistakes, registry, secrets, snapshots
from erelong.execution.masking import MASK
from erelong.execution.perform import perform
from erelong.execution.spec import ClassOptions, Spec
from erelong.handle import Handle, Performs
from erelong.model.errors import InvalidDefinition, InvalidJob
from erelong.model.failure import Failure
from erelong.util import clock, ids

R = TypeVar("R")


@dataclass_transform(kw_only_default=True)
class Job:
    """Subclass this: annotate the arguments, write `perform`, give options as class keywords."""

    _root: ClassVar[bool] = True
    _spec: ClassVar[Spec]
    _runnable: ClassVar[bool] = False
    _options: Mapping[str, Any] = {}
    _refused: tuple[tuple[str, int], ...] = ()  # the id and time of each enqueue that AWS refused

    def __init_subclass__(cls, **options: Unpack[ClassOptions]) -> None:
        super().__init_subclass__()
        fields = {} if "_parameters" in vars(cls) else getattr(cls, "__annotations__", {})
        for name in fields.keys() & vars(Job).keys():
            raise InvalidDefinition(f"{cls.__name__}.{name}: a field cannot have a method's name.")
        cls._spec = Spec(cls, options, _local_names(cls))
        abstract = cls.perform is Job.perform or hasattr(cls.perform, "__isabstractmethod__")
        cls._runnable = not abstract
        later = () if abstract else mistakes.in_a_runnable_class(cls._spec)
        for mistake in itertools.chain(mistakes.in_any_class(cls._spec), later):
            raise InvalidDefinition(f"{cls.__name__} {mistake}")
        if not abstract:
            registry.register(cls._spec)

    def __init__(self, /, *unnamed: Any, **arguments: Any) -> None:
        if unnamed:
            names = ", ".join(f"{name}=..." for name in self._spec.arguments.names)
            raise InvalidJob(f"Arguments are given by name: {type(self).__name__}({names}).")
        vars(self).update(self._spec.arguments.complete(arguments))

    def perform(self) -> Any:
        """The work, as `def` or `async def`. What it returns is kept as the job's result."""
        raise NotImplementedError(f"{type(self).__name__} has no perform() method.")

    def set(self, **options: Unpack[Options]) -> Self:
        """A copy of this job that carries `enqueue`'s options, as for `enqueue_all`."""
        configured = copy.copy(self)
        configured._options = enqueue_options.merged(self._options, options)
        self._refused = ()
        return configured

    @overload
    def enqueue(self: Performs[Awaitable[R]], **options: Unpack[Options]) -> Handle[R]: ...
    @overload
    def enqueue(self: Performs[R], **options: Unpack[Options]) -> Handle[R]: ...
    def enqueue(self: Any, **options: Unpack[Options]) -> Handle:
        """Once this returns, the job is never lost: it finishes, or it dies with an alert."""
        if not options:
            return enqueueing.enqueue(self)
        configured = self.set(**options)
        try:
            return enqueueing.enqueue(configured)
        finally:
            self._refused = configured._refused

    @overload
    def aenqueue(
        self: Performs[Awaitable[R]], **options: Unpack[Options]
    ) -> Coroutine[Any, Any, Handle[R]]: ...
    @overload
    def aenqueue(
        self: Performs[R], **options: Unpack[Options]
    ) -> Coroutine[Any, Any, Handle[R]]: ...
    @snapshots.returns_coroutine
    def aenqueue(self: Any, **options: Unpack[Options]) -> Coroutine[Any, Any, Handle]:
        """`enqueue`, without blocking the event loop."""
        return snapshots.in_thread(lambda jobs: jobs[0].enqueue(**options), [self])

    def perform_now(self) -> Any:
        """Run here and now, with hooks and events, and no retries. Errors reach the caller."""
        spec = self._spec
        job = current.CurrentJob(
            id=ids.random(),
            job=spec.name,
            queue=self._options.get("queue", spec.queue),
            attempt=1,
            max_attempts=spec.max_attempts,
            scheduled_for=clock.to_datetime(clock.now()),
            context=current.current_context(),
        )
        with secrets.remembered_on_error(self), current.running(job):
            secrets.remember_job(self)
            return perform(self)

    # Each class's own hook is called, so none needs to call super(). docs/hooks.md has the order.

    def before_enqueue(self) -> Any:
        """May change the arguments, or raise `Halt`."""

    def around_enqueue(self) -> Any:
        """A generator that yields where the job is enqueued."""
        yield

    def after_enqueue(self) -> Any:
        """The job was accepted and is new. An error here is logged and ignored."""

    def before_perform(self) -> Any:
        """An error here fails the attempt."""

    def around_perform(self) -> Any:
        """A generator that yields where `perform` runs."""
        yield

    def after_perform(self) -> Any:
        """`perform` returned. An error here is logged and ignored."""

    def failed(self, failure: Failure) -> Any:
        """The job is dead. This runs in the failure function, after the alert."""

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        return self._spec.arguments.values(self) == self._spec.arguments.values(other)

    def __repr__(self) -> str:
        arguments = self._spec.arguments
        shown = (
            f"{name}={MASK if name in arguments.sensitive else repr(value)}"
            for name, value in arguments.values(self).items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"


def _local_names(cls: type) -> dict[str, Any]:
    """The names around a class that is defined in a function, which its annotations may use."""
    frame = sys._getframe(2)
    while frame.f_back and (
        frame.f_code.co_name in ("__init_subclass__", "__new__")
        or frame.f_globals.get("__name__") == "erelong.tasks"
    ):
        frame = frame.f_back
    return dict(frame.f_locals) if "<locals>" in cls.__qualname__ else {}
