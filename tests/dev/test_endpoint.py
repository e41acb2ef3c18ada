"""The local stack's AWS, reached over a socket as another process reaches it."""

import http.client
import json

import botocore.session
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from erelong.dev import endpoint


@pytest.fixture
def url(stack):
    with endpoint.serving(stack) as variables:
        yield variables["AWS_ENDPOINT_URL"]


@pytest.fixture
def remote(stack, url):
    """Clients that go through the socket. The gate lets them by, as it would not see them."""

    def outside(call, proceed):
        if call.client.meta.endpoint_url != url:
            return proceed()
        return unpatched(call.client, call.operation, call.params)

    def client(service):
        config = Config(retries={"total_max_attempts": 1})
        return session.create_client(service, endpoint_url=url, config=config)

    session = botocore.session.get_session()
    stack.gate.middleware.insert(0, outside)
    return client


unpatched = botocore.client.BaseClient._make_api_call


def test_a_message_sent_from_outside_is_in_the_stacks_queue(stack, remote):
    sqs = remote("sqs")
    queue = sqs.get_queue_url(QueueName="local_low")["QueueUrl"]
    sqs.send_message(QueueUrl=queue, MessageBody='é "😀" <&>')

    assert [message.body for message in stack.poller("low").receive()[0]] == ['é "😀" <&>']


def test_a_failed_condition_brings_back_the_item(stack, remote):
    item = {"pk": {"S": "a"}, "sk": {"S": "b"}, "n": {"N": "1"}, "b": {"B": b"\x00\xff"}}
    put = {"TableName": stack.settings["table"], "Item": item}
    dynamodb = remote("dynamodb")
    dynamodb.put_item(**put)

    with pytest.raises(dynamodb.exceptions.ConditionalCheckFailedException) as refused:
        dynamodb.put_item(
            **put,
            ConditionExpression="attribute_not_exists(pk)",
            ReturnValuesOnConditionCheckFailure="ALL_OLD",
        )

    assert refused.value.response["Item"] == item


@pytest.mark.parametrize("key", ["arguments/a", "a b/ü%2F+?.bin"])
def test_objects_come_back_as_they_went_in(stack, remote, key):
    s3, where = remote("s3"), {"Bucket": stack.settings["bucket"], "Key": key}
    s3.put_object(**where, Body=bytes(range(256)))

    assert s3.get_object(**where)["Body"].read() == bytes(range(256))
    assert [one["Key"] for one in s3.list_objects_v2(Bucket=where["Bucket"])["Contents"]] == [key]
    s3.delete_object(**where)
    with pytest.raises(s3.exceptions.NoSuchKey):
        s3.get_object(**where)


def test_errors_keep_their_codes(remote):
    with pytest.raises(ClientError, match=r"NonExistentQueue|QueueDoesNotExist"):
        remote("sqs").get_queue_url(QueueName="local_missing")
    with pytest.raises(ClientError, match="ParameterNotFound"):
        remote("ssm").get_parameter(Name="/erelong/other/settings")


def test_calls_from_outside_pass_the_gate(stack, remote, faults):
    remote("sns").publish(TopicArn=stack.settings["topic"], Message="from outside")
    assert stack.alerts == ["from outside"]

    faults.fail("GetQueueUrl", when=lambda call: "amazonaws" in call.client.meta.endpoint_url)
    with pytest.raises(ClientError, match="injected fault"):
        remote("sqs").get_queue_url(QueueName="local_low")


def test_lambdas_api_invokes_the_producer_and_switches_mappings(stack, remote):
    functions, poller = remote("lambda"), stack.poller("low")
    [mapping] = functions.list_event_source_mappings(EventSourceArn=poller.arn)[
        "EventSourceMappings"
    ]
    functions.update_event_source_mapping(UUID=mapping["UUID"], Enabled=False)
    assert not poller.enabled

    event = {
        "version": "2.0",
        "rawPath": "/jobs",
        "headers": {"content-type": "application/json"},
        "requestContext": {"http": {"method": "POST", "path": "/jobs"}, "stage": "$default"},
        "body": '{"job": "Missing"}',
    }
    answer = functions.invoke(FunctionName="local-producer", Payload=json.dumps(event))
    assert "Missing" in json.load(answer["Payload"])["body"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://shop.example"},
        {"Origin": "null"},
        {"Host": "shop.example:4566"},
        {"Host": "localhost.shop.example"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_web_page_cannot_use_the_port(stack, url, headers):
    def send(extra):
        own = {
            "Authorization": "AWS4-HMAC-SHA256 Credential=a/20270101/us-east-1/sqs/aws4_request",
            "X-Amz-Target": "AmazonSQS.SendMessage",
            "Content-Type": "application/x-amz-json-1.0",
        }
        body = json.dumps({"QueueUrl": stack.queue_url("low"), "MessageBody": "hello"})
        connection = http.client.HTTPConnection(url.removeprefix("http://"))
        connection.request("POST", "/", body, {**own, **extra})
        with connection.getresponse() as response:
            return response.status

    assert (send(headers), send({})) == (403, 200)
    assert len(stack.poller("low").receive()[0]) == 1
