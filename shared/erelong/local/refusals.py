"""Requests that AWS refuses and moto would take."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from botocore.validate import ParamValidationDecorator, validate_parameters

from erelong.local.gate import Call, Proceed
from erelong.model.bounds import KIB, MIB

LAMBDA_PAYLOAD = 6 * MIB

Params = dict[str, Any]
Problems = Iterator[tuple[str, str]]  # error codes and messages

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_RANGES = {
    "DelaySeconds": (0, 900),
    "MaxNumberOfMessages": (1, 10),
    "VisibilityTimeout": (0, 43_200),
    "WaitTimeSeconds": (0, 20),
}
_KEY_BYTES = {"pk": 2048, "lane": 2048, "sk": 1024, "place": 1024}


def middleware(call: Call, proceed: Proceed) -> Any:
    validates = isinstance(call.client._serializer, ParamValidationDecorator)
    # boto3 rewrites some DynamoDB and S3 parameters before it validates them.
    rewritten = call.service in ("dynamodb", "s3")
    if validates and (rewritten or call.service not in _RULES):
        return proceed()
    if shape := call.client.meta.service_model.operation_model(call.operation).input_shape:
        validate_parameters(call.params, shape)
    if rules := _RULES.get(call.service):
        for code, message in rules(call.operation, call.params):
            raise call.refusal(code, message)
    return _send_in_part(call, proceed) if call.operation == "SendMessageBatch" else proceed()


def size(value: str | bytes) -> int:
    return len(value.encode(errors="surrogatepass") if isinstance(value, str) else value)


def _send_in_part(call: Call, proceed: Proceed) -> Any:
    """Send a batch as SQS does: the call succeeds, and lists the bad entries as failed."""
    failed, good = [], []
    for entry in call.params["Entries"]:
        if problem := next(_sqs("SendMessage", entry), None):
            code, message = problem
            failed.append(
                {"Id": entry["Id"], "SenderFault": True, "Code": code, "Message": message}
            )
        else:
            good.append(entry)
    if not failed:
        return proceed()
    params, call.params["Entries"] = call.params["Entries"], good
    answer = proceed() if good else {"Successful": []}
    call.params["Entries"] = params
    return {**answer, "Failed": answer.get("Failed", []) + failed}


def _sqs(operation: str, params: Params) -> Problems:
    for name, (low, high) in _RANGES.items():
        if not low <= params.get(name, low) <= high:
            yield "InvalidParameterValue", f"{name} must be from {low} to {high}."
    if not re.fullmatch(r"[!-~]{1,128}", params.get("MessageGroupId", "-")):
        yield "InvalidParameterValue", "MessageGroupId is 1 to 128 letters, digits or punctuation."
    if operation == "SendMessage":
        if not params["MessageBody"]:
            yield "MissingParameter", "The message has no body."
        if _NOT_XML.search(params["MessageBody"]):
            yield "InvalidMessageContents", "The body has a character that XML does not allow."
        if _message_size(params["MessageBody"], params) > MIB:
            yield "InvalidParameterValue", "The message is larger than 1 MiB."
    if "Entries" in params:
        yield from _sqs_batch(params["Entries"])


def _sqs_batch(entries: list[Params]) -> Problems:
    prefix = "AWS.SimpleQueueService."
    if not entries:
        yield f"{prefix}EmptyBatchRequest", "The batch has no entries."
    if len(entries) > 10:
        yield f"{prefix}TooManyEntriesInBatchRequest", "A batch has at most 10 entries."
    if not all(re.fullmatch(r"[\w-]{1,80}", entry["Id"], re.ASCII) for entry in entries):
        yield f"{prefix}InvalidBatchEntryId", "An entry's Id is 1 to 80 of A-Z a-z 0-9 _ -."
    if sum(_message_size(entry.get("MessageBody", ""), entry) for entry in entries) > MIB:
        yield f"{prefix}BatchRequestTooLong", "The batch is larger than 1 MiB."


def _message_size(body: str, params: Params) -> int:
    attributes = params.get("MessageAttributes", {})
    values = [value for one in attributes.values() for value in one.values()]
    return sum(map(size, [body, *attributes, *values]))


def _dynamodb(operation: str, params: Params) -> Problems:
    """What moto misses. It already checks an item's size, and for repeated keys in a batch."""
    items = [params.get("Item", {})]
    if operation == "BatchWriteItem":
        writes = [write for table in params["RequestItems"].values() for write in table]
        if len(writes) > 25:
            yield "ValidationException", "A batch has at most 25 writes."
        items = [write["PutRequest"]["Item"] for write in writes if "PutRequest" in write]
    for item in items:
        for name, most in _KEY_BYTES.items():
            if "S" in item.get(name, ()) and not 0 < size(item[name]["S"]) <= most:
                yield "ValidationException", f"The key {name} must be 1 to {most} bytes long."
    if between := re.search(r"BETWEEN (:\w+) AND (:\w+)", params.get("KeyConditionExpression", "")):
        low, high = (params["ExpressionAttributeValues"][n].get("S", "") for n in between.groups())
        if low > high:
            yield "ValidationException", "BETWEEN's lower bound is above its upper bound."


def _stepfunctions(operation: str, params: Params) -> Problems:
    if operation == "StartExecution":
        if not re.fullmatch(r"[\w-]{1,80}", params.get("name", "-"), re.ASCII):
            yield "InvalidName", "An execution's name is 1 to 80 of A-Z a-z 0-9 _ -."
        if size(params.get("input", "")) > 256 * KIB:
            yield "ValidationException", "The input is larger than 256 KiB."


def _sns(operation: str, params: Params) -> Problems:
    if operation == "Publish":
        if not re.fullmatch(r"[^\x00-\x1f\x7f-\x9f\u2028\u2029]{1,99}", params.get("Subject", "-")):
            yield "InvalidParameter", "A subject is one line of 1 to 99 characters."
        if not params["Message"] or _message_size(params["Message"], params) > 256 * KIB:
            yield "InvalidParameter", "A message is 1 byte to 256 KiB, with its attributes."


def _lambda(operation: str, params: Params) -> Problems:
    most = MIB if params.get("InvocationType") == "Event" else LAMBDA_PAYLOAD
    if isinstance(payload := params.get("Payload"), str | bytes) and size(payload) > most:
        yield "RequestTooLargeException", f"The payload is larger than {most // MIB} MiB."


def _s3(operation: str, params: Params) -> Problems:
    if size(params.get("Key", "")) > 1024:
        yield "KeyTooLongError", "A key is at most 1,024 bytes long."


_RULES: dict[str, Callable[[str, Params], Problems]] = {
    "sqs": _sqs,
    "dynamodb": _dynamodb,
    "stepfunctions": _stepfunctions,
    "sns": _sns,
    "lambda": _lambda,
    "s3": _s3,
}
