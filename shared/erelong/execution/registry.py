"""Job classes by name. A message can only ever name a class that is listed here."""

import contextlib
import contextvars
import glob
import importlib
import os
import pkgutil
from collections.abc import Callable, Iterator

from erelong.execution.spec import Spec
from erelong.model.errors import InvalidDefinition, UnknownJob, quoted, suggest

_specs: dict[str, Spec] = {}
_staged = contextvars.ContextVar[list[Spec] | None]("erelong.staged", default=None)

# What must happen before the application's code is imported. Each may be called many times.
before_load: list[Callable[[], None]] = []


@contextlib.contextmanager
def staging(specs: list[Spec]) -> Iterator[None]:
    """Add the classes that the block defines to `specs`, in place of registering them."""
    token = _staged.set(specs)
    try:
        yield
    finally:
        _staged.reset(token)


def register(spec: Spec) -> None:
    if (staged := _staged.get()) is not None:
        staged.append(spec)
        return
    names = (spec.name, *spec.aliases)
    for name in names:
        # A class defined again in the same place is a reload, not a clash.
        if name in _specs and _place(_specs[name]) != _place(spec):
            raise InvalidDefinition(
                f"The job name {name!r} is taken by {_place(_specs[name])}. "
                f'Give {_place(spec)} another with name="...".'
            )
    _specs.update(dict.fromkeys(names, spec))


def forget(module: str) -> None:
    """Drop the classes of a module or package that is about to be imported again."""
    for name, spec in list(_specs.items()):
        if f"{spec.cls.__module__}.".startswith(f"{module}."):
            del _specs[name]


def find(name: str) -> Spec | None:
    return _specs.get(name)


def public() -> list[Spec]:
    """The application's job classes, by name."""
    named = sorted(_specs.items())
    return [spec for name, spec in named if name == spec.name and not spec.built_in]


def find_public(name: str) -> Spec:
    spec = find(name)
    if spec is None or spec.built_in:
        hint = suggest(name, [spec.name for spec in public()])
        raise UnknownJob(f"There is no job named {quoted(name)}.{hint}")
    return spec


def load(packages: str | None = None) -> None:
    """Import every module of the comma-separated `packages`, by default ERELONG_JOBS.

    Raises InvalidDefinition for a job of theirs whose fields' types still cannot be resolved.
    """
    listed = os.environ.get("ERELONG_JOBS", "") if packages is None else packages
    for prepare in before_load:
        prepare()
    names, earlier = listed.replace(",", " ").split(), set(_specs.values())
    for name in names:
        import_all(name)
    inside = tuple(f"{name}." for name in names)
    for spec in list(_specs.values()):
        if spec not in earlier or f"{spec.cls.__module__}.".startswith(inside):
            spec.arguments.check()


def import_all(name: str) -> None:
    folders = list(getattr(importlib.import_module(name), "__path__", []))
    inside = {module.name for module in pkgutil.iter_modules(folders)}
    for folder in folders:  # pkgutil leaves out a folder that has no __init__.py
        files = glob.glob("*/**/*.py", root_dir=folder, recursive=True)  # noqa: PTH207
        inside.update(filter(str.isidentifier, (file.partition(os.sep)[0] for file in files)))
    for module in sorted(inside - {"__main__"}):
        import_all(f"{name}.{module}")


def _place(spec: Spec) -> str:
    return f"{spec.cls.__module__}.{spec.cls.__qualname__}"
