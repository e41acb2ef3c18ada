"""Checks on a deployed stack, each with the way to mend what it finds."""

from collections.abc import Callable, Iterator

from erelong.admin import capacity, producer, queues
from erelong.admin.jobs import Json
from erelong.aws import channels, control
from erelong.aws.stack import settings
from erelong.engine.recovery import alerts
from erelong.model.document import Key, Lane
from erelong.model.errors import ErelongError
from erelong.model.findings import Finding
from erelong.model.ports import Alert
from erelong.store import backend
from erelong.util import ids

Remedy = Callable[[ErelongError], str]

_RESTORE = (
    "See whether it was changed by hand (CloudFormation's drift detection), and deploy again."
)
_LONG_LAG = 900  # seconds
_SANDBOX_MAILS_A_DAY = 200


def examine(remedy: Remedy) -> Iterator[Finding]:
    """Run every check. `remedy` gives the fix for a caller's error, such as a missing right."""
    for name, check in _CHECKS.items():
        try:
            yield from check(name)
        except ErelongError as error:
            if check in (_concurrency, _mail):  # a quota that cannot be read breaks nothing
                yield Finding(name, "warning", f"It could not be checked. {error}", remedy(error))
                continue
            fatal = check in (_credentials, _stack)
            yield Finding(name, "failed", str(error), remedy(error) or ("" if fatal else _RESTORE))
            if fatal:
                return


def send_test_alert(remedy: Remedy) -> Iterator[Finding]:
    stack = backend.current().stack
    text = "This is a test from `erelong alert-test`. Alerts about dead jobs arrive here."
    for name, channel in alerts.channels().items():
        try:
            channel(Alert(f"[{stack}] Test alert", text, "", "-"))
            yield Finding(name, "ok", "It took the alert.")
        except ErelongError as error:
            fix = _RESTORE if name == "topic" else f"Check its URL, in SSM under {_chats_path()}"
            yield Finding(name, "failed", str(error), remedy(error) or fix)
    yield from (found for found in _alerts("readers") if found.status != "ok")


def _credentials(name: str) -> Iterator[Finding]:
    yield Finding(name, "ok", control.identity())


def _stack(name: str) -> Iterator[Finding]:
    yield Finding(name, "ok", backend.current().stack)


def _ledger(name: str) -> Iterator[Finding]:
    table = backend.current().table
    table.get(Key("doctor"))
    table.shard(Lane.DEAD.shard(0), "0", "1", 1, False)
    yield Finding(name, "ok", "The table and its index answer.")


def _bucket(name: str) -> Iterator[Finding]:
    blobs, key = backend.current().blobs, f"arguments/doctor-{ids.random(8)}"
    blobs.put(key, b"{}")
    try:
        blobs.get(key)
    finally:
        blobs.delete(key)
    yield Finding(name, "ok", "It stores large arguments.")


def _timer(name: str) -> Iterator[Finding]:
    status = control.timer_status(settings(backend.current().stack).timer)
    yield Finding(
        name, "ok" if status == "ACTIVE" else "failed", f"It is {status.lower()}.", _RESTORE
    )


def _producer(name: str) -> Iterator[Finding]:
    known = set(queues.names())
    jobs = producer.catalogue()
    fix = "Set tool.erelong.jobs to the package that holds them, and deploy."
    yield Finding(name, "ok" if jobs else "warning", f"It knows {len(jobs)} job classes.", fix)
    for job in jobs:
        if job["queue"] not in known:
            problem = f"{job['name']} names the queue {job['queue']}, which the stack lacks."
            yield Finding(name, "failed", problem, "Add the queue to the settings, and deploy.")


def _queues(name: str) -> Iterator[Finding]:
    found = queues.overview()
    yield from map(_queue, found["queues"])
    letters, name = found["dead_letters"], "dead-letter queue"
    if letters["mapping"] != "enabled":
        fix = "Enable the failure function's event source mapping in Lambda, or deploy again."
        yield Finding(name, "failed", "Nothing reads it, so no death is alerted.", fix)
    elif letters["ready"]:
        fix = f"If they stay, read the logs in /erelong/{backend.current().stack}/failure."
        yield Finding(name, "warning", f"{letters['ready']:,} messages are waiting.", fix)
    else:
        yield Finding(name, "ok", "The failure function reads it.")


