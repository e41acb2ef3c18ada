"""Context managers that let an immutable exception pass.

contextlib assigns to `__traceback__` and `__context__` as an exception passes. A frozen dataclass
refuses that, and the refusal then takes the exception's place.
"""

import contextlib
import functools
import traceback
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


def slot(error: BaseException, name: str) -> Any:
    """`__cause__`, `__context__`, `__traceback__` or `args`, read without running user code."""
    return vars(BaseException)[name].__get__(error)


def as_raised(error: BaseException) -> BaseException:
    """The immutable exception that `error` has replaced, or else `error`."""
    earlier: BaseException | None = slot(error, "__context__")
    if earlier is None or not issubclass(type(error), AttributeError | TypeError):
        return error
    refusal = getattr(type(earlier).__setattr__, "__code__", None)
    frames = (frame for frame, _ in traceback.walk_tb(slot(error, "__traceback__")))
    refused = any(
        caller.f_globals is vars(contextlib) and called.f_code is refusal
        for caller, called in pairwise(frames)
    )
    return earlier if refused else error


class Intact(Generic[T]):
    """The context manager that `make` returns, from which exceptions come out as raised."""

    def __init__(self, make: Callable[[], contextlib.AbstractContextManager[T]]) -> None:
        self._make = make

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def inside(*args: P.args, **kwargs: P.kwargs) -> R:
            with Intact(self._make):
                return function(*args, **kwargs)

        return inside

    def __enter__(self) -> T:
        self._inner = self._make()
        return self._inner.__enter__()

    def __exit__(self, kind: object, given: BaseException | None, trace: object) -> Any:
        if given is None:
            return self._inner.__exit__(None, None, None)
        error = as_raised(given)
        try:
            if self._inner.__exit__(type(error), error, slot(error, "__traceback__")):
                return True
        except BaseException as raised:
            if as_raised(raised) is not error:
                raise
        if error is not given:
            raise error
        return False


def contextmanager(generator: Callable[P, Iterator[T]]) -> Callable[P, Intact[T]]:
    """`contextlib.contextmanager`, for a block that runs the user's code."""
    plain = contextlib.contextmanager(generator)

    @functools.wraps(generator)
    def make(*args: P.args, **kwargs: P.kwargs) -> Intact[T]:
        return Intact(lambda: plain(*args, **kwargs))

    return make
