"""From what an attempt returned or raised to its one outcome. Nothing here raises."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec

from erelong.execution import events, groups, rules
from erelong.execution.describing import describe as describe
from erelong.execution.rules import RetryOn
from erelong.execution.spec import Spec
from erelong.model import bounds
from erelong.model.directives import Discard, Fail, Retry, Snooze, Suspend, Throttled
from erelong.model.failure import Failure, failure
from erelong.model.outcomes import Buried, Discarded, Done, Outcome, Retried, Snoozed, Suspended
from erelong.model.record import NO_RESULT, Record
from erelong.util.contexts import as_raised
from erelong.util.text import to_json


class JobTimeout(Exception):
    """An attempt ran out of time. Name it in `retry_on` or `discard_on`."""


class JobCrashed(Exception):
    """An attempt's process ended before its outcome was stored."""


def returned(spec: Spec, result: object) -> Done:
    """The work is done, so the job succeeds even if its result cannot be kept."""
    if result is None:
        return Done(NO_RESULT)
    try:
        value = msgspec.to_builtins(result, enc_hook=_model_dump, str_keys=True)
        plain = to_json(value).encode()
        if b"null" in plain:  # msgspec writes NaN and infinity so, and the standard library raises
            json.dumps(value, allow_nan=False)
    except (Exception, SystemExit):
        plain = None
    typed = spec.returns.dump(result, plain)
    if (data := plain or typed) is None or len(data) > bounds.MAX_RESULT_BYTES:
        problem = "is larger than 32 MiB" if data else "cannot be written as JSON"
        return Done(NO_RESULT, error=f"The {type(result).__name__} that it returned {problem}.")
    if plain and typed:
        return Done(msgspec.Raw(b"[%b,%b]" % (plain, typed)), pair=True)
    return Done(msgspec.Raw(data))


def raised(spec: Spec, record: Record, job: object, error: BaseException) -> Outcome:
    group = as_raised(error)
    if (pause := groups.pause(group)) is not None:
        if isinstance(pause, Suspend):
            return Suspended(pause.block)
        if record.snoozes >= bounds.MAX_SNOOZES and not isinstance(pause, Throttled):
            return Buried(failure("Runaway", f"The job snoozed {record.snoozes:,} times."))
        return Snoozed(pause.delay if isinstance(pause, Snooze) else 0)
    error, rule = groups.match(group, _rules(spec, group))
    lost = groups.is_a(error, (JobTimeout, JobCrashed))
    failed = describe(job, error, unknown=lost and spec.bury_on_crash, group=group)
    if failed.outcome_unknown or rule is Fail:
        return Buried(failed)
    if rule is Discard:
        return Discarded(failed)
    asked: list[Any] = [one for one in groups.members(group) if groups.is_a(one, Retry)]
    after = max((one.after for one in asked if one.after is not None), default=None)
    return _retried(spec, record, job, failed, rule if isinstance(rule, RetryOn) else None, after)


def _rules(spec: Spec, error: BaseException) -> Iterator[tuple[groups.Classes, object]]:
    """In order. All that discard are one rule, so that a group's members can agree through any."""
    yield from ((Fail, Fail), (Discard, Discard))
    may_discard = not any(groups.is_a(one, (Retry, Snooze)) for one in groups.members(error))
    for rule in spec.error_rules:
        if isinstance(rule, RetryOn) or may_discard:
            yield rule.errors, rule if isinstance(rule, RetryOn) else Discard


def _retried(
    spec: Spec, record: Record, job: object, failed: Failure, rule: RetryOn | None, wait: int | None
) -> Outcome:
    number, most = record.attempts, record.max_attempts
    if rule and rule.attempts:
        number, most = record.rule_attempts.get(rule.name, 0) + 1, rule.attempts
    if number >= most:
        return Buried(failed)
    backoff = spec.backoff if rule is None or rule.wait is None else rule.wait
    if wait is None:
        try:
            wait = rules.backoff_wait(backoff, number)
        except BaseException as mistake:
            events.log_ignored(rules.backoff_wait, job, mistake)
            wait = rules.backoff_wait(rules.default_backoff, number)
    return Retried(failed, wait, rule.name if rule else "")


def _model_dump(value: object) -> object:
    return value.model_dump(mode="json")  # type: ignore[attr-defined]
