"""What lies between a botocore client and a service: time, and every way that a call can fail."""

import contextlib
from functools import partial

from erelong.util.clock import MINUTE, SECOND


class Refusal(Exception):
    """Shaped like botocore's ClientError."""

    def __init__(self, code, **response):
        super().__init__(code)
        self.response = {"Error": {"Code": code}, **response}


class Client:
    def __init__(self, world, service):
        self._world, self._service = world, service
        self._down_until = 0

    def __getattr__(self, operation):
        return partial(self._call, getattr(self._service, operation))

    def get_paginator(self, operation):
        return Paginator(getattr(self, operation))

    def query(self, **request):
        # Most of the sweeper's hundreds of queries find nothing. They would be most of the run.
        if self._service.is_empty(request):
            return {"Items": []}
        return self._call(self._service.query, **request)

    def _call(self, operation, **request):
        kernel, strikes = self._world.kernel, self._strikes
        self._travel()
        if strikes("outage"):
            self._down_until = kernel.now + kernel.between(SECOND, 5 * MINUTE)
        flaky = type(self._service).__name__ == self._world.weather.flaky
        down = kernel.now < self._down_until or (flaky and strikes("service flaky"))
        if down or strikes("call refused"):
            kernel.note(operation.__name__, "refused")
            raise Refusal("ServiceUnavailable")
        # BatchWriteItem takes no condition, so nothing could guard against one that lands late.
        if operation.__name__ != "batch_write_item" and strikes(
            "call lands after its caller gave up"
        ):
            kernel.later(kernel.between(1000, MINUTE), partial(_unanswered, operation, request))
            raise Refusal("RequestTimeout")
        if strikes("answer lost"):
            _unanswered(operation, request)
            self._travel()
            raise Refusal("RequestTimeout")
        if strikes("call silently repeated"):
            _unanswered(operation, request)
            kernel.block(kernel.between(1000, 10 * SECOND))
        try:
            return operation(**request)
        finally:
            self._travel()

    def _strikes(self, fault):
        return not self._world.kernel.process.sheltered and self._world.weather.strikes(fault)

    def _travel(self):
        kernel, strikes = self._world.kernel, self._strikes
        longest = 20 * SECOND if strikes("call stalled") else 30_000
        kernel.block(kernel.between(longest // 100, longest))
        if strikes("crash at a call"):
            kernel.kill(kernel.process, "crash")


class Paginator:
    def __init__(self, call):
        self.paginate = lambda **request: [call(**request)]


def _unanswered(operation, request):
    with contextlib.suppress(Refusal):
        operation(**request)
