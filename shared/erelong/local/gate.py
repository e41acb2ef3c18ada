"""Every AWS call made in the process passes here on its way to moto."""

import contextlib
import contextvars
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

from botocore.client import BaseClient

from erelong.local.resources import Resources

# The logical id of the function or state machine that is running. Empty for the user's code.
caller: contextvars.ContextVar[str] = contextvars.ContextVar("erelong.caller", default="")


class Call(NamedTuple):
    service: str
    operation: str  # as in the API: SendMessage
    params: dict[str, Any]
    caller: str
    client: Any

    def refusal(self, code: str, message: str) -> Exception:
        """The error that botocore would raise for this answer from AWS."""
        answer = {"Error": {"Code": code, "Message": message}, "ResponseMetadata": {}}
        error: Exception = self.client.exceptions.from_code(code)(answer, self.operation)
        return error


Proceed = Callable[[], Any]
Middleware = Callable[[Call, Proceed], Any]


class Interceptor:
    def __init__(self, resources: Resources) -> None:
        self.middleware: list[Middleware] = []  # outermost first. It runs outside the lock
        self.lock = threading.RLock()  # moto is not thread-safe
        self._resources = resources
        self._direct = contextvars.ContextVar("erelong.direct", default=False)

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        send = BaseClient._make_api_call

        def intercepted(client: Any, operation: str, params: dict[str, Any]) -> Any:
            service = client.meta.service_model.service_name
            call = Call(service, operation, dict(params), caller.get(), client)

            def to_moto() -> Any:
                with self.lock:
                    self.prepare(service)
                    return send(client, operation, dict(call.params))  # its hooks may edit them

            proceed: Proceed = to_moto
            for middleware in () if self._direct.get() else reversed(self.middleware):
                proceed = functools.partial(middleware, call, proceed)
            return proceed()

        with mock.patch.object(BaseClient, "_make_api_call", intercepted):
            yield

    def prepared(self, service: str) -> bool:
        return self._resources.exist(service)

    def prepare(self, service: str | None = None) -> None:
        """Create a service's resources, or every service's, if that has not been done."""
        token = self._direct.set(True)
        try:
            with self.lock:
                self._resources.create(service) if service else self._resources.create_all()
        finally:
            self._direct.reset(token)
