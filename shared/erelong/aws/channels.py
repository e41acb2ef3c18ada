"""Where alerts go: the SNS topic, and the chats and webhooks whose URLs are in SSM."""

import contextlib
import contextvars
import functools
import logging
import re
from collections.abc import Iterator
from typing import Any

from erelong.aws.clients import call, client
from erelong.model.errors import ServiceError
from erelong.model.ports import Alert, Channel
from erelong.util.inert import without_markup, without_mentions

_using_a_url = contextvars.ContextVar("erelong.using_an_alert_url", default=False)


class Topic:
    def __init__(self, arn: str) -> None:
        self._arn = arn

    def __call__(self, alert: Alert) -> None:
        routing = {"job": alert.job or "-", "queue": alert.queue}
        call(
            "sns",
            "publish",
            TopicArn=self._arn,
            # Topics are often forwarded to a chat. A subject is printable ASCII, under 100 long.
            Subject=re.sub(r"[^ -~]", "?", without_mentions(alert.title))[:99],
            Message=without_mentions(alert.text),
            MessageAttributes={
                name: {"DataType": "String", "StringValue": value}
                for name, value in routing.items()
            },
        )


def chats(stack: str) -> dict[str, Channel]:
    return {name: functools.partial(_notify, name, url) for name, url in _urls(stack).items()}


def unusable_chats(stack: str) -> list[str]:
    return [name for name, url in _urls(stack).items() if not _is_usable(url)]


def _urls(stack: str) -> dict[str, str]:
    from aws_lambda_powertools.utilities.parameters import SSMProvider

    path = f"/erelong/{stack}/alerts"
    try:
        urls = SSMProvider(boto3_client=client("ssm")).get_multiple(path, decrypt=True)
    except Exception as error:
        raise ServiceError(f"Cannot read the alert URLs under {path}: {error}") from error
    return {name: str(url).strip() for name, url in urls.items()}


def _is_not_ours(record: logging.LogRecord) -> bool:
    return not _using_a_url.get()


@contextlib.contextmanager
def _apprise(url: str) -> Iterator[Any]:
    """An Apprise object, which is empty if the URL is not one that it knows.

    The URL is a secret, and these libraries log it. Their lines are dropped for this call alone.
    """
    import apprise

    for name in ("apprise", "urllib3.connectionpool", "urllib3.connection", "urllib3.poolmanager"):
        logging.getLogger(name).addFilter(_is_not_ours)
    token = _using_a_url.set(True)
    try:
        yield apprise.Apprise(url)
    finally:
        _using_a_url.reset(token)


def _is_usable(url: str) -> bool:
    with _apprise(url) as chat:
        return bool(chat)


def _notify(name: str, url: str, alert: Alert) -> None:
    title, text = without_markup(alert.title), without_markup(alert.text)
    with _apprise(url) as chat:
        if not chat:
            raise ServiceError(f"The alert URL {name!r} is not one that Apprise knows.")
        if not chat.notify(text, title, notify_type="failure", body_format="text"):
            raise ServiceError(f"The alert channel {name!r} did not take the alert.")
