"""The benchmark's stand-in for AWS, for tests that need real sockets or its meters."""

import contextlib

from erelong.local.sandbox import environment
from erelong.store import backend


@contextlib.contextmanager
def pointed_at(aws, **more):
    aws.ask("reset")
    with environment({**aws.environment(), **more}), backend.using(None):
        yield aws
