"""Ways to write a job class that Python allows, but that would silently do the wrong thing."""

import inspect
from collections.abc import Iterator
from typing import Any

from erelong.execution import ordering
from erelong.execution.spec import ClassOptions, Spec
from erelong.model.errors import InvalidJob, quoted, suggest


def in_any_class(spec: Spec) -> Iterator[str]:
    own = vars(spec.cls)
    if "__init__" in own:
        yield "has an __init__, which would run again when the job is loaded. Use before_enqueue."
    declared = {*spec.arguments.names, *inspect.get_annotations(spec.cls)}
    for name in sorted(own.keys() & ClassOptions.__annotations__.keys() - declared):
        if not hasattr(own[name], "__get__"):
            yield (
                f"sets {name} in its body, where it is not an option. Write "
                f"`class {spec.cls.__name__}(Job, {name}=...)`, or annotate it as a ClassVar."
            )
    if "failed" in own and not _takes(own["failed"], 2):
        yield "must take the failure in its hook: `def failed(self, failure)`."


def in_a_runnable_class(spec: Spec) -> Iterator[str]:
    """What a base class, which has no `perform` yet, is spared."""
    perform = inspect.getattr_static(spec.cls, "perform")
    if inspect.isgeneratorfunction(perform) or inspect.isasyncgenfunction(perform):
        yield "has a `yield` in perform(), so its body would never run."
    if inspect.isfunction(perform) and not _takes(perform, 1):
        yield "has parameters in perform(). A job's arguments are its annotated fields."
    keyed = (spec.concurrency, spec.rate_limit, spec.order, spec.debounce)
    limits = [rule.key for rule in keyed if rule]
    names = spec.arguments.names
    for key in (spec.unique_key, spec.tenant, *limits):
        if not (key is None or callable(key) or key in names or hasattr(spec.cls, str(key))):
            yield f"has no field {quoted(key)} to use as a key.{suggest(str(key), names)}"
    if spec.unique_key and not spec.unique_for:
        yield "has a unique_key, which needs unique_for."
    yield from ordering.conflicts(spec)
    if spec.cron:
        try:
            spec.arguments.dump(spec.cls())
        except InvalidJob as error:
            yield f"recurs, so it needs defaults that fit all its fields. {error}"


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*[None] * count)
    except TypeError:
        return False
    return True
