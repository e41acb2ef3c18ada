"""Which values are sensitive: in the code that is running, and in a stored job."""

import contextlib
import contextvars
import copy
import re
from collections.abc import Iterator
from typing import Any

from erelong.execution.current import running_job
from erelong.execution.keys import fields_of
from erelong.execution.masking import Mask
from erelong.util import contexts

_watched: contextvars.ContextVar[set[str | bytes]] = contextvars.ContextVar("erelong.secrets")
_FIELD_NAME = re.compile(r"[a-z][A-Za-z_]{0,29}")


@contexts.contextmanager
def watching() -> Iterator[None]:
    """Let secrets be remembered where no job is running, as in a request or a tick."""
    token = _watched.set(set())
    try:
        yield
    finally:
        _watched.reset(token)


def remember(values: list[Any], *, all_keys: bool = False) -> None:
    """For the rest of the attempt, whatever the job then does to its own fields.

    `values` may still be JSON, where a key that looks like a field's name is taken for one.
    """
    if values:
        with contextlib.suppress(RecursionError):  # then `mask` hides everything
            _remembered().update(leaves(values, all_keys=all_keys))


def remember_job(job: Any) -> None:
    remember(values_of(job), all_keys=True)


@contexts.contextmanager
def remembered_on_error(job: Any) -> Iterator[None]:
    """Around the hooks of a job that is not the running one, whose errors may show its values."""
    before = [copy.copy(v) if isinstance(v, dict | list | set) else v for v in values_of(job)]
    try:
        yield
    except BaseException:
        remember(before + values_of(job), all_keys=True)
        raise


def values_of(job: Any) -> list[Any]:
    return [] if job is None else job._spec.arguments.secret_values(vars(job))


def mask(job: Any = None) -> Mask:
    """For all that has been remembered, and for `job`'s fields as they are now."""
    try:
        return Mask({*_remembered(), *leaves(values_of(job))})
    except Exception:  # such as a value that the job has made to contain itself
        return Mask(None)


def leaves(value: Any, *, all_keys: bool = True) -> Iterator[str | bytes]:
    """The strings and other scalars in a value, with the keys of its dicts."""
    if isinstance(value, dict):
        keys = (key for key in value if all_keys or not _FIELD_NAME.fullmatch(str(key)))
        value = [*keys, *value.values()]
    elif not isinstance(value, str | bytes) and (fields := fields_of(value)) is not None:
        value = list(fields.values())
    if isinstance(value, list | tuple | set | frozenset):
        for item in value:
            yield from leaves(item, all_keys=all_keys)
    elif isinstance(value, bytes | str):
        yield value
    elif isinstance(value, bytearray):
        yield bytes(value)
    elif value is not None and not isinstance(value, bool):
        with contextlib.suppress(Exception):  # what cannot be printed cannot leak
            yield str(value)
            yield repr(value)


def _remembered() -> set[str | bytes]:
    job = running_job.get()
    return job.secrets if job else _watched.get(set())
