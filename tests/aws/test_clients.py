"""Erelong's botocore clients skip work, and must send and read just what plain ones do."""

import ssl

import botocore.session
import pytest

from benchmarks import certificate
from benchmarks.standin import remote
from erelong import ServiceError
from erelong.aws import clients, loading
from stand_in import pointed_at

ODD = 'é 日本 😀 "quoted" \\ \n'
KEY = {"pk": {"S": ODD}, "sk": {"S": "-"}}
QUEUE = "https://sqs.us-east-1.amazonaws.com/123456789012/jobs"
BINARY = {"trace": {"DataType": "Binary", "BinaryValue": b"\x00\xff"}}
CALLS = [
    ("dynamodb", "put_item", {"TableName": "ledger", "Item": {**KEY, "expires": {"N": "1"}}}),
    ("dynamodb", "batch_write_item", {"RequestItems": {"ledger": [{"PutRequest": {"Item": KEY}}]}}),
    ("dynamodb", "get_item", {"TableName": "ledger", "Key": KEY, "ConsistentRead": True}),
    (
        "sqs",
        "send_message_batch",
        {"QueueUrl": QUEUE, "Entries": [{"Id": "0", "MessageBody": ODD}]},
    ),
    ("sqs", "send_message", {"QueueUrl": QUEUE, "MessageBody": "-", "MessageAttributes": BINARY}),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("certificate")


@pytest.fixture(scope="module")
def server(folder):
    with remote.started(0, certificate.create(folder)) as running:
        yield running


def exchanges(make_client):
    made, seen = {service: make_client(service) for service in ("dynamodb", "sqs")}, []
    for client in made.values():
        client.meta.events.register(
            "before-send",
            lambda request, **_: seen.append((request.body, sorted(request.headers))),
        )
    return seen, [getattr(made[service], name)(**params) for service, name, params in CALLS]


def test_requests_and_answers_are_those_of_a_plain_client(server):
    with pointed_at(server):
        plain = exchanges(botocore.session.get_session().create_client)
    with pointed_at(server):
        assert exchanges(clients.client) == plain


@pytest.mark.parametrize("kind", ["service-2", "endpoint-rule-set-1"])
def test_a_service_is_described_as_botocore_describes_it(kind):
    plain = botocore.session.get_session().get_component("data_loader")

    own = loading.loader(None).load_service_model("sqs", kind)

    assert own == plain.load_service_model("sqs", kind)


def test_the_ca_bundle_is_read_once_for_all_connections(server, folder, monkeypatch):
    reads, read = [], ssl.SSLContext.load_verify_locations
    monkeypatch.setattr(
        ssl.SSLContext, "load_verify_locations", lambda *given: reads.append(read(*given))
    )
    bundle = str(folder / certificate.BUNDLE)
    with pointed_at(server, AWS_ENDPOINT_URL=server.tls_url, AWS_CA_BUNDLE=bundle):
        for _ in range(3):
            clients.call("sqs", "get_queue_url", QueueName="jobs")
            clients.client("sqs").close()

    assert len(reads) == 1


def test_a_certificate_that_the_bundle_does_not_trust_is_refused(server, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    untrusting = {"AWS_CA_BUNDLE": None, "REQUESTS_CA_BUNDLE": None}
    with (
        pointed_at(server, AWS_ENDPOINT_URL=server.tls_url, **untrusting),
        pytest.raises(ServiceError, match="CERTIFICATE_VERIFY_FAILED"),
    ):
        clients.call("sqs", "get_queue_url", QueueName="jobs")
