"""The local stack's AWS, for other processes.

Each HTTP request is parsed into an operation and its parameters, and then made as a botocore call
in this process. So it gets the same lock, checks and middleware as any other call to the stack.
"""

import contextlib
import re
import warnings
from collections.abc import Iterator
from typing import Any

import botocore.session
from botocore import xform_name
from botocore.config import Config
from botocore.exceptions import ClientError
from moto.core import request as moto_request
from moto.core.parse import PROTOCOL_PARSERS
from moto.core.routing import get_service_router
from moto.core.serialize import get_serializer_class
from werkzeug.exceptions import NotFound

from erelong.admin import loopback
from erelong.admin.loopback import Reply
from erelong.local.stack import LocalStack
from erelong.local.template import REGION

_SIGNED_FOR = re.compile(r"Credential=[^/]*/\d+/[^/]*/([\w-]+)/aws4_request")
_SERVICES = {"states": "stepfunctions", "monitoring": "cloudwatch"}  # by their signing names


class _Refused(Exception):
    """An error from AWS, in the shape that moto's serializers read."""

    def __init__(self, answer: dict[str, Any]) -> None:
        vars(self).update(answer)
        self.code, self.message = answer["Error"]["Code"], answer["Error"].get("Message", "")


class Endpoint:
    def __init__(self, stack: LocalStack) -> None:
        self._stack = stack
        self._session = botocore.session.get_session()
        self._services = set(self._session.get_available_services())
        self._clients: dict[str, Any] = {}
        self._open = True
        self._session.register("before-call", self._check_open)

    def close(self) -> None:
        """Refuse further calls, or a long poll would reach real AWS once moto has stopped."""
        with self._stack.gate.lock:
            self._open = False

    def _check_open(self, **_: Any) -> None:
        if not self._open:
            raise ConnectionError("The local stack has stopped.")

    def __call__(self, request: loopback.Request) -> Reply:
        signed = _SIGNED_FOR.search(request.headers.get("authorization", ""))
        service = _SERVICES.get(signed[1], signed[1]) if signed else ""
        if service not in self._services:
            return loopback.refusal(400, "This is the local stack's AWS. Call it with an AWS SDK.")
        received = moto_request.Request.from_primitives(
            request.method, f"http://localhost{request.target}", request.headers, request.body
        )
        received.environ["RAW_URI"] = request.target
        received.get_data()  # cache the body, since parsing a form consumes the stream
        try:
            operation, in_path = get_service_router(service).match(received)
        except (NotFound, NotImplementedError):
            return loopback.refusal(400, f"The local stack's {service} has no such operation.")
        protocol = moto_request.determine_request_protocol(operation.service_model, received)
        params = PROTOCOL_PARSERS[protocol](operation).parse(
            {
                "method": received.method,
                "values": received.values,
                "headers": received.headers,
                "body": request.body,
                "url_path": received.path,
                "url_params": in_path,
            }
        )
        status, answer = self._call(service, str(operation.name), params)
        written = get_serializer_class(service, protocol)(operation).serialize(answer)
        body = written["body"]
        return Reply(
            status or written["status_code"],
            {name.lower(): str(value) for name, value in written["headers"].items()},
            body.encode() if isinstance(body, str) else body,
        )

    def _call(self, service: str, operation: str, params: dict[str, Any]) -> tuple[int, Any]:
        """Returns the HTTP status (zero for the operation's default), and the result or error."""
        try:
            answer = getattr(self._client(service), xform_name(operation))(**params)
        except ClientError as error:
            return _status(error.response), _Refused(error.response)
        except ConnectionError:  # the server drops the connection
            raise
        except Exception as error:  # such as moto's NotImplementedError
            return 400, _Refused({"Error": {"Code": "LocalStackError", "Message": repr(error)}})
        read = {name: part.read() for name, part in answer.items() if hasattr(part, "read")}
        return _status(answer), {**answer, **read}

    def _client(self, service: str) -> Any:
        with self._stack.gate.lock:
            if service not in self._clients:
                config = Config(parameter_validation=False, retries={"total_max_attempts": 1})
                self._clients[service] = self._session.create_client(service, REGION, config=config)
            return self._clients[service]


def _status(answer: dict[str, Any]) -> int:
    return int(answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))


def variables(stack: LocalStack, url: str) -> dict[str, str]:
    """The environment that points another process at the endpoint."""
    return {
        "ERELONG_STACK": stack.name,
        "AWS_ENDPOINT_URL": url,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "local",
        "AWS_SECRET_ACCESS_KEY": "local",
    }


@contextlib.contextmanager
def serving(stack: LocalStack, port: int = 0) -> Iterator[dict[str, str]]:
    """Serve the stack's AWS, by default on any free port. Yields the `variables`."""
    warnings.filterwarnings("ignore", r"Exception\(_Refused\)")  # codes that no model lists
    with (
        contextlib.closing(Endpoint(stack)) as aws,
        loopback.running(server := loopback.Server(port, aws)),
    ):
        yield variables(stack, server.url)
