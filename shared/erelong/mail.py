"""Sending a standard `EmailMessage` through SES, now or as a job."""

import copy
from typing import TYPE_CHECKING, Unpack

from erelong.engine.enqueue.options import Options
from erelong.execution.fields.codec import Sensitive
from erelong.handle import Handle
from erelong.job import Job
from erelong.model import bounds
from erelong.model.directives import Fail
from erelong.model.errors import InvalidJob, NotConfigured, ServiceError, quoted
from erelong.model.ports import Mailer
from erelong.store import backend

if TYPE_CHECKING:
    from email.message import EmailMessage

# SES's limits
_MAX_BYTES = 10 * bounds.MIB
_MAX_RECIPIENTS = 50


class DeliverMail(Job, name="erelong.DeliverMail"):
    raw: Sensitive[bytes]
    recipients: Sensitive[list[str]]

    def perform(self) -> str:
        try:
            return _mailer().send(self.raw, self.recipients)
        except ServiceError as error:
            if error.code == "MessageRejected":  # SES will say the same next time
                raise Fail from error
            raise


def deliver_later(message: "EmailMessage", **options: Unpack[Options]) -> Handle:
    """Check the message and enqueue it. The options are `enqueue`'s, such as `delay` and `at`."""
    return _job(message).enqueue(**options)


def deliver_now(message: "EmailMessage") -> str:
    """Send the message from this process. Returns SES's id for it."""
    job = _job(message)
    return _mailer().send(job.raw, job.recipients)


def mail_is_on() -> bool:
    return backend.current().mailer is not None


def _mailer() -> Mailer:
    if mailer := backend.current().mailer:
        return mailer
    raise NotConfigured("Mail is off. Deploy with MailSender set to an address verified in SES.")


def _job(message: "EmailMessage") -> DeliverMail:
    from email import policy
    from email.message import EmailMessage

    if not isinstance(message, EmailMessage):
        raise InvalidJob(f"Expected an email.message.EmailMessage, not {type(message).__name__}.")
    sender = _mailer().sender
    message = copy.deepcopy(message)
    if "From" not in message:
        message["From"] = sender or "test@example.com"
    if sender and _addresses(message, "From") != [sender]:
        raise InvalidJob(
            f"From must be the stack's MailSender, {sender}: {quoted(message['From'])}."
        )
    recipients = list(dict.fromkeys(_addresses(message, "To", "Cc", "Bcc")))
    if not 1 <= len(recipients) <= _MAX_RECIPIENTS:
        raise InvalidJob(
            f"To, Cc and Bcc need 1 to {_MAX_RECIPIENTS} addresses, not {len(recipients)}."
        )
    del message["Bcc"]
    raw = message.as_bytes(policy=policy.SMTP.clone(cte_type="7bit"))
    if len(raw) > _MAX_BYTES:
        raise InvalidJob(f"The message takes {len(raw):,} bytes, and SES allows {_MAX_BYTES:,}.")
    return DeliverMail(raw=raw, recipients=recipients)


def _addresses(message: "EmailMessage", *headers: str) -> list[str]:
    found = []
    for name in headers:
        for address in (one for header in message.get_all(name, []) for one in header.addresses):
            if not (address.username and address.domain and address.addr_spec.isascii()):
                raise InvalidJob(
                    f"{name} has {quoted(address.addr_spec)}, which SES cannot send to. An address "
                    "is name@domain in ASCII, with an international domain in Punycode."
                )
            found.append(address.addr_spec)
    return found
