"""Responses, and errors as RFC 9457 problem documents."""

from http import HTTPStatus

import msgspec
from aws_lambda_powertools.event_handler import Response

from erelong.engine.actions import WrongState
from erelong.http import schemas
from erelong.model.directives import Halt
from erelong.model.errors import ErelongError, InvalidJob, JobNotFound, MailboxFull, RecordNotFound
from erelong.util.text import to_json


class Problem(ErelongError):
    def __init__(self, status: int, detail: str, **extra: object) -> None:
        super().__init__(detail)
        self.status, self.extra = status, extra


def respond(status: int, body: object, **headers: str) -> Response[str]:
    return Response(status, "application/json", to_json(body), dict(headers))


def problem(status: int, detail: str, **extra: object) -> Response[str]:
    detail = detail.encode(errors="backslashreplace").decode()
    standard = schemas.Problem("about:blank", HTTPStatus(status).phrase, status, detail)
    document = msgspec.structs.asdict(standard) | extra
    return Response(status, "application/problem+json", to_json(document))


def status_of(error: Exception) -> int | None:
    """The status for an error whose text is meant for the caller."""
    match error:
        case Problem():
            return error.status
        case JobNotFound():
            return 404
        case WrongState():
            return 409
        case MailboxFull():
            return 429
        case InvalidJob() | RecordNotFound() | Halt():
            return 422
    return None
