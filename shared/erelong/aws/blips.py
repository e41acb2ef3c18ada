"""Outlasting a short fault in AWS or the network. botocore's own retries end in under a second."""

import random
import time
from collections.abc import Callable
from typing import TypeVar

from erelong.util import clock

T = TypeVar("T")

PATIENCE = 3.0  # seconds
_PAUSE = 0.2  # seconds, up to twice this

# When a call to each service last ran out of patience. The calls that follow within PATIENCE get
# only botocore's retries, so an outage delays an enqueue once, and not once for each of its calls.
_gave_up: dict[str, float] = {}


def outlast(service: str, request: Callable[[], T]) -> T:
    """Repeat `request` for PATIENCE seconds while it fails in a way that may pass."""
    began = time.monotonic()
    is_down = service in _gave_up and began - _gave_up[service] < PATIENCE
    pauses_left = PATIENCE / _PAUSE  # counted as well as timed, since tests skip the pauses
    while True:
        try:
            answer = request()
        except Exception as error:
            if not _may_pass(error):
                raise
            if is_down or pauses_left <= 0 or time.monotonic() - began >= PATIENCE:
                _gave_up[service] = time.monotonic()
                raise
            pauses_left -= 1
            clock.back_off(random.uniform(_PAUSE, 2 * _PAUSE))
        else:
            _gave_up.pop(service, None)
            return answer


def forget() -> None:
    _gave_up.clear()


def _may_pass(error: Exception) -> bool:
    """Whether botocore would have gone on retrying, had it been allowed to."""
    from botocore import exceptions

    if isinstance(error, exceptions.ClientError):
        retries = error.response.get("ResponseMetadata", {})
        return bool(retries.get("MaxAttemptsReached") or retries.get("RetryQuotaReached"))
    is_network = isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
    return is_network and "CERTIFICATE_VERIFY_FAILED" not in str(error)
