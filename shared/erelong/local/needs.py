"""The IAM actions and resources that an AWS call needs."""

import email.utils
from collections.abc import Mapping
from email.parser import BytesHeaderParser
from typing import Any, NamedTuple

from erelong.local.gate import Call
from erelong.local.template import ACCOUNT, REGION


class Need(NamedTuple):
    action: str
    resource: str | None  # None if it is unknown, and then only the action is checked
    context: Mapping[str, str] = {}  # condition keys


# Where an action is not named after its operation.
_PREFIXES = {"monitoring": "cloudwatch"}
_ACTIONS = {
    "sqs:SendMessageBatch": "sqs:SendMessage",
    "sqs:DeleteMessageBatch": "sqs:DeleteMessage",
    "sqs:ChangeMessageVisibilityBatch": "sqs:ChangeMessageVisibility",
    "sns:PublishBatch": "sns:Publish",
    "lambda:Invoke": "lambda:InvokeFunction",
    "bedrock:Converse": "bedrock:InvokeModel",
    "s3:HeadObject": "s3:GetObject",
    "s3:DeleteObjects": "s3:DeleteObject",
    "s3:ListBuckets": "s3:ListAllMyBuckets",
    **dict.fromkeys(("s3:HeadBucket", "s3:ListObjects", "s3:ListObjectsV2"), "s3:ListBucket"),
    **dict.fromkeys(
        ("s3:CopyObject", "s3:CreateMultipartUpload", "s3:CompleteMultipartUpload"), "s3:PutObject"
    ),
    **dict.fromkeys(("s3:UploadPart", "s3:UploadPartCopy"), "s3:PutObject"),
}
_OPEN_TO_ALL = ("sts:GetCallerIdentity",)


def arn(service: str, kind: str, name: str) -> str:
    return name if name.startswith("arn:") else f"arn:aws:{service}:{REGION}:{ACCOUNT}:{kind}{name}"


def of(call: Call) -> list[Need]:
    signing_name = call.client.meta.service_model.signing_name
    action = f"{_PREFIXES.get(signing_name, signing_name)}:{call.operation}"
    action, params = _ACTIONS.get(action, action), call.params
    if action in _OPEN_TO_ALL:
        return []
    match call.service, params:
        case "dynamodb", {"TransactItems": list(items)}:
            return [
                Need(f"dynamodb:{kind}Item", arn("dynamodb", "table/", one["TableName"]))
                for item in items
                for kind, one in item.items()
            ]
        case "dynamodb", {"RequestItems": dict(tables)}:
            return [Need(action, arn("dynamodb", "table/", table)) for table in tables]
        case "ses", _:
            return [Need(action, None, {"ses:FromAddress": _sender(params)})]
    return [Need(action, _resource(call.service, params))]


def _resource(service: str, params: dict[str, Any]) -> str | None:
    match service, params:
        case "sqs", {"QueueUrl": str(name)} | {"QueueName": str(name)}:
            return arn("sqs", "", name.rpartition("/")[2])
        case "dynamodb", {"TableName": str(table), "IndexName": str(index)}:
            return arn("dynamodb", "table/", f"{table}/index/{index}")
        case "dynamodb", {"TableName": str(table)}:
            return arn("dynamodb", "table/", table)
        case "s3", {"Bucket": str(bucket), "Key": str(key)}:
            return f"arn:aws:s3:::{bucket}/{key}"
        case "s3", {"Bucket": str(bucket)} if "Delete" not in params:
            return f"arn:aws:s3:::{bucket}"
        case ("sns", {"TopicArn": str(name)}) | ("stepfunctions", {"stateMachineArn": str(name)}):
            return name
        case "ssm", {"Name": str(name)} | {"Path": str(name)}:
            return arn("ssm", "parameter/", name.removeprefix("/"))
        case "secretsmanager", {"SecretId": str(name)}:  # its ARN ends in six random characters
            return name if name.startswith("arn:") else arn(service, "secret:", f"{name}-random")
        case "lambda", {"UUID": str(mapping)}:
            return arn("lambda", "event-source-mapping:", mapping)
        case "lambda", {"FunctionName": str(name)}:
            return arn("lambda", "function:", name)
    return None


def _sender(params: dict[str, Any]) -> str:
    raw = params.get("RawMessage", {}).get("Data", b"")
    headers = BytesHeaderParser().parsebytes(raw.encode() if isinstance(raw, str) else raw)
    return email.utils.parseaddr(str(headers["From"] or params.get("Source", "")))[1]
