"""Where alerts go: the SNS topic, and the chats and webhooks whose URLs are in SSM."""

import functools
import re
from typing import Any

from erelong.aws.clients import call, client
from erelong.model.errors import ServiceError
from erelong.model.ports import Alert, Channel
from erelong.util.inert import without_markup, without_mentions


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
    return [name for name, url in _urls(stack).items() if not _parsed(url)]


def _urls(stack: str) -> dict[str, str]:
    from aws_lambda_powertools.utilities.parameters import SSMProvider

    path = f"/erelong/{stack}/alerts"
    try:
        urls = SSMProvider(boto3_client=client("ssm")).get_multiple(path, decrypt=True)
    except Exception as error:
        raise ServiceError(f"Cannot read the alert URLs under {path}: {error}") from error
    return {name: str(url).strip() for name, url in urls.items()}


def _parsed(url: str) -> Any:
    """An Apprise object, which is empty if the URL is not one that it knows."""
    import apprise

    apprise.logger.disabled = True  # its messages can hold the URL, which is a secret
    return apprise.Apprise(url)


def _notify(name: str, url: str, alert: Alert) -> None:
    if not (chat := _parsed(url)):
        raise ServiceError(f"The alert URL {name!r} is not one that Apprise knows.")
    title, text = without_markup(alert.title), without_markup(alert.text)
    if not chat.notify(text, title, notify_type="failure", body_format="text"):
        raise ServiceError(f"The alert channel {name!r} did not take the alert.")
