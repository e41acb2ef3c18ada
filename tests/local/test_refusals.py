import json
from datetime import timedelta

import boto3
import pytest
from boto3.dynamodb.conditions import Key
from botocore.exceptions import ClientError

from erelong import Job, JobNotFound, ServiceError, Snooze
from erelong.aws.clients import call
from templates import stack_with

MIB = 1024 * 1024
runs = []


class Quick(Job):
    def perform(self):
        runs.append("quick")


class SnoozesTwentyTimes(Job):
    def perform(self):
        runs.append("snooze")
        if len(runs) <= 20:
            raise Snooze(1)


@pytest.fixture(autouse=True)
def _clear():
    runs.clear()


def refusal(service, operation, **params):
    with pytest.raises(ServiceError) as raised:
        call(service, operation, **params)
    return raised.value.code


def entries(count, body="x"):
    return [{"Id": str(n), "MessageBody": body} for n in range(count)]


def test_sqs_refuses_bad_messages_and_takes_those_at_the_limit(stack):
    url = stack.queue_url("low")
    for message, code in [
        ({"MessageBody": ""}, "MissingParameter"),
        ({"MessageBody": "a\0b"}, "InvalidMessageContents"),
        ({"MessageBody": "\ud800"}, "InvalidMessageContents"),
        ({"MessageBody": "\uffff"}, "InvalidMessageContents"),
        ({"MessageBody": "é" * (MIB // 2) + "x"}, "InvalidParameterValue"),
        ({"MessageBody": "x", "DelaySeconds": -1}, "InvalidParameterValue"),
        ({"MessageBody": "x", "DelaySeconds": 901}, "InvalidParameterValue"),
        ({"MessageBody": "x", "MessageGroupId": "a b"}, "InvalidParameterValue"),
        ({"MessageBody": "x", "MessageGroupId": "a" * 129}, "InvalidParameterValue"),
    ]:
        assert refusal("sqs", "send_message", QueueUrl=url, **message) == code
    assert stack.poller("low").next_at() is None
    call("sqs", "send_message", QueueUrl=url, MessageBody="é" * (MIB // 2), DelaySeconds=900)
    assert stack.poller("low").next_at() is not None


def test_sqs_refuses_bad_batches(stack):
    for batch, code in [
        ([], "EmptyBatchRequest"),
        (entries(11), "TooManyEntriesInBatchRequest"),
        (entries(2, "é" * (MIB // 4) + "x"), "BatchRequestTooLong"),
        ([{"Id": "a b", "MessageBody": "x"}], "InvalidBatchEntryId"),
    ]:
        url = stack.queue_url("low")
        assert refusal("sqs", "send_message_batch", QueueUrl=url, Entries=batch).endswith(code)


def test_a_bad_entry_fails_alone(stack):
    batch = [*entries(2), {"Id": "bad", "MessageBody": "\0"}]
    answer = call("sqs", "send_message_batch", QueueUrl=stack.queue_url("low"), Entries=batch)
    assert [entry["Id"] for entry in answer["Successful"]] == ["0", "1"]
    assert [(e["Id"], e["Code"]) for e in answer["Failed"]] == [("bad", "InvalidMessageContents")]


def test_parameters_are_validated_though_erelongs_clients_skip_that(stack):
    with pytest.raises(ServiceError, match="Invalid type for parameter DelaySeconds"):
        call("sqs", "send_message", QueueUrl="x", MessageBody="x", DelaySeconds=1.5)
    with pytest.raises(ServiceError, match="Unknown parameter"):
        call("dynamodb", "get_item", TableName=stack.settings["table"], Key={}, Consistent=True)


def test_dynamodb_refuses_large_items_batches_and_keys(stack):
    def item(key="a", **more):
        return {"pk": {"S": key}, "sk": {"S": "-"}} | {k: {"S": v} for k, v in more.items()}

    table = stack.settings["table"]
    for bad in [item(text="é" * 205 * 1024), item(lane="a", place="é" * 513), item(key="")]:
        assert refusal("dynamodb", "put_item", TableName=table, Item=bad) == "ValidationException"
    for batch in [[item(str(n)) for n in range(26)], [item(), item()], [item(text="x" * MIB)]]:
        writes = {table: [{"PutRequest": {"Item": one}} for one in batch]}
        assert refusal("dynamodb", "batch_write_item", RequestItems=writes) == "ValidationException"
    backwards = {
        "KeyConditionExpression": "pk = :a AND sk BETWEEN :b AND :a",
        "ExpressionAttributeValues": {":a": {"S": "a"}, ":b": {"S": "b"}},
    }
    assert refusal("dynamodb", "query", TableName=table, **backwards) == "ValidationException"


def test_boto3s_table_resource_still_works(stack):
    table = boto3.resource("dynamodb").Table(stack.settings["table"])
    table.put_item(Item={"pk": "Some", "sk": "key", "n": 1})
    assert table.query(KeyConditionExpression=Key("pk").eq("Some"))["Count"] == 1


def test_other_services_refuse_what_is_too_long_or_badly_named(stack):
    start = "stepfunctions", "start_execution"
    timer, topic = {"stateMachineArn": stack.settings["timer"]}, stack.settings["topic"]
    assert refusal(*start, **timer, name="a.b") == "InvalidName"
    assert refusal(*start, **timer, input=f'"{"é" * 128 * 1024}"') == "ValidationException"
    for alert in [{"Subject": "a\nb"}, {"Subject": "a" * 100}, {"Message": "é" * 129 * 1024}]:
        alert = {"Message": "x", **alert}
        assert refusal("sns", "publish", TopicArn=topic, **alert) == "InvalidParameter"
    bucket = stack.settings["bucket"]
    assert refusal("s3", "put_object", Bucket=bucket, Key="é" * 513) == "KeyTooLongError"
    with pytest.raises(ClientError, match="RequestTooLarge"):
        boto3.client("lambda").invoke(FunctionName="local-producer", Payload=b"0" * (6 * MIB + 1))
    assert stack.alerts == []


def test_a_request_too_large_for_lambda_never_reaches_the_producer(stack):
    reply = stack.request("POST", "/jobs", b"x" * 5 * MIB)  # base64 makes it a third larger
    assert (reply.status, reply.json()) == (413, {"message": "Request Entity Too Large"})


def test_a_batch_is_cut_to_fit_an_invocation(stack):
    body = json.dumps({"job": "Quick", "padding": "x" * (MIB - 2000)})
    for _ in range(7):
        call("sqs", "send_message", QueueUrl=stack.queue_url("default"), MessageBody=body)
    stack.poller("default").poll()
    assert len(runs) == 6
    stack.drain()
    assert len(runs) == 7


def test_lambda_cuts_a_loop_at_16_hops_unless_the_template_allows_it(tmp_path):
    with stack_with(tmp_path, ("RecursiveLoop: Allow", "RecursiveLoop: Terminate")) as stack:
        handle = SnoozesTwentyTimes().enqueue()
        stack.travel(60)
        assert (len(runs), handle.status().state) == (16, "scheduled")


def test_a_finished_record_is_deleted_by_its_ttl_and_a_waiting_one_is_not(stack):
    done, waiting = Quick().enqueue(), Quick().enqueue(delay=timedelta(days=100))
    stack.travel(timedelta(days=15))
    assert done.status().state == "succeeded"
    stack.travel(timedelta(days=1))
    with pytest.raises(JobNotFound):
        done.status()
    assert waiting.status().state == "scheduled"
