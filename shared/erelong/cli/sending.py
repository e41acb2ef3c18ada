"""Enqueueing a file's jobs, however many: all are checked before any is sent."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from erelong.admin import producer
from erelong.admin.jobs import Json
from erelong.cli import output
from erelong.model import bounds
from erelong.model.errors import ErelongError, InvalidJob, ServiceError
from erelong.util import ids, threads

_JOBS = 500  # in one request, which must end well inside the producer's 29 seconds
_AT_ONCE = 4


class _Request(NamedTuple):
    number: int
    places: list[str]
    jobs: list[Any]


def send(jobs: Sequence[tuple[str, Any]], key: str | None, *, dry_run: bool) -> list[Json]:
    requests, key = _split(jobs), key or ids.random(16)
    if dry_run or len(requests) > 1:  # one request is checked whole by itself
        _each("Checking", requests, lambda request: producer.check(request.jobs))
    if dry_run:
        return []
    try:
        answers = _each(
            "Enqueueing",
            requests,
            lambda request: producer.enqueue_all(
                request.jobs, ids.derived(key, str(request.number))
            ),
        )
    except (ErelongError, KeyboardInterrupt) as error:
        if len(requests) > 1 or isinstance(error, ServiceError | KeyboardInterrupt):
            output.tell(f"Some jobs may be enqueued. To add only the rest, repeat with --key {key}")
        raise
    return [accepted for answer in answers for accepted in answer]


def _split(jobs: Sequence[tuple[str, Any]]) -> list[_Request]:
    requests: list[_Request] = []
    room = 0
    for place, job in jobs:
        try:
            size = producer.size(job)
        except producer.Refused as error:
            raise InvalidJob(f"{place}: {error}") from None
        if size > room or len(requests[-1].jobs) == _JOBS:
            requests.append(_Request(len(requests), [], []))
            room = bounds.MAX_HTTP_BODY_BYTES - bounds.KIB
        requests[-1].places.append(place)
        requests[-1].jobs.append(job)
        room -= size
    return requests


def _each(label: str, requests: list[_Request], call: Callable[[_Request], Any]) -> list[Any]:
    """Make the requests. If several fail, raise the error that comes first in the file."""
    errors: dict[int, ErelongError] = {}

    def one(request: _Request) -> Any:
        try:
            return None if errors else call(request)
        except producer.Refused as error:
            named = error.index is not None or len(request.jobs) == 1
            place = f"{request.places[error.index or 0]}: " if named else ""
            errors[request.number] = InvalidJob(f"{place}{error}")
        except ErelongError as error:
            errors[request.number] = error
        finally:
            advance(len(request.jobs))

    with output.progress(label, sum(len(request.jobs) for request in requests)) as advance:
        answers = threads.each(one, requests, _AT_ONCE)
    if errors:
        raise errors[min(errors)]
    return answers
