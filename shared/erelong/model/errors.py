"""What Erelong raises."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from erelong.admin.views import Status


class ErelongError(Exception):
    """The base of every error that Erelong raises."""


class NotConfigured(ErelongError):
    """No stack is set, or the one that is set cannot be reached."""


class InvalidDefinition(ErelongError, TypeError, ValueError):
    """A job class cannot work as it is written."""


class InvalidJob(ErelongError, TypeError, ValueError):
    """An argument or option is wrong. Nothing was enqueued."""


class UnknownJob(InvalidJob):
    """No job class has this name."""


class KeyReused(InvalidJob):
    """An idempotency key came back with a different request, chain or batch."""


class JobNotFound(ErelongError, LookupError):
    """The ledger has no such job."""


class RecordNotFound(ErelongError, LookupError):
    """An application object named by a GlobalID no longer exists."""


class NewerFormat(ErelongError):
    """A later release of Erelong wrote this, and this release must leave it alone."""


class ResultNotKept(ErelongError):
    """A job succeeded, but what it returned could not be stored, or not with its type."""


class JobFailed(ErelongError):
    """The job whose result was asked for is dead, discarded or cancelled."""

    def __init__(self, status: "Status") -> None:
        super().__init__(status)
        self.status = status

    def __str__(self) -> str:
        status = self.status
        ended = "is dead" if status.state == "dead" else f"was {status.state}"
        error = status.error if status.state != "cancelled" else None
        cause = f" {error.type}: {error.message}" if error else ""
        return f"The job {status.id} ({status.job}) {ended}.{cause}"


class WaitTimeout(ErelongError):
    """The signal that a job waited for did not come in time."""


class MailboxFull(ErelongError):
    """A job has too many signals that it has not taken, so this one was not sent."""


class ServiceError(ErelongError):
    """A call to AWS failed. It may still have taken effect."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence to end an error with, or nothing if no choice is close."""
    import difflib

    folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(word[:100].casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def quoted(text: object) -> str:
    """Someone's input, short enough and safe to repeat in an error."""
    shown = repr(text[:100] if isinstance(text, str) else text)
    return shown if len(shown) <= 100 else f"{shown[:100]}…"
