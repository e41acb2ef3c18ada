"""From what an attempt returned or raised to its one outcome. Nothing here raises."""

import traceback

import msgspec

from erelong.execution import events, rules, secrets
from erelong.execution.rules import DiscardOn, RetryOn
from erelong.execution.spec import Spec
from erelong.model import bounds
from erelong.model.directives import Discard, Fail, OutOfTime, Retry, Snooze, Throttled
from erelong.model.failure import Failure, failure
from erelong.model.outcomes import Buried, Discarded, Done, Outcome, Retried, Snoozed
from erelong.model.record import NO_RESULT, Record
from erelong.util.text import to_json


class JobTimeout(Exception):
    """An attempt ran out of time. Name it in `retry_on` or `discard_on`."""


class JobCrashed(Exception):
    """An attempt's process ended before its outcome was stored."""


def returned(result: object) -> Done:
    """The work is done, so a result that cannot be kept is replaced by a note."""
    if result is None:
        return Done(NO_RESULT)
    try:
        data = to_json(msgspec.to_builtins(result, enc_hook=_model_dump, str_keys=True)).encode()
        problem = "it is larger than 64 KiB" if len(data) > bounds.MAX_RESULT_BYTES else ""
    except (Exception, SystemExit):
        problem = "it cannot be written as JSON"
    if problem:
        data = to_json(f"[a {type(result).__name__} result was not kept: {problem}]").encode()
    return Done(msgspec.Raw(data))


def raised(spec: Spec, record: Record, job: object, error: BaseException) -> Outcome:
    if isinstance(error, Snooze | OutOfTime):
        if record.snoozes >= bounds.MAX_SNOOZES and not isinstance(error, Throttled):
            return Buried(failure("Runaway", f"The job snoozed {record.snoozes:,} times."))
        return Snoozed(error.delay if isinstance(error, Snooze) else 0)
    lost = isinstance(error, JobTimeout | JobCrashed)
    record_of_it = describe(job, error, unknown=lost and spec.bury_on_crash)
    if record_of_it.outcome_unknown or isinstance(error, Fail):
        return Buried(record_of_it)
    rule = next((rule for rule in spec.error_rules if isinstance(error, rule.errors)), None)
    if isinstance(error, Discard) or (isinstance(rule, DiscardOn) and not isinstance(error, Retry)):
        return Discarded(record_of_it)
    return _retried(spec, record, error, record_of_it, rule if isinstance(rule, RetryOn) else None)


def describe(job: object, error: BaseException, *, unknown: bool = False) -> Failure:
    # A signal raised from an error stands for that error.
    cause = error.__cause__ if isinstance(error, Retry | Fail | Discard) else None
    error = cause or error
    try:
        message = str(error)
        trace = _traceback(error) if error.__traceback__ else ""
    except (Exception, SystemExit):
        message, trace = "[the exception cannot be shown as text]", ""
    message, trace = secrets.scrub(message, job), secrets.scrub(trace, job)
    kind = type(error)
    path = f"{kind.__module__}.{kind.__qualname__}"
    return failure(kind.__name__, message, trace, unknown=unknown, path=path)


def _traceback(error: BaseException) -> str:
    """From the user's first frame on. The frames that led to it are the same for every job."""
    first = error.__traceback__
    while first and first.tb_next and _is_plumbing(first.tb_frame.f_globals.get("__name__")):
        first = first.tb_next
    return "".join(traceback.format_exception(type(error), error, first))


def _is_plumbing(module: object) -> bool:
    return str(module).partition(".")[0] in ("erelong", "asyncio")


def _retried(
    spec: Spec, record: Record, error: BaseException, failed: Failure, rule: RetryOn | None
) -> Outcome:
    number, most = record.attempts, record.max_attempts
    if rule and rule.attempts:
        number, most = record.rule_attempts.get(rule.name, 0) + 1, rule.attempts
    if number >= most:
        return Buried(failed)
    backoff = spec.backoff if rule is None or rule.wait is None else rule.wait
    if isinstance(error, Retry) and error.after is not None:
        wait = error.after
    else:
        try:
            wait = rules.backoff_wait(backoff, number)
        except (Exception, SystemExit) as mistake:
            events.log_ignored(rules.backoff_wait, None, mistake)
            wait = rules.backoff_wait(rules.default_backoff, number)
    return Retried(failed, wait, rule.name if rule else "")


def _model_dump(value: object) -> object:
    return value.model_dump(mode="json")  # type: ignore[attr-defined]
