"""API Gateway's part: matching a route, and the event that the function gets."""

import base64
import json
import re
import uuid
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from erelong.admin.loopback import Reply as Reply
from erelong.local.functions import FunctionFailed, Functions, PayloadTooLarge
from erelong.local.needs import Need, arn
from erelong.local.template import ACCOUNT
from erelong.util import clock


def request(
    functions: Functions,
    method: str,
    target: str,
    body: bytes,
    headers: Mapping[str, str],
    allowed: Callable[[Need], bool],
) -> Reply:
    url = urlsplit(target)
    routes = sorted(functions.triggers("HttpApi"), key=lambda route: "{" in route[1]["Path"])
    for function, route in routes:
        pattern = re.sub(r"\\\{(\w+)\\\}", r"(?P<\1>[^/]+)", re.escape(route["Path"]))
        if route["Method"].upper() == method.upper() and (match := re.fullmatch(pattern, url.path)):
            resource = f"{route.get('ApiId')}/$default/{method.upper()}{url.path}"
            if not allowed(Need("execute-api:Invoke", arn("execute-api", "", resource))):
                return _own_reply(403, "Forbidden")
            event = _event(method.upper(), route["Path"], url.path, url.query, body, headers)
            event["pathParameters"] = {k: unquote(v) for k, v in match.groupdict().items()}
            try:
                return _reply(functions.invoke(function, event))
            except PayloadTooLarge:
                return _own_reply(413, "Request Entity Too Large")
            except FunctionFailed:
                return _own_reply(500, "Internal Server Error")
    return _own_reply(404, "Not Found")


def _event(
    method: str, route: str, path: str, query: str, body: bytes, headers: Mapping[str, str]
) -> dict[str, Any]:
    lowered = {name.lower(): value for name, value in headers.items()}
    event: dict[str, Any] = {
        "version": "2.0",
        "routeKey": f"{method} {route}",
        "rawPath": path,
        "rawQueryString": query,
        "headers": lowered,
        "requestContext": {
            "accountId": ACCOUNT,
            "apiId": "local",
            "authorizer": {"iam": {"userArn": f"arn:aws:iam::{ACCOUNT}:user/local"}},
            "domainName": "localhost",
            "http": {
                "method": method,
                "path": path,
                "protocol": "HTTP/1.1",
                "sourceIp": "127.0.0.1",
            },
            "requestId": str(uuid.uuid4()),
            "routeKey": f"{method} {route}",
            "stage": "$default",
            "timeEpoch": clock.now() // 1000,
        },
        "isBase64Encoded": False,
    }
    if query:
        pairs = parse_qs(query, keep_blank_values=True).items()
        event["queryStringParameters"] = {name: ",".join(values) for name, values in pairs}
    if body and body.isascii() and "json" in lowered.get("content-type", ""):
        event["body"] = body.decode()
    elif body:
        event.update(body=base64.b64encode(body).decode(), isBase64Encoded=True)
    return event


def _reply(answer: dict[str, Any]) -> Reply:
    body = answer.get("body") or ""
    return Reply(
        answer["statusCode"],
        {name.lower(): value for name, value in answer.get("headers", {}).items()},
        base64.b64decode(body) if answer.get("isBase64Encoded") else body.encode(),
    )


def _own_reply(status: int, message: str) -> Reply:
    body = json.dumps({"message": message}).encode()
    return Reply(status, {"content-type": "application/json"}, body)
