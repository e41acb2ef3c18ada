"""One botocore client for each service, shared by all threads and made again after a fork."""

import os
import threading
from collections.abc import Iterator
from typing import Any

from erelong.aws import blips
from erelong.model.errors import ServiceError

# In seconds. SQS's long polls take 20, and the producer function may take 29.
_READ_TIMEOUTS = {"sqs": 25, "s3": 25, "lambda": 35}
# botocore can wait 7 s over four throttled attempts, and a long wait can do without its timer.
_ATTEMPTS = {"stepfunctions": 2}

_clients: dict[str, Any] = {}
_session: Any = None
_lock = threading.Lock()


def client(service: str) -> Any:
    if service not in _clients:
        with _lock:
            if service not in _clients:
                _clients[service] = _create(service)
    return _clients[service]


def call(service: str, operation: str, **params: Any) -> Any:
    try:
        return blips.outlast(service, lambda: getattr(client(service), operation)(**params))
    except Exception as error:
        raise _failure(service, operation, error) from error


def each_page(service: str, operation: str, **params: Any) -> Iterator[Any]:
    try:
        yield from client(service).get_paginator(operation).paginate(**params)
    except Exception as error:
        raise _failure(service, operation, error) from error


def response_of(error: BaseException | None) -> dict[str, Any]:
    return getattr(error, "response", None) or {}


def reset() -> None:
    """Forget the clients, their connections and their credentials."""
    global _session, _lock
    _clients.clear()
    blips.forget()
    _session, _lock = None, threading.Lock()


def _failure(service: str, operation: str, error: Exception) -> ServiceError:
    code = response_of(error).get("Error", {}).get("Code", "")
    return ServiceError(f"{service} {operation} failed: {error}", code)


def _create(service: str) -> Any:
    global _session
    import botocore.session
    from botocore.config import Config

    from erelong.aws import loading, shortcuts

    if _session is None:
        _session = botocore.session.get_session()
        data_path = _session.get_config_variable("data_path")
        _session.register_component("data_loader", loading.loader(data_path))
    config = Config(
        retries={"mode": "standard", "total_max_attempts": _ATTEMPTS.get(service, 4)},
        connect_timeout=3,
        read_timeout=_READ_TIMEOUTS.get(service, 10),
        max_pool_connections=64,
        parameter_validation=False,
        tcp_keepalive=True,
    )
    # botocore reads only AWS_DEFAULT_REGION, though the AWS CLI and ECS set AWS_REGION.
    made = _session.create_client(service, os.environ.get("AWS_REGION") or None, config=config)
    shortcuts.take(made)
    return made


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=reset)
