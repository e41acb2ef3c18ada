"""Sending a standard `EmailMessage` through SES, now or as a job."""

import random
from typing import TYPE_CHECKING, Unpack

from erelong.engine.enqueue.options import Options
from erelong.execution.current import current_job
from erelong.execution.fields.codec import Sensitive
from erelong.handle import Handle
from erelong.job import Job
from erelong.model.directives import Fail, Throttled
from erelong.model.errors import NotConfigured, ServiceError
from erelong.model.ports import Mailer
from erelong.store import backend

if TYPE_CHECKING:
    from email.message import Message

_THROTTLED = ("Throttling", "ThrottlingException")
_REJECTED = ("MessageRejected", "InvalidParameterValue")  # SES would say the same next time
# The longest waits, in seconds. The daily quota covers a rolling 24 hours, so it frees gradually.
_RATE_WAIT = 600
_QUOTA_WAIT = 3600


class DeliverMail(Job, name="erelong.DeliverMail"):
    raw: Sensitive[bytes]
    recipients: Sensitive[list[str]]

    def perform(self) -> str:
        try:
            return _mailer().send(self.raw, self.recipients)
        except ServiceError as error:
            if error.code in _THROTTLED:
                raise Throttled(_throttled_wait(error)) from error
            if error.code in _REJECTED:
                raise Fail from error
            raise


def deliver_later(message: "Message", **options: Unpack[Options]) -> Handle:
    """Check the message and enqueue it. The options are `enqueue`'s, such as `delay` and `at`."""
    return _job(message).enqueue(**options)


def deliver_now(message: "Message") -> str:
    """Send the message from this process. Returns SES's id for it."""
    job = _job(message)
    return _mailer().send(job.raw, job.recipients)


def mail_is_on() -> bool:
    return backend.current().mailer is not None


def _mailer() -> Mailer:
    if mailer := backend.current().mailer:
        return mailer
    raise NotConfigured("Mail is off. Deploy with MailSender set to an address verified in SES.")


def _job(message: "Message") -> DeliverMail:
    from erelong.mail import composing  # `email` is slow to import

    raw, recipients = composing.compose(message, _mailer().sender)
    return DeliverMail(raw=raw, recipients=recipients)


def _throttled_wait(error: ServiceError) -> float:
    """Longer each time, and spread out, so that a backlog does not come back all at once."""
    if "daily" in str(error).lower():
        longest = _QUOTA_WAIT
    else:
        record = current_job().record
        snoozes = record.snoozes if record else 0
        longest = min(10 * 2 ** min(snoozes, 10), _RATE_WAIT)
    return random.uniform(longest / 2, longest)
