"""Cutting the process off from real AWS, and stopping its clock."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import botocore.loaders
import botocore.session
import moto
import time_machine

from erelong.local.template import REGION
from erelong.store import backend
from erelong.util import clock

_FAKE = {
    "AWS_ACCESS_KEY_ID": "local",
    "AWS_SECRET_ACCESS_KEY": "local",
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_DROPPED = ("AWS_", "MOTO_", "TEST_SERVER_MODE", "ERELONG_ADAPTER", "ERELONG_SETTINGS")

# One loader for every session, since reading the service models is most of a new client's cost.
_loader = functools.cache(botocore.loaders.create_loader)


@contextlib.contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set these variables, or with None unset them, and put back only these afterwards."""

    def apply(changes: Mapping[str, str | None]) -> None:
        for name, value in changes.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in values if os.environ.get(name) != values[name]}
    apply(values)
    try:
        yield
    finally:
        apply(before)


@contextlib.contextmanager
def fake_aws(variables: Mapping[str, str]) -> Iterator[None]:
    dropped = dict.fromkeys(name for name in os.environ if name.startswith(_DROPPED))
    with (
        environment({**dropped, **_FAKE, **variables}),
        mock.patch.object(botocore.session, "create_loader", _loader),
        moto.mock_aws(config={"core": {"mock_credentials": False}}),
        backend.using(None),
    ):
        yield


@contextlib.contextmanager
def stopped_clock() -> Iterator[Callable[[int], None]]:
    """Stop the clock. Yields a function that moves it forward to a given time."""
    start = clock.whole_seconds(clock.now())
    with time_machine.travel(start, tick=False) as traveller:

        def move_to(moment: int) -> None:
            if moment > clock.now():
                traveller.move_to(moment / clock.SECOND)

        def sleep(seconds: float) -> Any:
            move_to(clock.now() + clock.span(seconds))

        with clock.stopped(sleep):
            yield move_to