def _queue(queue: Json) -> Finding:
    name, stack = f"queue {queue['name']}", backend.current().stack
    pause, resume = (
        f"`erelong {verb} --stack {stack} {queue['name']}`" for verb in ("pause", "resume")
    )
    attributes = control.queue_attributes(stack, queue["name"])
    mappings = control.mappings(attributes["QueueArn"])
    if "RedrivePolicy" not in attributes:
        return Finding(name, "failed", "It has no dead-letter queue.", _RESTORE)
    if not all(mapping.get("FunctionResponseTypes") for mapping in mappings):
        problem = "Its mapping ignores partial failures, so messages that are handed back are lost."
        return Finding(name, "failed", problem, "Give the mapping ReportBatchItemFailures.")
    if queue["warning"]:
        return Finding(name, "failed", queue["warning"], f"Run {pause} or {resume}.")
    if queue["paused"]:
        return Finding(name, "warning", f"It was paused at {queue['paused_at']}.", f"Run {resume}.")
    if queue["lag_exact"] and queue["lag"] > _LONG_LAG:
        fix = f"Read the logs in /erelong/{stack}/consumer, or raise its concurrency."
        problem = f"A job has been due for {queue['lag'] / 60:,.0f} minutes."
        return Finding(name, "warning", problem, fix if mappings else "Run `erelong work`.")
    return Finding(name, "ok", f"{'The consumer' if mappings else 'Only `erelong work`'} reads it.")


def _concurrency(name: str) -> Iterator[Finding]:
    yield capacity.compare(capacity.of_stack())


def _mail(name: str) -> Iterator[Finding]:
    if backend.current().mailer is None:
        return
    if 0 <= control.mails_a_day() <= _SANDBOX_MAILS_A_DAY:
        problem = (
            "SES is in its sandbox in this region: it sends only to verified addresses, one mail a "
            f"second and {_SANDBOX_MAILS_A_DAY} a day."
        )
        yield Finding(name, "warning", problem, "Request production access in the SES console.")
    else:
        yield Finding(name, "ok", "SES is out of its sandbox.")


def _alerts(name: str) -> Iterator[Finding]:
    stack = backend.current()
    confirmed, pending = control.subscribers(settings(stack.stack).topic)
    chats = len(stack.chats())
    if pending:
        problem = f"{pending} of the topic's subscriptions are not confirmed."
        yield Finding(name, "warning", problem, "Follow the link in the mail that SNS sent.")
    if confirmed or chats:
        fix = "Subscribe to the stack's AlertTopicArn: CloudWatch's alarms go only there."
        detail = f"Subscribers to the topic: {confirmed}. Chats: {chats}."
        yield Finding(name, "ok" if confirmed else "warning", detail, fix)
    else:
        fix = f"Set tool.erelong.alerts, or put an Apprise URL in SSM under {_chats_path()}"
        yield Finding(name, "warning", "Nobody would hear of a dead job.", fix)


def _chats(name: str) -> Iterator[Finding]:
    for chat in channels.unusable_chats(backend.current().stack):
        fix = f"Put an Apprise URL, such as slack://..., in {_chats_path()}{chat}"
        yield Finding(f"chat {chat}", "failed", "Its URL is not one that Apprise knows.", fix)


def _chats_path() -> str:
    return f"/erelong/{backend.current().stack}/alerts/"


_CHECKS = {
    "credentials": _credentials,
    "stack": _stack,
    "ledger": _ledger,
    "bucket": _bucket,
    "timer": _timer,
    "producer": _producer,
    "queues": _queues,
    "concurrency": _concurrency,
    "mail": _mail,
    "alerts": _alerts,
    "chats": _chats,
}
