"""`@task`: a function as a job. It writes the `Job` class that one would write by hand."""

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    Optional,
    ParamSpec,
    Protocol,
    TypeVar,
    Unpack,
    overload,
)

from erelong.execution import snapshots
from erelong.execution.fields.scalars import scalar
from erelong.execution.spec import ClassOptions
from erelong.handle import Handle
from erelong.job import Job
from erelong.model.errors import InvalidDefinition, InvalidJob, quoted

P = ParamSpec("P")
R = TypeVar("R")  # what a call returns
T = TypeVar("T")  # the job's result, which is what an `async def` gives once it is awaited

_CALLED_ON_A_JOB = ("perform", "perform_now", "set", "enqueue", "aenqueue")


if TYPE_CHECKING:

    class TaskJob(Job, Generic[T]):
        """How type checkers see the job that `Task.job` gives."""

        def perform(self) -> T: ...


class Task(Generic[P, R, T]):
    """Calling it calls the function, here and now."""

    def __init__(self, function: Callable[P, R], job_class: type[Job]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._signature = function, inspect.signature(function)
        self.job_class = job_class
        if inspect.iscoroutinefunction(function):
            snapshots.returns_coroutine(self)

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def job(self, /, *args: P.args, **kwargs: P.kwargs) -> "TaskJob[T]":
        """The call as a `Job`, for options, chains and batches."""
        try:
            arguments = self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise InvalidJob(f"{self.job_class.__name__}: {error}.") from None
        return self.job_class(**arguments)  # type: ignore[return-value]

    def enqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Handle[T]:
        """All its arguments go to the function. Options go to `job(...).enqueue(...)`."""
        return self.job(*args, **kwargs).enqueue()

    @snapshots.returns_coroutine
    def aenqueue(self, /, *args: P.args, **kwargs: P.kwargs) -> Coroutine[Any, Any, Handle[T]]:
        return self.job(*args, **kwargs).aenqueue()

    def __reduce__(self) -> str:
        return self.job_class.__qualname__  # as a function is pickled and copied: by its name

    def __repr__(self) -> str:
        return f"<task {self.job_class.__name__}>"


class _Decorator(Protocol):
    @overload
    def __call__(
        self, function: Callable[P, Coroutine[Any, Any, T]], /
    ) -> Task[P, Coroutine[Any, Any, T], T]: ...
    @overload
    def __call__(self, function: Callable[P, T], /) -> Task[P, T, T]: ...


@overload
def task(
    function: Callable[P, Coroutine[Any, Any, T]],
    /,
    *,
    base: type[Job] = Job,
    **options: Unpack[ClassOptions],
) -> Task[P, Coroutine[Any, Any, T], T]: ...
@overload
def task(
    function: Callable[P, T], /, *, base: type[Job] = Job, **options: Unpack[ClassOptions]
) -> Task[P, T, T]: ...
@overload
def task(*, base: type[Job] = Job, **options: Unpack[ClassOptions]) -> _Decorator: ...
def task(function: Any = None, /, *, base: type[Job] = Job, **options: Any) -> Any:
    """Make a job of a function. It takes a job class's keywords, and a `base` class for hooks."""
    if function is None:
        return functools.partial(task, base=base, **options)
    return Task(function, _class_for(function, base, options))


def class_of(job: Any) -> Any:
    """For what takes a job class, and so a task too."""
    return job.job_class if isinstance(job, Task) else job


def _class_for(function: Any, base: type[Job], options: dict[str, Any]) -> type[Job]:
    if isinstance(function, type) or not (callable(function) and hasattr(function, "__name__")):
        raise InvalidDefinition(
            f"@task goes above a `def`, and its options are keywords. It got {quoted(function)}."
        )
    name, signature = function.__name__, inspect.signature(function)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidDefinition(f"{name} has a `yield`, so its body would never run.")
    if not (isinstance(base, type) and issubclass(base, Job)):
        raise InvalidDefinition(f"{name}: base must be a Job class, not {quoted(base)}.")
    parameters = signature.parameters
    for own in parameters.keys() & {*vars(Job), "_spec", "_parameters"}:
        if own.startswith("_"):
            raise InvalidDefinition(f"{name}: a job uses the name {own} itself. Rename it.")

    def perform(job: Job) -> Any:
        call = signature.bind_partial()
        call.arguments.update({one: vars(job)[one] for one in parameters})
        return function(*call.args, **call.kwargs)

    returns = signature.return_annotation
    perform.__annotations__ = {} if returns is signature.empty else {"return": returns}
    body: dict[str, Any] = {
        "__module__": function.__module__,
        "__qualname__": function.__qualname__,
        "__doc__": function.__doc__,
        "__annotations__": {one.name: _annotation(one) for one in parameters.values()},
        "_parameters": {one.name: _default(one) for one in parameters.values()},
        "perform": perform,
    }
    for clash in parameters.keys() & _CALLED_ON_A_JOB:
        body[clash] = _Method(clash, body.get(clash) or getattr(base, clash))
    return type(name, (base,), body, **options)


class _Method:
    """Stays a method although the job has an argument of its name, which `vars(job)` holds."""

    def __init__(self, name: str, function: Any) -> None:
        self._name, self._function = name, function

    def __get__(self, job: object, owner: type) -> Any:
        return self._function.__get__(job, owner)

    def __set__(self, job: object, value: object) -> None:
        vars(job)[self._name] = value


def _annotation(parameter: inspect.Parameter) -> Any:
    written: Any = parameter.annotation
    default = parameter.default
    if written is parameter.empty:
        # Any takes only plain JSON, which a default such as a timedelta or () is not.
        kind = type(default)
        own_type = kind in (tuple, set, frozenset) or scalar(kind)
        written = kind if own_type and kind not in (type(None), bool, int, float, str) else Any
    if parameter.kind is parameter.VAR_POSITIONAL:
        return tuple[written, ...]
    if parameter.kind is parameter.VAR_KEYWORD:
        return dict[str, written]
    return Optional[written] if default is None else written  # noqa: UP045 - it may be a string


def _default(parameter: inspect.Parameter) -> Any:
    rest: dict[object, Any] = {parameter.VAR_POSITIONAL: (), parameter.VAR_KEYWORD: {}}
    return rest.get(parameter.kind, parameter.default)
