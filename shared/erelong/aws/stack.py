"""Finding a deployed stack's resources from its name."""

import os

import msgspec

from erelong.aws import mail
from erelong.aws.blobs import S3Blobs
from erelong.aws.channels import Topic, chats
from erelong.aws.clients import call
from erelong.aws.queues import SqsQueues
from erelong.aws.table import DynamoTable
from erelong.aws.timers import StateMachine
from erelong.model import bounds
from erelong.model.errors import NotConfigured, ServiceError
from erelong.model.ports import Backend, Mailer
from erelong.util import clock


class Settings(msgspec.Struct, frozen=True):
    """The template's `Settings` parameter."""

    stack: str
    table: str
    bucket: str
    timer: str
    topic: str
    mail_sender: str = ""
    retention_days: int = bounds.RETENTION // clock.DAY
    template: int = 1


def settings(stack: str) -> Settings:
    """The stack's settings, from the environment in its own functions and otherwise from SSM."""
    if given := os.environ.get("ERELONG_SETTINGS"):
        own = msgspec.json.decode(given, type=Settings)
        if own.stack == stack:
            return own
    try:
        answer = call("ssm", "get_parameter", Name=f"/erelong/{stack}/settings")
    except ServiceError as error:
        if error.code == "AccessDeniedException":  # a wrong stack name can cause this too
            hint = f"Check that the stack is named {stack!r}, and that you have its EnqueuePolicy."
            raise ServiceError(f"{hint} {error}", error.code) from error
        if error.code != "ParameterNotFound":
            raise
        raise NotConfigured(
            f"There is no Erelong stack named {stack!r} in this account and region. "
            "Check ERELONG_STACK, AWS_PROFILE and AWS_REGION."
        ) from None
    return msgspec.json.decode(answer["Parameter"]["Value"], type=Settings)


def connect(stack: str, found: Settings | None = None) -> Backend:
    found = found or settings(stack)
    queues = SqsQueues(stack)
    return Backend(
        stack=stack,
        table=DynamoTable(found.table),
        queues=queues,
        timers=StateMachine(found.timer, queues),
        blobs=S3Blobs(found.bucket),
        topic=Topic(found.topic),
        retention=found.retention_days * clock.DAY,
        template=found.template,
        chats=lambda: chats(stack),
        mailer=Mailer(found.mail_sender, mail.send) if found.mail_sender else None,
    )
