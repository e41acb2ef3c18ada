"""Each name that Erelong uses and a library does not promise, with the bound on that library.

When one fails, the library has changed: mend the module that the test names, then move the bound.
Django's are tested in tests/django.
"""

import contextvars
import ssl
import tomllib
from pathlib import Path

import boto3
import pytest
from botocore.client import BaseClient
from packaging.requirements import Requirement

from erelong.aws import clients
from erelong.util import clock

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


@pytest.mark.parametrize("name", ["aws-lambda-powertools", "boto3", "django", "moto"])
def test_the_library_has_an_upper_bound(name):
    listed = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    found = [one for group in listed for one in map(Requirement, group) if one.name == name]
    assert found
    assert all("<" in {part.operator for part in one.specifier} for one in found)


def test_aws_shortcuts_finds_botocores_tls_context(stack):
    context = clients.client("sqs")._endpoint.http_session._manager.connection_pool_kw[
        "ssl_context"
    ]
    assert isinstance(context, ssl.SSLContext)
    assert "load_verify_locations" in vars(context)


def test_local_gate_sees_every_botocore_call(stack, monkeypatch):
    monkeypatch.setattr(BaseClient, "_make_api_call", lambda _, name, params: (name, params))
    assert boto3.client("sqs").list_queues(MaxResults=1) == ("ListQueues", {"MaxResults": 1})


def test_local_refusals_can_tell_whether_a_client_validates(stack):
    from botocore.validate import ParamValidationDecorator

    assert isinstance(boto3.client("sqs")._serializer, ParamValidationDecorator)
    assert not isinstance(clients.client("sqs")._serializer, ParamValidationDecorator)


def test_local_pollers_find_motos_messages(stack):
    sqs, url = boto3.client("sqs"), stack.queue_url("low")
    sqs.send_message(QueueUrl=url, MessageBody="hello")
    queue = stack.poller("low").queue
    [message] = queue._messages
    assert (message.body, queue._pending_messages) == ("hello", set())
    sqs.receive_message(QueueUrl=url, VisibilityTimeout=60)
    assert queue._pending_messages == {message}
    assert (message.visible_at, message.delayed_until) == (clock.now() // 1000 + 60_000, 0)
    assert "ApproximateNumberOfMessages" in queue.BASE_ATTRIBUTES


def test_dev_endpoint_finds_motos_wire_formats():
    from moto.core.parse import PROTOCOL_PARSERS
    from moto.core.request import Request
    from moto.core.routing import get_service_router
    from moto.core.serialize import get_serializer_class

    headers = {"X-Amz-Target": "AmazonSQS.ListQueues", "Content-Type": "application/x-amz-json-1.0"}
    request = Request.from_primitives("POST", "http://localhost/", headers, b"{}")
    operation, _ = get_service_router("sqs").match(request)
    assert PROTOCOL_PARSERS["json"](operation).parse({"body": b'{"MaxResults": 1}'}) == {
        "MaxResults": 1
    }
    written = get_serializer_class("sqs", "json")(operation).serialize({"QueueUrls": ["one"]})
    assert "one" in str(written["body"])


def test_telemetry_finds_the_keys_that_powertools_adds_to_a_line():
    from aws_lambda_powertools import Logger

    from erelong.aws.powertools import THREAD_LOCAL_KEYS

    def keys():
        THREAD_LOCAL_KEYS.set({"job": "Pay"})
        return Logger("private-uses").thread_safe_get_current_keys()

    assert contextvars.Context().run(keys) == {"job": "Pay"}
