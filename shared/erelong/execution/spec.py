"""Everything that a job class declares, checked once as the class is defined."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

from erelong.execution import keys, rules
from erelong.execution.arguments import Arguments
from erelong.execution.hooks import Hooks
from erelong.execution.ordering import Debounce, InOrder
from erelong.execution.returns import Returns
from erelong.execution.rules import (
    Backoff,
    Cron,
    DiscardOn,
    Errors,
    KeySource,
    Limit,
    Rate,
    RetryOn,
)
from erelong.model import bounds, checks
from erelong.model.errors import InvalidDefinition, InvalidJob, quoted, suggest
from erelong.model.record import BUILT_IN, Record
from erelong.util.clock import Duration

_NAME = re.compile(r"\w[\w.:\\/-]{0,199}")


class ClassOptions(TypedDict, total=False):
    """A job's class keywords. Subclasses inherit all but `name` and `aliases`."""

    name: str
    aliases: Sequence[str]
    queue: str
    max_attempts: int
    backoff: Backoff
    timeout: Duration | None
    deadline: Duration | None
    retry_on: RetryOn | Sequence[RetryOn]
    discard_on: Errors
    on_crash: Literal["retry", "bury"]
    isolated: bool
    alert: bool
    unique_for: Duration | None
    unique_key: KeySource | None
    concurrency: Limit | None
    rate_limit: Rate | None
    order: InOrder | None
    debounce: Debounce | None
    tenant: KeySource | None
    cron: Cron | None


class Spec:
    def __init__(self, cls: type, given: Mapping[str, Any], namespace: Mapping[str, Any]) -> None:
        self.cls = cls
        self.given = given
        self.arguments = Arguments(cls, namespace)
        self.returns = Returns(cls, namespace)
        try:
            self._read_names(given)
            self._read_options([given, *(spec.given for spec in _inherited(cls))])
            self.hooks = Hooks(cls)
        except (InvalidJob, InvalidDefinition) as error:
            raise InvalidDefinition(f"{cls.__name__}: {error}") from None

    def _read_names(self, given: Mapping[str, Any]) -> None:
        for option in given.keys() - (known := ClassOptions.__annotations__).keys():
            raise InvalidDefinition(f"there is no option {option!r}.{suggest(option, known)}")
        self.name: str = given.get("name", self.cls.__name__)
        aliases = given.get("aliases", ())
        self.aliases: tuple[str, ...] = (aliases,) if isinstance(aliases, str) else tuple(aliases)
        for name in (self.name, *self.aliases):
            if not isinstance(name, str) or not _NAME.fullmatch(name):
                raise InvalidDefinition(f"{quoted(name)} cannot be a name: use letters and . _ - :")
            if name.startswith(BUILT_IN) and not self.cls.__module__.startswith(BUILT_IN):
                raise InvalidDefinition(f"names that start with {BUILT_IN!r} are Erelong's own.")

    def _read_options(self, layers: list[Mapping[str, Any]]) -> None:
        options = {name: value for layer in reversed(layers) for name, value in layer.items()}
        self.queue = checks.queue(options.get("queue", "default"))
        attempts = options.get("max_attempts", 10)
        self.max_attempts = checks.count("max_attempts", attempts, bounds.MAX_ATTEMPTS)
        self.backoff: Backoff = options.get("backoff", rules.default_backoff)
        rules.check_backoff(self.backoff)
        self.timeout, self.deadline, self.unique_for = (
            0 if options.get(name) is None else checks.period(name, options[name])
            for name in ("timeout", "deadline", "unique_for")
        )
        # Error rules add up, and a subclass's come first.
        self.error_rules = [rule for layer in layers for rule in _error_rules(layer)]
        if options.get("on_crash", "retry") not in ("retry", "bury"):
            raise InvalidDefinition(f"on_crash is 'retry' or 'bury': {quoted(options['on_crash'])}")
        self.bury_on_crash = options.get("on_crash") == "bury"
        self.isolated = bool(_typed(options, "isolated", bool))
        self.alert: bool = _typed(options, "alert", bool) is not False
        self.concurrency: Limit | None = _typed(options, "concurrency", Limit)
        self.rate_limit: Rate | None = _typed(options, "rate_limit", Rate)
        self.order: InOrder | None = _typed(options, "order", InOrder)
        self.debounce: Debounce | None = _typed(options, "debounce", Debounce)
        self.cron: Cron | None = _typed(options, "cron", Cron)
        self.unique_key: KeySource | None = options.get("unique_key")
        self.tenant: KeySource | None = options.get("tenant")

    @property
    def built_in(self) -> bool:
        return self.name.startswith(BUILT_IN)

    def deadline_of(self, record: Record) -> int:
        """Zero is none. A redrive lifts it, and a job that has been suspended has met it."""
        if record.suspended:
            return 0
        if self.deadline and not record.deadline and not record.redriven_at:
            return record.scheduled_for + self.deadline
        return record.deadline

    def key(self, job: object, source: KeySource, group: str | None = None) -> str:
        return self.digest(rules.key_of(job, source), group)

    def digest(self, value: object, group: str | None = None) -> str:
        try:
            return keys.digest(group or self.name, value)
        except TypeError as error:
            raise InvalidJob(f"{self.cls.__name__}: a key must be plain data. {error}") from None


def spec_of(job: object) -> Spec:
    spec: Spec = job._spec  # type: ignore[attr-defined]
    return spec


def _inherited(cls: type) -> list[Spec]:
    return [vars(base)["_spec"] for base in cls.__mro__[1:] if "_spec" in vars(base)]


def _error_rules(options: Mapping[str, Any]) -> list[RetryOn | DiscardOn]:
    discard = DiscardOn(rules.error_classes("discard_on", options.get("discard_on", ())))
    given = options.get("retry_on", ())
    listed = given if isinstance(given, list | tuple) else [given]
    return [discard, *(rule if isinstance(rule, RetryOn) else RetryOn(rule) for rule in listed)]


def _typed(options: Mapping[str, Any], name: str, kind: type) -> Any:
    value = options.get(name)
    if value is not None and not isinstance(value, kind):
        raise InvalidDefinition(f"{name} must be a {kind.__name__}, not {quoted(value)}.")
    return value
