"""Work that botocore repeats on each call or connection, and that Erelong's clients can skip.

The requests, their signatures and retries, and the certificate checks stay botocore's own.
"""

import contextlib
import functools
import json
import threading
from typing import Any

import msgspec

# What Erelong reads from these holds no blob and no timestamp, so their JSON needs no conversion.
_PLAIN_JSON = ("dynamodb", "sqs")


def take(client: Any) -> None:
    model = client.meta.service_model
    if model.service_name in _PLAIN_JSON and model.resolved_protocol == "json":
        client.meta.events.register("before-parse", _parse_plainly)
        client.meta.events.register("before-parameter-build.*.BatchWriteItem", _set_rows_aside)
        client.meta.events.register("before-call.*.BatchWriteItem", _put_rows_back)
    # If a release of botocore moves these private names, connecting is only slower.
    with contextlib.suppress(AttributeError, KeyError):
        _read_authorities_once(client._endpoint.http_session._manager.connection_pool_kw)


def _read_authorities_once(pool: dict[str, Any]) -> None:
    """urllib3 reads the CA bundle into the same context for each connection, at 20 ms a time."""
    context, lock = pool["ssl_context"], threading.Lock()
    read = functools.cache(context.load_verify_locations)

    def once(*places: Any, **named: Any) -> None:
        with lock:
            read(*places, **named)

    context.load_verify_locations = once


def _set_rows_aside(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    """Rows are plain JSON already, and walking the model for each takes half of the call."""
    context["erelong_rows"] = json.dumps(params).encode()
    params["RequestItems"] = {table: [] for table in params["RequestItems"]}


def _put_rows_back(params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
    params["body"] = context.pop("erelong_rows")


def _parse_plainly(
    response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any
) -> None:
    if response_dict["status_code"] == 200:
        with contextlib.suppress(msgspec.DecodeError):  # botocore then parses it as usual
            customized_response_dict.update(msgspec.json.decode(response_dict["body"], type=dict))
            response_dict["body"] = b""
